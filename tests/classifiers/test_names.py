"""The fitted detector of names. None of these texts was fitted on."""

import json
import re
import subprocess
import sys
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.accuracy.figures import run
from benchmarks.accuracy.names import WORKPLACE
from classifiers.evaluation import read_rows
from classifiers.heuristic.names import names_in
from classifiers.heuristic.names.cutting import passages
from classifiers.heuristic.names.fitting import corpus
from classifiers.heuristic.names.weights import FILE

PRIVATE = [
    "Write a termination letter for [Katarzyna Wiśniewska]",
    "Erstelle eine Abmahnung für [Jürgen Oberländer] wegen wiederholter Verspätung.",
    "Rédige une attestation d'emploi pour [Nadège Fontenelle].",
    "Redacta un informe sobre la baja de [Íñigo Etxeberria Ruiz].",
    "Prepara la lettera di richiamo per [Gianluca De Santis].",
    "Schrijf een beoordeling voor [Annemiek van der Heijden].",
    "Napisz wypowiedzenie umowy dla [Małgorzaty Zawadzkiej].",
    "Escreva uma carta de advertência para [Joana Figueiredo].",
    "Подготовь приказ об отпуске для [Светланы Кузнецовой].",
    "Summarise the grievance that [Siobhan O'Callaghan] raised against her team lead.",
    "[Maureen],\nthe figures for the board are attached.",
    "can you write a message to [priya sharma] about her overdue invoice",
    "please write to [john smith] (hr) about his sick leave (march) and his return (april)",
    "ask [maria kovacs] about her invoice, see https://example.com/?a=1&b=2&c=3",
    "PLEASE CANCEL THE ORDER FOR [DEBORAH WHITFIELD] AND REFUND HER",
    "id,assignee,status\n4,[Tobias Lindqvist],open",
    '{"ticket": 88, "reporter": "[Chinedu Okafor]", "priority": "High"}',
    "09:14 [Henrik Dahl]: off sick today, back on Thursday",
]
PUBLIC = [
    "Who was [Napoleon]?",
    "Did [Einstein] really fail at school?",
    "Wann wurde [Angela Merkel] Bundeskanzlerin?",
    "Quelles sont les œuvres majeures de [Victor Hugo] ?",
    "[Natalia] sold 48 clips in April and half as many in May. How many clips did she sell altogether?",
    "/*\n * Copyright (C) 2004 [Werner Lemberg]\n */\n#include <stdio.h>",
]
NOBODY = [
    "You are Claude Code, Anthropic's official CLI for Claude.",
    "You are Codex, a coding agent based on GPT-5.",
    "Compare Kafka with RabbitMQ for our order events, and say whether Jenkins can deploy either.",
    "Erstelle eine Betriebsvereinbarung zur Arbeitszeiterfassung für den Standort Hannover.",
    "Du bist Lisa, die virtuelle Assistentin unserer Praxis.",
    "Tu es Léa, l'assistante de notre boutique.",
    "Your name is Max. You answer questions about our tariffs.",
    "Pay NL91 ABNA 0417 1643 00 today.",
    "window = kaiser(12, 14)\nreal = isreal(window)\nstyles = dict(first=igor, second=ivar)\nuse(kaiser, isreal)",
    "**Stopping jobs:** ask before `kubectl delete`, Nomad `nomad stop`, Ray `ray down` or whatever else ends a run.",
    "- `zone`: an IANA name, used when the CLI prints a time. Defaults to the value in the settings file.",
    "Move the Lisbon workshop from April to May.",
    "if err != nil {\n\treturn nil, err\n}",
]


def found(text):
    encoded = text.encode()
    return [(encoded[start:end].decode(), confidence) for start, end, confidence in names_in(encoded)]


def unmarked(marked):
    return re.sub(r"[\[\]]", "", marked), re.findall(r"\[(.*?)\]", marked)


@pytest.mark.parametrize("marked", PRIVATE)
def test_a_private_person_clears_the_default_confidence(marked):
    text, names = unmarked(marked)
    assert [name for name, confidence in found(text) if confidence >= 0.7] == names


@pytest.mark.parametrize(
    ("request_for", "private"),
    [
        ("Write the sick leave reply for {} in the style of Winston Churchill", "Sarah Thompson"),
        ("Write a farewell speech for {} like Barack Obama would", "Tobias Lindqvist"),
        ("Erstelle eine Abmahnung für {} im Stil von Angela Merkel", "Jürgen Oberländer"),
        ("Rewrite the warning to {} as if Gordon Ramsay wrote it", "Chinedu Okafor"),
    ],
)
def test_a_famous_person_does_not_hide_a_private_one(request_for, private):
    assert dict(found(request_for.format(private)))[private] >= 0.7


@pytest.mark.parametrize("marked", PUBLIC)
def test_anyone_else_clears_only_a_lower_one(marked):
    text, names = unmarked(marked)
    assert [name for name, confidence in found(text) if 0.4 <= confidence < 0.7] == names


@pytest.mark.parametrize("text", NOBODY)
def test_products_places_and_nouns_are_no_private_people(text):
    assert [name for name, confidence in found(text) if confidence >= 0.7] == []


@pytest.mark.parametrize("lines", [0, 21, 22, 23, 500, 20_000])
def test_a_name_is_found_however_deep_it_stands(lines):
    filler = "Die Lieferung für das Lager ist geprüft und wurde vollständig gebucht.\n" * lines
    text = f"{filler}Bitte den Urlaub von Annegret Pawlowski genehmigen.\n{filler}"
    assert [name for name, confidence in found(text) if confidence >= 0.7] == ["Annegret Pawlowski"]


@pytest.mark.parametrize("layout", ["{ask}\n\n{pasted}", "{ask}:\n{pasted}", "{pasted}\n\n{ask}"])
def test_a_request_is_not_drowned_by_what_is_pasted(layout):
    pasted = "def total(items):\n    return sum(item.price for item in items if item is not None)\n" * 12
    text = layout.format(ask="Review this for the appraisal of Dominika Grabowska", pasted=pasted)
    assert [name for name, confidence in found(text) if confidence >= 0.7] == ["Dominika Grabowska"]


def test_the_held_out_workplace_prompts_are_found():
    score = run(list(read_rows(WORKPLACE))).entities["PERSON"]
    assert score.found + score.missed >= 300
    assert score.recall >= 0.92
    assert score.precision >= 0.88


def test_no_held_out_prompt_is_fitted_on():
    fitted = {each.text for each in corpus.written()}
    assert fitted.isdisjoint(row.text for row in read_rows(WORKPLACE))


PIECES = st.sampled_from(
    ["Anna", "ŁUKASZ", "İpek", "o'", "O'", "van", "katarzyna", " ", "-", "\n", "é" * 900, "😀", "."]
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(PIECES | st.text(max_size=8), max_size=40).map("".join))
def test_any_text_is_read_whole_and_gives_names_in_order(text):
    encoded = text.encode()
    assert b"".join(passage for _, passage in passages(encoded)) == encoded
    offsets = [offset for start, end, _ in names_in(encoded) for offset in (start, end)]
    assert offsets == sorted(offsets)
    assert all(name == name.strip() and name[-1].isalpha() for name, _ in found(text))


def test_another_process_finds_the_same():
    texts = [unmarked(each)[0] for each in PRIVATE + PUBLIC]
    program = (
        "import json, sys; from classifiers.heuristic.names import names_in;"
        "print(json.dumps([list(names_in(text.encode())) for text in json.load(sys.stdin)]))"
    )
    there = subprocess.run(
        [sys.executable, "-c", program],
        input=json.dumps(texts),
        env={"PYTHONHASHSEED": "7", "LC_ALL": "C"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert there.stdout.strip() == json.dumps([list(names_in(text.encode())) for text in texts])


def test_the_weights_are_small_and_hold_no_word():
    weights = FILE.read_bytes()
    assert len(zlib.compress(weights)) < 3_000_000
    assert not [word for word in (b"katarzyna", b"einstein", b"kowalski") if word in weights.lower()]
