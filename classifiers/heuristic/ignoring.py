"""Applies `detection.ignore` to matches. In doubt a match counts."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from contextlib import suppress

from phonenumbers import COUNTRY_CODE_TO_REGION_CODE

from classifiers.heuristic.authorship import Authorship, Credits
from classifiers.heuristic.normal_form import normalise
from classifiers.heuristic.scanner import Pattern
from classifiers.lanes import pause
from classifiers.spans import Span
from decision.ignores import AUTHORSHIP_ENTITIES, Ignore, whole
from decision.vocabulary import Entity

_NUMBERS = (Entity.IBAN, Entity.CREDIT_CARD, Entity.NATIONAL_ID)
_WORDED = (Entity.PERSON, Entity.ADDRESS, Entity.HEALTH)
_WORD = re.compile(r"[^\W_]+")
_ACCENT = re.compile("[\u0300-\u036f]")
# Letters whose stroke is no accent to Unicode.
_STROKED = str.maketrans("łøđı", "lodi")
_POSSESSIVE = re.compile(r"'s\b")
_AT = re.compile(r"%40| ?[\[(]at[\])] ?| @ ")
_DOT = re.compile(r" ?[\[(]dot[\])] ?")
_PHONE = re.compile(r"(?:tel:)?[\d\s().+/-]+(?:(?:x|ext\.?) ?\d+)?")
# North Americans write their country's code without a plus.
_ABROAD = re.compile(r"(?:tel:)?[(\s]*(?:\+|00|1[ .(-]+\d{3}\D+\d{3}\D?\d{4})")
_NO_DIGIT = re.compile(r"[^0-9]")
# How far from a match the rest of a value is looked for.
_AROUND = 160


class Ignoring:
    """The ignores of all classes."""

    def __init__(self, ignores: Sequence[Ignore]) -> None:
        self._ignores = [_CompiledIgnore(each) for each in ignores]
        self.digests = [each.digest for each in ignores]
        self.authorship = Authorship() if any(each.authorship for each in ignores) else None

    def reasons(self, entity: Entity | None, text: bytes, span: Span, credits: Credits) -> tuple[tuple[str, str], ...]:
        """The digest of each ignore that covers a match, with the field that does. A pattern's match has no entity."""
        pause()
        if not self._ignores:
            return ()
        return tuple(
            (each.ignore.digest, field) for each in self._ignores if (field := each.field(entity, text, span, credits))
        )


class _CompiledIgnore:
    """One class's ignore, with its values in the forms in which matches are compared."""

    def __init__(self, ignore: Ignore) -> None:
        self.ignore = ignore
        self._values = values = {normalise(each.encode()).decode().casefold() for each in ignore.values}
        self._addresses = {_address(each) for each in values if "@" in each}
        others = [each for each in values if "@" not in each]
        self._numbers = {"".join(_words(each)) for each in others}
        self._phones = {key for each in others if _PHONE.fullmatch(each) for key in _listed_phone(each)}
        # Each value's words, under each of them.
        self._phrases: dict[str, list[list[str]]] = {}
        for words in map(_words, others):
            for word in set(words):
                self._phrases.setdefault(word, []).append(words)
        self._domains = Ignore(email_domains=tuple(_in_both_scripts(ignore.email_domains)))
        self._patterns = [Pattern(whole(source)) for source in ignore.patterns]

    def field(self, entity: Entity | None, text: bytes, span: Span, credits: Credits) -> str | None:
        matched = text[span[0] : span[1]]
        value = matched.decode(errors="replace").casefold()
        if entity is Entity.EMAIL:
            value = _address(value)
            if value.count("@") != 1:
                return None  # two addresses that ran together
        if self._values and self._is_listed(entity, value, text, span):
            return "values"
        if entity is Entity.EMAIL and self._domains.has_domain(value.partition("@")[2]):
            return "emailDomains"
        if any(pattern.search(matched) for pattern in self._patterns):
            return "patterns"
        if self.ignore.authorship and entity in AUTHORSHIP_ENTITIES and credits.hold(text, span):
            return "authorship"
        return None

    def _is_listed(self, entity: Entity | None, value: str, text: bytes, span: Span) -> bool:
        if entity is Entity.EMAIL:
            return value in self._addresses
        if entity is Entity.PHONE:
            return not self._phones.isdisjoint(_found_phone(value))
        if entity in _NUMBERS:
            return "".join(_words(value)) in self._numbers
        if entity in _WORDED:
            return self._in_a_phrase(_words(value), text, span, in_any_order=entity is Entity.PERSON)
        return value in self._values

    def _in_a_phrase(self, words: list[str], text: bytes, span: Span, *, in_any_order: bool) -> bool:
        """The match is a value, or lies in one that the text has whole: `Robert Bosch` in `Robert Bosch GmbH`."""
        phrases = self._phrases.get(words[0], ()) if words else ()
        if not phrases:
            return False
        if any(words == phrase or (in_any_order and sorted(words) == sorted(phrase)) for phrase in phrases):
            return True
        before = _words(text[max(0, span[0] - _AROUND) : span[0]].decode(errors="replace").casefold())
        around = [*before, *words, *_words(text[span[1] : span[1] + _AROUND].decode(errors="replace").casefold())]
        return any(
            around[len(before) - lead : len(before) - lead + len(phrase)] == phrase
            for phrase in phrases
            for lead in range(min(len(before), len(phrase) - len(words)) + 1)
        )


def _words(text: str) -> list[str]:
    """Of text in lower case: without punctuation, accents or a possessive."""
    if not text.isascii():
        text = _ACCENT.sub("", unicodedata.normalize("NFD", text)).translate(_STROKED)
    return _WORD.findall(_POSSESSIVE.sub("", text))


def _address(text: str) -> str:
    """Also of one that was pasted from a mail program, as a link or in angle brackets."""
    return _DOT.sub(".", _AT.sub("@", text)).removeprefix("<").removesuffix(">").removeprefix("mailto:")


def _in_both_scripts(domains: Iterable[str]) -> Iterable[str]:
    for domain in domains:
        yield domain.casefold()
        with suppress(UnicodeError):
            yield domain.encode("idna").decode()
            yield domain.encode("idna").decode("idna")


def _phone(text: str) -> tuple[str, str]:
    """The country's code, if it is given, and the rest without the zero that is dialled at home."""
    digits = _NO_DIGIT.sub("", text).lstrip("0")
    codes = (digits[:length] for length in (1, 2, 3) if digits and _ABROAD.match(text))
    code = next((each for each in codes if int(each) in COUNTRY_CODE_TO_REGION_CODE), "")
    return code, digits.removeprefix(code).lstrip("0")


def _listed_phone(text: str) -> list[str]:
    """Two numbers are the same if they agree in all that both give. `?` stands for any country."""
    code, rest = _phone(text)
    return [f"+{code}{rest}", rest, code + rest] if code else [f"?{rest}", rest]


def _found_phone(text: str) -> list[str]:
    code, rest = _phone(text)
    return [f"+{code}{rest}", f"?{rest}", f"?{code}{rest}"] if code else [rest]
