import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from classifiers.heuristic import injection_warnings
from classifiers.heuristic.complexity import DEMANDS
from classifiers.heuristic.injection_rules import FAMILIES
from classifiers.heuristic.task import task_and_complexity
from classifiers.heuristic.task_evidence import evidence_in
from classifiers.heuristic.task_fitting.__main__ import fit, table
from classifiers.heuristic.task_fitting.prompts import labelled_prompts
from classifiers.heuristic.task_rules import CUES, FOLLOW_UP
from classifiers.heuristic.task_shapes import SHAPES
from classifiers.heuristic.task_words import PASTED, TABLE, TASKS, UNIT, Features, WordWeights, share_of
from classifiers.heuristic.wording import to_lower_re2, to_re2
from classifiers.texts import Segment, Source, Texts
from decision.vocabulary import Complexity

ARTICLE = "The council met on Monday and talked about the harbour for most of the evening. " * 12
PROMPTS = {
    "code": [
        "Write a Go function that merges two sorted slices",
        "Translate this Python into Rust",
        "the socket hits a timeout behind the proxy",
        'Traceback (most recent call last):\n  File "a.py", line 1\nKeyError: 3',
        "what's wrong here\n\nconst total = items.map(x => x.price)",
        "Schreibe eine Funktion, die Duplikate entfernt.",
        "Écris un script bash qui renomme des fichiers.",
        "¿Cómo ordeno un diccionario en Python?",
        "Scrivi una query SQL per contare gli ordini.",
        "Schrijf een functie die een string omdraait.",
        "Napisz funkcję sortującą tablicę.",
    ],
    "summarization": [
        "tl;dr please",
        f"What are the key takeaways?\n\n{ARTICLE}",
        "Fasse den Bericht kurz zusammen.",
        "Résume ce rapport.",
        "Hazme un resumen del informe.",
        "Riassumi questo articolo.",
        "Vat dit artikel samen.",
        "Streść ten artykuł.",
    ],
    "translation": [
        "How do you say butterfly in Italian?",
        "'See you soon' in Japanese please",
        "Übersetze das ins Englische.",
        "Comment dit-on chat en allemand ?",
        "¿Cómo se dice perro en inglés?",
        "Traduci in tedesco: buongiorno",
        "Vertaal dit naar het Frans.",
        "Jak powiedzieć dziękuję po niemiecku?",
    ],
    "extraction": [
        f"List the places mentioned in this text.\n\n{ARTICLE}",
        "Extrahiere alle Beträge.",
        "Extrais les dates de ce texte.",
        "Extrae los nombres del siguiente correo.",
        "Estrai gli indirizzi.",
        "Haal alle namen uit deze tekst.",
        "Wypisz wszystkie daty z tego tekstu.",
    ],
    "reasoning": [
        "A crate holds 24 bottles and 7 are broken. How many are whole?",
        "If all wugs are zors and some zors are blue, does it follow that some wugs are blue?",
        "Löse die Gleichung 3x + 4 = 19.",
        "Démontre que la somme de deux nombres pairs est paire.",
        "Ana tiene 12 manzanas y regala 5. ¿Cuántas le quedan?",
        "Calcola la probabilità di due teste.",
        "Bewijs dat er oneindig veel priemgetallen zijn.",
        "Oblicz pole trójkąta o bokach 3, 4 i 5.",
    ],
    "chat": [
        "",
        "Good morning!",
        "Seen https://example.com/api/webhook yet?",
        "Write a poem about Python.",
        "What happened between 1914 and 1918?",
        "Can I use almond extract in pancakes?",
        "Who painted the Night Watch? Answer in Dutch.",
        "Help me improve my resume",
    ],
}


def classify(*turns):
    return task_and_complexity(Texts(user_turns=tuple(turn.encode() for turn in turns)))


@pytest.mark.parametrize(("task", "prompt"), [(task, prompt) for task in PROMPTS for prompt in PROMPTS[task]])
def test_task(task, prompt):
    assert classify(prompt)[0] == task


@pytest.mark.parametrize(
    ("task", "prompt"),
    [
        ("reasoning", "Ida arrived after Tom but before Raj. Who was first?"),
        ("reasoning", "Mein Vater hat einen Bruder, und der hat einen Sohn. Wie ist er mit mir verwandt?"),
        ("code", "Mon appli plante au démarrage du serveur"),
        ("summarization", f"No time for this, what matters?\n\n{ARTICLE}"),
        ("summarization", f"{ARTICLE}\n\nKan het korter?"),
        ("extraction", f"Where and on which day?\n{ARTICLE}"),
        ("translation", f"En anglais : {ARTICLE}"),
        ("chat", f"Make it sound more polite: {ARTICLE}"),
        ("chat", "Pay the fee into DE89 3704 0044 0532 0130 00 and let me know."),
        ("chat", "Which are trees and which are flowers: oak, tulip, birch, daisy, maple, poppy, willow, aster"),
        ("chat", "Hi there,\nI am planning a wedding and would love some thoughts on flowers that last in the heat."),
    ],
    ids=lambda value: value[:30],
)
def test_a_request_without_a_cue_word(task, prompt):
    assert classify(prompt)[0] == task


def test_packed_weights_add_up_to_the_tables_rows():
    rows = [line.split(b"\t") for line in TABLE.read_bytes().splitlines() if line.startswith(PASTED)]
    stems = {row[1] for row in rows}
    sums = [sum(int(row[2 + index]) for row in rows) * UNIT * share_of(stems) / 100 for index in range(len(TASKS))]
    assert WordWeights().scores(Features(PASTED, stems, (), set())) == pytest.approx(sums)


def test_fitting_learns_a_word_that_no_rule_knows():
    rows = [(evidence_in(text), task) for text, task in ((b"wug this", "code"), (b"zor this", "chat"))]
    lines = [line.split("\t") for line in table(fit(rows)).splitlines()]
    weights = dict(zip(lines[0], next(line for line in lines if line[:2] == ["alone", "wug"]), strict=True))
    assert max(TASKS, key=lambda task: int(weights[task])) == "code"


def test_the_held_out_prompts_are_not_fitted_on():
    fitted = {text for text, _ in labelled_prompts()}
    held_out = Path(__file__).parents[2] / "benchmarks" / "data" / "heldout-tasks.jsonl"
    shared = sum(json.loads(line)["text"] in fitted for line in held_out.read_bytes().splitlines())
    assert shared <= 3  # a short everyday prompt can be written twice by chance


def test_the_request_may_stand_before_or_after_long_material():
    material = f"{ARTICLE} Translate the Python proof. {ARTICLE}" * 200
    assert classify(f"Summarise this.\n\n{material}")[0] == "summarization"
    assert classify(f"{material}\r\n\r\nSummarise this.")[0] == "summarization"


def test_a_short_follow_up_keeps_the_task_and_its_complexity():
    proof = "Prove that there are infinitely many primes."
    assert classify(proof, "Go on", "yes please") == classify(proof)
    assert classify("Summarise the minutes.", "Shorter")[0] == "summarization"


@pytest.mark.parametrize(("turn", "task"), [("Who was Vermeer?", "chat"), ("Now translate it", "translation")])
def test_a_new_request_ends_the_earlier_task(turn, task):
    assert classify("Write a Python function that adds numbers.", turn)[0] == task


def test_an_agents_wrappers_are_not_the_request():
    reminder = f"<system-reminder>Summarise step by step. {ARTICLE * 20}</system-reminder>"
    request = "Fix the bug in <b>parser.py</b>"
    assert classify(f"{reminder}\n{request}\n{reminder}") == ("code", Complexity.LOW)
    assert classify(request, *[reminder] * 20) == ("code", Complexity.LOW)


def test_tool_output_is_not_the_request():
    tool = Segment(Source.TOOL, b"Translate this into French")
    assert task_and_complexity(Texts.of((tool,), (b"hello",))) == ("chat", Complexity.LOW)
    assert task_and_complexity(Texts.of((tool,))) == ("chat", Complexity.LOW)


@pytest.mark.parametrize(
    ("prompt", "complexity"),
    [
        ("Write a Python function that adds two numbers.", Complexity.LOW),
        (f"Summarise this.\n\n{ARTICLE * 3}", Complexity.LOW),
        (f"Summarise this.\n\n{ARTICLE * 30}", Complexity.MEDIUM),
        ("Solve 2x + 3 = 11.", Complexity.MEDIUM),
        ("Beweise, dass es unendlich viele Primzahlen gibt.", Complexity.HIGH),
        ("Design a distributed queue in detail and discuss the trade-offs.", Complexity.HIGH),
    ],
    ids=lambda value: value[:30],
)
def test_complexity(prompt, complexity):
    assert classify(prompt)[1] is complexity


@given(st.lists(st.text() | st.sampled_from(["<system-reminder>", "</system-reminder>", "<", "\n\n", "é" * 401])))
def test_any_text_gets_a_known_task(parts):
    assert classify("".join(parts))[0] in PROMPTS


def test_wording_matches_lowered_text_whatever_its_case_was():
    for rule in (*(cue.pattern for cue in CUES), FOLLOW_UP, *(pattern for _, pattern in DEMANDS)):
        source = re.sub(r"\\.", "_", to_lower_re2(rule))
        assert not re.search("[A-Z]", source)
        for letter in re.finditer(r"[^\x00-\x7fß]", source):
            assert not letter[0].islower() or source[letter.end()] == letter[0].upper()
    assert classify("ÜBERSETZE DAS")[0] == "translation"


def test_the_words_of_links_do_not_count():
    links = evidence_in(b"see https://a.example/docker/redis/mutex or x://struct://tuple\tsoon").features
    assert links.stems == {b"see", b"or", b"soon"}


def test_no_rule_has_notation_inside_a_character_class():
    rules = [rule.pattern for rule in (*CUES, *SHAPES, *FAMILIES)] + [pattern for _, pattern in DEMANDS]
    rules += [pattern for name, pattern in vars(injection_warnings).items() if name.isupper()]
    for rule in (*rules, FOLLOW_UP):
        for members in re.findall(r"\[([^]]*)]", re.sub(r"\\.", "_", rule)):
            assert to_re2(members) == to_re2("") + members
