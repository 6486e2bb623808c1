"""What an ignore leaves of a request's matches."""

import json
from unittest.mock import patch

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifiers.ensemble import merge
from classifiers.heuristic import Heuristics, batches
from classifiers.memory import TenantMemory
from decision.findings import Findings
from decision.ignores import Ignore
from decision.vocabulary import Entity
from routed_extproc.dialects import read
from tests.dialects.test_places import cut, posted
from tests.support.bodies import user


def texts_of(*messages, memory=None):
    return read(posted({"messages": list(map(user, messages))}), 1 << 25, memory).texts


def counted(ignore, *messages, patterns=()):
    """What is found without the ignore, and with it."""
    findings = Heuristics(patterns, [ignore]).scan(texts_of(*messages))
    views = (findings.everything(), findings.unignored.get(ignore.digest, findings.everything()))
    return [
        {*(key for key, sure in each.pii_confidence.items() if sure >= 0.7), *each.matched_patterns} for each in views
    ]


@pytest.mark.parametrize(
    ("entity", "value", "same", "other"),
    [
        ("EMAIL", "Support@Acme.com", "SUPPORT@acme.COM", "it-support@acme.com"),
        ("EMAIL", "<support@acme.com>", "support [at] acme [dot] com", "support@acme.com.evil.org"),
        ("EMAIL", "mailto:support@acme.com", "?to=support%40acme.com", "sup.port@acme.com"),
        ("PHONE", "+49 30 1234567", "Tel. 030/123 45 67", "Tel. 030/123 45 68"),
        ("PHONE", "+49301234567", "Tel. +49 (0)30 1234567", "Tel. +43 30 1234567"),
        ("PHONE", "030 1234567", "Tel. 0049 30 1234567", "Tel. 0049 40 1234567"),
        ("PHONE", "1-415-555-2671", "call +1 (415) 555-2671", "call +1 (415) 555-2671 ext. 12"),
        ("PHONE", "1-415-555-2671", "call (415) 555-2671", "call (416) 555-2671"),
        ("PHONE", "(415) 555-2671", "call 1-415-555-2671", "call 1-415-555-2672"),
        ("PHONE", "+1 415 555 2671", "call 415.555.2671", "call 415.555.2670"),
        ("IBAN", "de89370400440532013000", "DE89 3704 0044 0532 0130 00", "BE68 5390 0754 7034"),
        ("IBAN", "DE89\xa03704 0044 0532 0130 00", "DE89370400440532013000", "NL91ABNA0417164300"),
        ("CREDIT_CARD", "4111 1111 1111 1111", "card 4111-1111-1111-1111", "card 5555 5555 5555 4444"),
        ("PERSON", "jurgen muller", "Dear Mr. Jürgen Müller,", "Dear Mr. Jürgen Müller-Lang,"),
        ("PERSON", "Berg, Ida", "My name is Ida Berg.", "My name is Ida."),
        ("PERSON", "Ida Berg & Söhne", "Ship to Ida Berg & Söhne.", "Ship to Ida Berg today."),
        ("ADDRESS", "Hauptstrasse 5 10115 Berlin", "in Hauptstraße 5, 10115 Berlin", "in Hauptstraße 51, 10115 Berlin"),
    ],
)
def test_a_value_is_ignored_however_it_is_written_and_no_other_is(entity, value, same, other):
    ignore = Ignore(values=(value.lower(),))
    assert counted(ignore, same) == [{entity}, set()]
    assert counted(ignore, other) == counted(ignore, f"{same}\n\n{other}") == [{entity}, {entity}]


@pytest.mark.parametrize(
    ("domain", "address", "is_ignored"),
    [
        ("acme.com", "Jo@ACME.com", True),
        ("acme.com", "jo@mail.acme.com", False),
        ("acme.com", "jo@notacme.com", False),
        ("acme.com", "jo@acme.com.evil.org", False),
        ("acme.com", "acme.com@evil.org", False),
        ("acme.com", '"jo@evil.org"@acme.com', False),
        ("*.acme.com", "jo@eu.mail.acme.com", True),
        ("*.acme.com", "jo@acme.com", False),
        ("*.acme.com", "jo@mail.notacme.com", False),
        ("müller.de", "jo@xn--mller-kva.de", True),
        ("xn--mller-kva.de", "jo@Müller.de", True),
    ],
)
def test_domains(domain, address, is_ignored):
    before, after = counted(Ignore(email_domains=(domain,)), f"mail {address} now")
    assert ("EMAIL" in before, "EMAIL" not in after) == (True, is_ignored)


def test_a_pattern_must_match_all_of_a_match():
    ignore = Ignore(patterns=(r"t\d@acme\.com|t\d+@acme\.com",))
    assert counted(ignore, "t12@acme.com")[1] == set()
    assert counted(ignore, "pat12@acme.com")[1] == counted(ignore, "t1@acme.com.pl")[1] == {"EMAIL"}


def test_the_matches_of_the_operators_patterns_can_be_ignored():
    ignore, patterns = Ignore(values=("prj-0",)), [r"PRJ-\d+"]
    assert counted(ignore, "PRJ-0 " * 50, patterns=patterns) == [{*patterns}, set()]
    assert counted(ignore, "PRJ-0 " * 50 + "PRJ-7", patterns=patterns)[1] == {*patterns}


@pytest.mark.parametrize(("each", "messages"), [(9, 1), (5000, 1), (1, 200), (300, 30)])
def test_many_ignored_matches_hide_no_other(each, messages):
    ignore = Ignore(email_domains=("acme.com",))
    sent = posted(
        {"messages": [*[user("help@acme.com " * each)] * messages, user("help@acme.com " * each + "x@b.org")]}
    )
    left = Heuristics(ignores=[ignore]).scan(read(sent, 1 << 25).texts).unignored[ignore.digest]
    assert left.found_in == {"EMAIL": f"messages[{messages}]"}
    assert [cut(sent.body, place) for place in left.places["EMAIL"]] == ["x@b.org"]


def test_an_ignored_address_does_not_hide_the_name_beside_it():
    assert counted(Ignore(email_domains=("acme.com",)), "Contact Ida Berg <ida.berg@acme.com>")[1] == {"PERSON"}


def test_nothing_ignores_what_a_service_found():
    ignore = Ignore(email_domains=("acme.com",))
    both = merge(Heuristics(ignores=[ignore]).scan(texts_of("a@acme.com")), Findings(pii_entities=(Entity.EMAIL,)))
    assert both.unignored[ignore.digest].pii_confidence == {"EMAIL": 1.0}


IGNORES = [Ignore(email_domains=("acme.com",)), Ignore(values=("prj-0", "x@b.org"), authorship=True)]
HEURISTICS = Heuristics([r"PRJ-\d"], IGNORES)
PIECES = ["a@acme.com " * 9, "x@b.org", "y@b.org", "PRJ-0 " * 9, "PRJ-1", "Signed-off-by: Ida Berg <i@b.org>", "a\\nb"]
MESSAGES = st.lists(st.lists(st.sampled_from(PIECES), min_size=1, max_size=3).map("\n".join), max_size=5)


@settings(max_examples=60)
@given(st.lists(MESSAGES, min_size=1, max_size=3), st.sampled_from([1, 200, 4096]))
def test_findings_hold_what_is_left_of_all_matches_whatever_is_remembered(requests, batch_bytes):
    memory = TenantMemory()
    with patch.object(batches, "_BATCH_BYTES", batch_bytes):
        for messages in requests:
            findings = HEURISTICS.scan(texts_of(*messages, memory=memory))
            assert findings == HEURISTICS.scan(texts_of(*messages))
            quotes = HEURISTICS.quotes(texts_of(*messages))
            for ignore in IGNORES:
                left = findings.unignored.get(ignore.digest, findings.everything())
                assert {*left.found_in} == {each.key for each in quotes if ignore.digest not in dict(each.ignored)}
            kept = msgspec.msgpack.encode([findings, list(memory.entries.items())]) + json.dumps(repr(quotes)).encode()
            assert not any(each in kept for each in (b"acme", b"b.org", b"Berg", b"PRJ-0"))
