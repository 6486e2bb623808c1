import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from decision.document import Parameters
from decision.vocabulary import Effort
from routed_extproc.dialects import read
from routed_extproc.dialects.body.edits import children_of, edited, without
from tests.support.bodies import CHAT, MESSAGES, RESPONSES, requests_with


def rewrite(reading, model, effort):
    parameters = Parameters(None if reading.facts.reasoning_fixed else effort)
    return reading.edited(reading.routed_to(model) + reading.fitted(parameters))


_SPACE = st.sampled_from(["", "", " ", "\r\n\t "])
# Written as text, because what must survive is the spelling.
_VALUES = st.sampled_from(
    [
        *("1.0", "-0", "1E+400", "123456789012345678901234567890", "null", "[ ]", '"model"', '"é\\u00e9\\/"'),
        *('"\\ud83d"', '"\\\\"', '",\\"model\\":\\"auto\\"}"', '{"model":"auto"}', '[{"a":1,"model":"auto"}]'),
        '{"reasoning_effort":null,"effort":"x"}',
    ]
)
_KEYS = st.lists(st.sampled_from(["a", "", "models_", 'x\\"model', ",", "\\udc00", "ü", "\\\\"]), unique=True)


@st.composite
def templates(draw):
    """A body with `@` for the model's value."""
    members = [(key, draw(_VALUES)) for key in draw(_KEYS)]
    members.append((draw(st.sampled_from(["model", "model", "mod\\u0065l"])), "@"))
    written = [
        f'{draw(_SPACE)}"{key}"{draw(_SPACE)}:{draw(_SPACE)}{value}{draw(_SPACE)}'
        for key, value in draw(st.permutations(members))
    ]
    return draw(st.sampled_from(["", "\ufeff"])) + draw(_SPACE) + "{" + ",".join(written) + "}" + draw(_SPACE)


@settings(max_examples=400)
@given(templates(), st.sampled_from(['"auto"', '"\\u0061uto"', '"model"']))
def test_only_the_models_bytes_change(reading, template, sent):
    rewritten = rewrite(reading(template.replace("@", sent).encode()), 'eu/"é"', None)
    assert rewritten == template.replace("@", '"eu/\\"é\\""').encode()


@given(
    templates(),
    st.sampled_from(
        [
            (CHAT, b',"reasoning_effort":"low"'),
            (RESPONSES, b',"reasoning":{"effort":"low"}'),
            (MESSAGES, b',"output_config":{"effort":"low"}'),
        ]
    ),
)
def test_an_effort_is_one_more_member(reading, template, api):
    path, member = api
    rewritten = rewrite(reading(template.replace("@", '"auto"').encode(), path), "eu", Effort.LOW)
    assert rewritten.replace(member, b"") == template.replace("@", '"eu"').encode()
    assert json.loads(rewritten).items() >= json.loads(b"{" + member[1:] + b"}").items()


@given(requests_with("model"))
def test_generated_requests_keep_their_values_and_order(sent):
    rewritten = json.loads(rewrite(read(sent.incoming(), 1 << 25), "eu", None))
    assert list(rewritten.items()) == list({**json.loads(sent.body), "model": "eu"}.items())


@pytest.mark.parametrize(
    ("path", "before", "after"),
    [
        (CHAT, '"reasoning_effort" : null', '"reasoning_effort" : "high"'),
        (CHAT, '"reasoning_effort":"none"', '"reasoning_effort":"none"'),
        (RESPONSES, '"reasoning":null', '"reasoning":{"effort":"high"}'),
        (RESPONSES, '"reasoning":{ }', '"reasoning":{"effort":"high" }'),
        (RESPONSES, '"reasoning":{"effort":null,"a":1.0}', '"reasoning":{"effort":"high","a":1.0}'),
        (
            MESSAGES,
            '"output_config":{"format":{"effort":1} }',
            '"output_config":{"format":{"effort":1},"effort":"high" }',
        ),
        (MESSAGES, '"thinking":{"type":"disabled"}', '"thinking":{"type":"disabled"}'),
        ("/v1/embeddings", '"input":"a"', '"input":"a"'),
    ],
)
def test_an_effort_goes_only_where_the_caller_left_room(reading, path, before, after):
    rewritten = rewrite(reading(f'{{{before},"model":"auto"}}'.encode(), path), "eu", Effort.HIGH)
    assert rewritten.decode() == f'{{{after},"model":"eu"}}'


def test_a_model_in_the_path_is_not_rewritten(reading):
    with pytest.raises(ValueError, match="cannot be rewritten"):
        rewrite(reading({}, "/deployments/eu/embeddings"), "us", None)


_CHILDREN = st.sampled_from([1, 'a", "b', None, [], {"a": [1, "}"]}])


@given(st.data(), st.lists(_CHILDREN) | st.dictionaries(st.text("xy,", max_size=2), _CHILDREN), st.none() | st.just(1))
def test_removing_children_changes_nothing_else(data, holder, indent):
    text = json.dumps(holder, indent=indent).encode()
    children = children_of(text, 0, len(text))
    kept = [name for name in children if data.draw(st.booleans())]
    left = edited(text, without(children, children.keys() - kept))
    assert json.loads(left) == ([holder[at] for at in kept] if type(holder) is list else {k: holder[k] for k in kept})
    sent = iter(text)
    assert all(byte in sent for byte in left)


def test_edits_that_overlap_are_refused():
    with pytest.raises(ValueError, match="overlap"):
        edited(b"abc", [(0, 2, b""), (1, 3, b"")])
