"""Whatever is parsed in pieces is what one parse would give."""

import json
from unittest import mock

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from classifiers.lanes import LARGE_BYTES
from routed_extproc.errors import Refusal
from routed_extproc.requests import parsing, pieces
from routed_extproc.requests.parsing import load, parse
from routed_extproc.requests.pieces import load_in_pieces

MESSAGE = '{"role":"user","content":"%d"}'
# What can make a guessed cut fall elsewhere than between two messages of one list.
SCRAPS = [
    "[",
    "]",
    "{",
    "}",
    ",",
    '"',
    "\\",
    " ",
    "1",
    '"a":',
    '],"b":[',
    "],[",
    '{"role":',
    '{"role":1}',
    "[],",
    "null",
]


def in_small_pieces(body):
    with mock.patch.object(pieces, "_PIECE_BYTES", 1):
        return load_in_pieces(body, load)


@pytest.mark.parametrize("gap", [",", ", ", " ,\r\n\t"])
def test_a_history_is_put_together_in_order(gap):
    body = '{"tools":[1],"messages":["first",%s,7],"model":"m"}' % gap.join(MESSAGE % number for number in range(5))  # noqa: UP031
    assert json.dumps(in_small_pieces(body.encode())) == json.dumps(json.loads(body))


@settings(max_examples=1500)
@given(st.lists(st.tuples(st.integers(0, 11), st.sampled_from(SCRAPS)), max_size=3))
def test_no_wrong_cut_gives_a_document(insertions):
    parts = ['{"messages":', "[", *(part for number in range(4) for part in (",", MESSAGE % number)), "]", "}"]
    parts[2] = ""
    for at, scrap in insertions:
        parts[at] = scrap + parts[at]
    body = "".join(parts).encode()
    if (document := in_small_pieces(body)) is not None:
        assert repr(document) == repr(load(body))


def test_a_large_body_is_never_parsed_at_once_and_a_repeated_key_in_it_is_refused():
    messages = [MESSAGE % number for number in range(LARGE_BYTES // len(MESSAGE) * 2)]
    body = f'{{"messages":[{",".join(messages)}]}}'.encode()
    with mock.patch.object(parsing, "load", wraps=load) as parser:
        assert parse(body)[0] == json.loads(body)
    assert max(len(call.args[0]) for call in parser.call_args_list) < len(body) / 4
    with pytest.raises(Refusal, match="repeats a key"):
        parse(body.replace(b'"content":"20000"', b'"content":"a","content":"b"'))
