import pytest

from routed_extproc.dialects import is_model_listing
from routed_extproc.dialects.content.state import IssuedKind, IssuedState
from routed_extproc.ground.traffic import Incoming


@pytest.mark.parametrize(
    "path",
    [
        "/v1/chat/completions/?beta=true&key=a/b",
        "/V1/Chat/Completions;v=1",
        "//v1///chat//completions",
        "/v1/chat/%63ompletions",
        "/v1/chat%2Fcompletions",
        "/v1/files/../chat/./completions",
        "/../v1/files/%2e%2e;x/chat/completions#top",
    ],
)
def test_spellings_of_a_path_are_one_path(reading, path):
    facts = reading({}, path).facts
    assert (facts.api, facts.paths, facts.routable) == ("chat", ("/v1/chat/completions",), True)


@pytest.mark.parametrize(
    ("path", "api", "canonical"),
    [
        ("/openai/v1/completions", "completions", ["/v1/completions"]),
        ("/embeddings", "embeddings", ["/v1/embeddings"]),
        ("/codex/responses/compact", "responses", ["/v1/responses/compact", "/v1/responses"]),
        ("/anthropic/v1/messages/count_tokens", "messages", ["/v1/messages/count_tokens", "/v1/messages"]),
        ("/v1/threads/t1/messages", "other", []),
        ("/v1/autocompletions", "other", []),
    ],
)
def test_the_end_of_the_path_names_the_api(reading, path, api, canonical):
    facts = reading({}, path).facts
    assert (facts.api, facts.paths) == (api, (*canonical, path))


@pytest.mark.parametrize(
    ("path", "model"),
    [
        ("/openai/deployments/GPT-eu/chat/completions?api-version=1", "GPT-eu"),
        ("/openai/deployments/auto/images/generations", "auto"),
        ("/v1beta/models/gemini-3:streamGenerateContent?alt=sse", "gemini-3"),
        ("/v1/projects/p/locations/eu/publishers/anthropic/models/claude@1:rawPredict", "claude@1"),
        ("/model/eu.claude-v1%3A0/converse-stream", "eu.claude-v1:0"),
        ("/model/arn:aws:bedrock:eu-west-1:1:profile%2Fp1/invoke", "arn:aws:bedrock:eu-west-1:1:profile/p1"),
    ],
)
def test_a_model_in_the_path_is_the_requested_one(reading, path, model):
    facts = reading(b"{}", path).facts
    assert (facts.model, facts.routable, facts.further_models) == (model, False, ())
    assert reading({"model": model}, path).facts.further_models == ()
    assert reading({"model": "other"}, path).facts.further_models == ("other",)


def test_a_model_that_dots_take_away_is_still_checked(reading):
    facts = reading(b"{}", "/deployments/us/../eu/chat/completions").facts
    assert (facts.model, facts.further_models) == ("eu", ("us",))


@pytest.mark.parametrize(
    ("method", "action"), [("GET", ""), ("DELETE", ""), ("POST", "/cancel"), ("GET", "/input_items")]
)
def test_a_stored_response_binds_and_its_id_is_not_recorded(reading, method, action):
    result = reading(b"", f"/openai/v1/responses/resp_Ab1{action}?stream=true", method=method)
    assert result.issued == (IssuedState(IssuedKind.RESPONSE, "resp_Ab1"),)
    assert result.facts.bodiless
    assert result.facts.paths == (
        f"/v1/responses/{{id}}{action}",
        "/v1/responses",
        f"/openai/v1/responses/{{id}}{action}",
    )


def test_other_json_is_scanned_and_not_routable(reading, scanned):
    facts = reading({"prompt": "A cat"}, "/v1/images/generations", [("content-type", "image/png")]).facts
    assert (facts.api, facts.model, facts.routable, facts.uninspected) == ("other", "auto", False, ())
    assert scanned(b'["A cat", 7]', "/v1/other") == "A cat\n7"


@pytest.mark.parametrize("body", [b"--x\r\n\r\nauto\r\n--x--", b"\x00\xff", b'{"a":1}\n{"a":2}', b" ", b"," * 600_000])
def test_other_bodies_are_uninspected(reading, body):
    facts = reading(body, "/v1/audio/transcriptions", [("content-type", "application/json")]).facts
    assert (facts.model, facts.uninspected, facts.bodiless, facts.routable) == ("", ("body",), False, False)


def test_an_upgrade_is_uninspected(reading, scanned):
    upgrade = [("upgrade", "websocket")]
    facts = reading(b"", "/v1/responses?model=auto", upgrade, "GET").facts
    assert (facts.model, facts.uninspected, facts.bodiless) == ("", ("upgrade",), False)
    assert "Hello" in scanned({"messages": ["Hello"]}, headers=upgrade)
    assert reading({}, headers=upgrade).facts.uninspected == ("upgrade",)
    assert reading({}, headers=[("upgrade", "h2c")]).facts.uninspected == ()


@pytest.mark.parametrize(
    ("method", "path", "listing"),
    [
        ("GET", "/v1/models", True),
        ("GET", "/anthropic/v1/models/?limit=5", True),
        ("GET", "/models", True),
        ("POST", "/v1/models", False),
        ("GET", "/v1/models/auto", False),
        ("GET", "/%00/v1/models", False),
    ],
)
def test_model_listing(method, path, listing):
    assert is_model_listing(Incoming(method, path)) is listing
