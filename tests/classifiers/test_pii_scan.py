"""The scan as a whole: positions, the operator's patterns, threads and limits."""

import json
import random
import re
import uuid
from concurrent.futures import ThreadPoolExecutor

import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from classifiers.heuristic import Heuristics
from classifiers.heuristic.pii import RULES, iban
from classifiers.heuristic.pii.detector import OVERLAP, WINDOW, Detector, budget_for
from classifiers.heuristic.scanner import ScanError
from classifiers.texts import Segment, Source, Texts
from decision.vocabulary import Entity
from tests.support.detection import entities_in

IBAN = "DE89 3704 0044 0532 0130 00"
NEAR_MATCH = b"DE89 3704 0044 0532 0130 01 "
# At the edges of what the triggers let through.
NARROW_TRIGGERS = [
    "call me, when the shop has opened, on 555 / 0142",
    "ring (+ 44) 20 7946 0958",
    "phone, from 9:30:\n555-0142",
    "Dear J. R. Holm,",
    "Mr O'Neill",
    "my friend van der Émile",
    "surname: HOLM",
    "visa 4111111111111111110",
]


def conversation(*texts):
    return Texts.of(tuple(Segment(Source.TOOL, text.encode()) for text in texts))


def test_findings_say_where_and_never_what():
    findings = Heuristics([r"PRJ-\d+", "absent"]).scan(conversation("", "x" * 9000, IBAN, "jane@example.com", "PRJ-7"))
    assert findings.pii_entities == (Entity.EMAIL, Entity.IBAN)
    assert findings.matched_patterns == (r"PRJ-\d+",)
    assert findings.found_in == {"IBAN": "messages[2]", "EMAIL": "messages[3]", r"PRJ-\d+": "messages[4]"}
    assert not any(value in msgspec.json.encode(findings) for value in (b"3704", b"jane", b"PRJ-7"))


def test_a_value_does_not_span_messages_but_a_cue_does():
    assert Heuristics().scan(conversation(IBAN[:14], IBAN[14:])).pii_entities == ()
    assert Heuristics().scan(conversation("Your PESEL?", "44051401359")).found_in == {"NATIONAL_ID": "messages[1]"}


@pytest.mark.parametrize(
    ("pattern", "text"),
    [(r"PRJ-\d{3}", "PRJ-１\u200b２３"), ("a\u2013b", "a\u2013b"), ("(?s)begin.*end", f"begin{' ' * 50_000}end")],
    ids=["disguised", "as-written", "long"],
)
def test_the_operators_patterns_see_whole_messages_in_both_forms(pattern, text):
    assert Heuristics([pattern]).scan(conversation(text)).matched_patterns == (pattern,)


def test_a_match_is_found_after_many_near_matches():
    assert Entity.IBAN in entities_in(NEAR_MATCH * 5000 + IBAN.encode())


def test_near_matches_of_what_has_been_found_cost_nothing():
    assert entities_in(IBAN.encode() + b" and " + NEAR_MATCH * 5000, 100, Detector(iban.RULES)) == {Entity.IBAN}


def test_too_many_near_matches_are_an_error_and_never_clean():
    with pytest.raises(ScanError, match="near-matches"):
        entities_in(NEAR_MATCH * 5000 + IBAN.encode(), 100)


@pytest.mark.parametrize("number", [lambda chance: chance.random(), lambda chance: chance.getrandbits(63) | 1 << 60])
def test_vectors_and_long_ids_take_nothing_from_the_budget(number):
    chance = random.Random(0)
    text = ", ".join(str(number(chance)) for _ in range(20_000))
    assert entities_in(text.encode(), 100) == set()


def test_the_end_of_a_window_changes_no_finding():
    machine = b"deployer@shop.iam.gserviceaccount.com"
    for cut in range(len(machine)):
        padding = b" " * (WINDOW + OVERLAP - cut)
        assert entities_in(padding + machine + b" " * 400) == set()
        assert Entity.EMAIL in entities_in(padding + b"ida@example.com" + b" " * 400)


@pytest.mark.parametrize(
    "line",
    [
        "{time} INFO dfs.DataNode: Receiving block blk_-{long} of size {count} from /10.2.7.19",
        '{{"time":"{time}","msg":"card declined","trace":"{uuid.hex}","order_id":{sixteen}}}',
        "worker: 03/14/2026 {time} job done, next: 03/15/2026 {time}",
        "{time} WARN ipc.Client: Call From node7 failed, call state changed when={count}",
        "{time} node7 systemd[1]: Started user@1000.service and getty@tty1.service",
        "{time} INFO ssn lookup finished request={uuid} took={count}",
        "{time} INFO Login successful for user hdfs/nn1.example.org@EXAMPLE.ORG",
    ],
)
def test_a_log_of_10_mb_with_a_near_match_on_every_line_fits_the_budget(line):
    chance = random.Random(0)
    lines = (
        line.format(
            time=f"{chance.randrange(24):02}:{chance.randrange(60):02}:{chance.randrange(60):02}",
            long=chance.getrandbits(63),
            sixteen=chance.randrange(4 * 10**15, 6 * 10**15),
            count=chance.randrange(10**6, 10**7),
            uuid=uuid.UUID(int=chance.getrandbits(128), version=4),
        )
        for _ in range(500)
    )
    whole = 10 << 20
    sample = "\n".join(lines).encode()
    assert entities_in(sample, budget_for(whole) * len(sample) // whole) == set()


def test_the_budget_does_not_grow_for_text_that_no_model_reads():
    assert budget_for(30 << 20) == budget_for(0)


def test_the_triggers_hide_nothing_that_the_rules_would_find(pytestconfig):
    lines = (pytestconfig.rootpath / "benchmarks/data/personal.jsonl").read_text().splitlines()
    texts = [json.loads(line)["text"] for line in lines] + NARROW_TRIGGERS
    always = Detector([msgspec.structs.replace(rule, trigger="", needs=None) for rule in RULES])
    assert all(entities_in(text.encode()) for text in NARROW_TRIGGERS)
    for text in map(str.encode, texts):
        assert entities_in(text) == entities_in(text, detector=always), text


def test_no_rule_holds_a_control_character():
    """Outside a raw string, Python turns a word boundary into a backspace, and the rule quietly misses its word."""
    sources = [rule.trigger + rule.pattern.source for rule in RULES]
    assert not [each[0] for source in sources for each in re.finditer(r".{0,20}[\x01-\x08\x0b\x0c]", source)]


def test_threads_get_the_same_findings():
    requests = [
        conversation("word " * size, IBAN if size % 2 else "call +49 30 901820") for size in range(0, 9000, 301)
    ]
    heuristics = Heuristics(["word"])
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(heuristics.scan, requests)) == [heuristics.scan(request) for request in requests]


PIECES = [
    *"+()-./@0AZéß\n,: ",
    "00",
    "49",
    "4111",
    "1234567",
    "DE89",
    "\\n",
    "%20",
    "ssn",
    "phone",
    "call",
    "Mr",
    "Road",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=40).map("".join))
def test_any_text_gives_consistent_findings(text):
    findings = Heuristics().scan(Texts.of_prompt(text))
    assert list(findings.pii_entities) == sorted(findings.pii_confidence) == sorted(findings.found_in)
