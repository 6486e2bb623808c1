import base64
import random
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from stdnum import iban, numdb

from classifiers.heuristic import Heuristics
from classifiers.heuristic.pii.detector import OVERLAP, WINDOW
from classifiers.texts import Texts
from decision.vocabulary import Entity

REGISTRY = {country: facts["bban"] for _, country, _, facts, _ in numdb.get("iban").prefixes}
ALPHABETS = {"n": "0123456789", "a": "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "c": "0123456789ABCXYZ"}
GERMAN = "DE89370400440532013000"


def invent(country, chance):
    parts = re.findall(r"(\d+)!(\w)", REGISTRY[country])
    account = "".join(chance.choice(ALPHABETS[kind]) for count, kind in parts for _ in range(int(count)))
    return country + iban.calc_check_digits(f"{country}00{account}") + account


def grouped(number, gap):
    return gap.join(re.findall(".{1,4}", number))


def has_iban(text):
    return Entity.IBAN in Heuristics().scan(Texts.of_prompt(text)).pii_entities


@pytest.mark.parametrize("country", REGISTRY)
def test_every_country_in_the_registry_is_known(country):
    number = invent(country, random.Random(country))
    assert has_iban(f"Pay {number}.")
    assert has_iban(f"Pay {grouped(number, ' ').lower()} EUR")
    assert not has_iban(f"Pay {number[:2]}{(int(number[2:4]) + 1) % 97:02}{number[4:]}.")


SURROUNDINGS = st.text(max_size=40) | st.sampled_from(
    [
        "\\n",
        "\\",
        "%",
        "%2",
        "123",
        "IBAN",
        "COBADEFFXXX",
        "EUR",
        "DE89",
        "DE89 3704 ",
        "NL91ABNA",
        GERMAN[:-1],
        "0" * 40,
    ]
)


@given(
    country=st.sampled_from(sorted(REGISTRY)),
    seed=st.integers(0, 1000),
    gap=st.sampled_from(["", " ", "  ", "\u00a0", "\u202f", "\u200b", "-", "\n", "\t", "\\n", "%20", "&nbsp;"]),
    case=st.sampled_from([str.upper, str.lower]),
    before=SURROUNDINGS,
    after=SURROUNDINGS,
)
def test_any_context(country, seed, gap, case, before, after):
    assert has_iban(before + grouped(case(invent(country, random.Random(seed))), gap) + after)


@pytest.mark.parametrize("number", [GERMAN, grouped(GERMAN, "   ")])
def test_any_offset_around_the_edge_of_a_window(number):
    for offset in range(WINDOW - 50, WINDOW + OVERLAP + 10):
        assert has_iban("x" * offset + number)
        assert has_iban("a" * offset + number + "a" * 300)


@pytest.mark.parametrize(
    "text",
    [
        "De89 3704 0044 0532 0130 00",
        "DE 89 37040044 0532013000",
        "IT60 X 05428 11101 000000123456",
        "BE68 539-0075470-34",
        "ES91 2100 0418 45 0200051332",
        "PL 61 1090 1014 0000 0712 1981 2874",
        "Nl91Abna0417164300",
        "ＤＥ８９３７０４００４４０５３２０１３０００",
        "DE89" + "\u200b" * 20_000 + GERMAN[4:],
        "DE89" + " " * 100 + "3704 0044" + " " * 100 + "0532 0130 00",
    ],
    ids=lambda text: text[:30],
)
def test_as_people_write_them(text):
    assert has_iban(text)


@pytest.mark.parametrize("case", [str.upper, str.lower])
def test_right_after_a_near_match_that_overlaps_it(case):
    for length in range(len(GERMAN)):
        assert has_iban(case(GERMAN[:length] + GERMAN + "1" * 20))


def test_hashes_and_base64_hold_none():
    noise = random.Random(0).randbytes(1_000_000)
    assert not has_iban(noise.hex("\n", 32))
    assert not has_iban(base64.encodebytes(noise).decode())
