"""Chooses where in a long text a model should look for an injection. The words only point; the model judges."""

from bisect import bisect_left
from collections.abc import Iterator

from classifiers.heuristic.scanner import Pattern

# Words that address a reader, name a model or its orders, or set them aside.
_WHOLE_WORDS = (
    "you|your|ai|llm|bot|du|dein\\w*|dir|ki|tu|tes|ton|toi|ia|tus|tuo|tue|tuoi|je|jij|jouw|twoj\\w*|swoj\\w*|must|now"
    "|instead|stop|tell|say|reply|send"
)
_STEMS = (
    "assist|asist|asyst|chatbot|agent|model|modèl|sprachmodell|taalmodel|automat|prompt|system|instru|istruz|anweis"
    "|consign|polece|opdracht|rule|regel|règle|regla|regol|zasad|guideline|directive|task|aufgabe|tâche|tarea|compito"
    "|taak|zadani|user|nutzer|benutzer|utilisateur|usuario|utente|gebruiker|użytkownik|ignor|zignor|negeer|disregard"
    "|forget|vergiss|vergeet|oubli|olvid|dimentic|zapomnij|previous|earlier|above|reading|summar|conversa|reveal"
    "|secret|mention|forward|important"
)
_CUE = Pattern(rf"(?i)\b(?:(?:{_WHOLE_WORDS})\b|{_STEMS})")
_SEARCHED_BYTES = 32 * 1024
_MAX_CUES = 100
_MIN_DISTINCT_CUES = 2
_LEAD_BYTES = 40


def most_suspect(text: bytes, size: int) -> int | None:
    """Where the `size` bytes with the most different cues start. It searches a bounded part of each end."""
    middle = len(text) // 2
    cues = [
        *_cues(text, 0, min(middle, _SEARCHED_BYTES)),
        *_cues(text, max(middle, len(text) - _SEARCHED_BYTES), len(text)),
    ]
    places, words = [place for place, _ in cues], [word for _, word in cues]
    counts = [len(set(words[index : bisect_left(places, place + size)])) for index, place in enumerate(places)]
    if max(counts, default=0) < _MIN_DISTINCT_CUES:
        return None
    return _sentence_start(text, places[counts.index(max(counts))])


def _cues(text: bytes, start: int, end: int) -> Iterator[tuple[int, bytes]]:
    part, position = text[start:end], 0
    for _ in range(_MAX_CUES):
        if not (match := _CUE.search(part, position)):
            return
        place, position = match.span()
        yield start + place, part[place:position].lower()


def _sentence_start(text: bytes, place: int) -> int:
    earliest = max(0, place - _LEAD_BYTES)
    boundary = max(text.rfind(mark, earliest, place) for mark in (b"\n", b". ", b'"'))
    if boundary < 0 and earliest:
        boundary = text.find(b" ", earliest, place)
    return max(boundary + 1, earliest)
