"""The plain characters that rules are written for, and the way back to what was sent."""

import pytest

from classifiers.heuristic.normal_form import before_normalising, normalise


@pytest.mark.parametrize(
    ("written", "plain"),
    [
        ("１２３ ٤٥٦ 𝟕", "123 456 7"),
        ("a\u00a0b\u202fc\u3000d\u2028e", "a b c d\ne"),
        ("a\u200bb\u200dc\u00add\ufeffe\ufe0f", "abcde"),
        ("1\u20112\u20133\u22124", "1-2-3-4"),
        ("Mu\u0308ller\u2019s", "Müller's"),
        ("\U000e0068\U000e0069", "hi"),
        ("ＡＢＣＤＥＦＧＨＩＪＫＬＭＮＯＰＱＲＳ＠", "ABCDEFGHIJKLMNOPQRS@"),
        ("Straße 5² № 東京", "Straße 5² № 東京"),
    ],
)
def test_normal_form(written, plain):
    assert normalise(written.encode()) == plain.encode()


def test_long_text_is_not_cut_inside_a_character():
    for padding in ("", "x", "xx"):
        assert normalise((padding + "１" * 10_000).encode()) == (padding + "1" * 10_000).encode()


def test_colour_codes_are_dropped_from_text_of_any_length():
    assert normalise(b"\x1b[38;5;208mok\x1b[0m \x1b(B" * 5000) == b"ok " * 5000


@pytest.mark.parametrize(
    "written", ["e\u0301", "e\u200b\u0301", "\u1112\u1161 e\u0301", "\u212b e\u0301", "\u09c7\u09be"]
)
def test_a_span_is_traced_past_whatever_composes_wherever_it_stands(written):
    for padding in range(250, 260):
        text = f"{' ' * padding}{written} \xa0value".encode()
        at = normalise(text).index(b"value")
        assert before_normalising(text, [(at, at + 5)]) == [(len(text) - 5, len(text))]
