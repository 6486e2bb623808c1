import gzip
import json
import socket

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.support.bodies import KNOWN_PATHS, UNKNOWN_PATH, in_every_position, requests_with
from tests.support.service import CHAT, IBAN, INJECTION, PATIENCE, PERSONAL, PLAIN, chat, decision_of, rules, tier

JSON = {"content-type": "application/json"}
COMPRESS = {"gzip": gzip.compress, "zstd": zstandard.compress}


def test_only_the_model_is_rewritten(service):
    body = (
        b'{ "big": 12345678901234567890123, "model" :"auto",\n"t":1.0,"messages":[{"role":"user","content":"\\u00e9"}]}'
    )
    assert service.client.post(CHAT, content=body, headers=JSON).status_code == 200
    assert service.arrival("us").body == body.replace(b'"auto"', b'"us-model"')


def test_a_named_model_passes_through_untouched(service):
    body = json.dumps(chat(PLAIN, "eu-model"), indent=3).encode()
    response = service.client.post(CHAT, content=body, headers=JSON)
    assert response.headers["x-routed-outcome"] == "PASS_THROUGH"
    assert service.arrival("eu").body == body


@pytest.mark.parametrize("model", ["us-model", "undeclared-model"])
def test_naming_a_model_is_no_way_round(service, model):
    assert service.ask(PERSONAL, model).status_code == 403
    assert service.arrivals() == []


def test_the_answer_carries_the_decision(service, monkeypatch):
    monkeypatch.setattr(service.eu, "extra_headers", (("x-routed-tier", "forged"),))
    response = service.ask(PERSONAL)
    decision = decision_of(response)
    expected = {
        "x-routed-decision-id": decision["id"],
        "x-routed-outcome": "ROUTE",
        "x-routed-tier": "eu",
        "x-routed-data-class": "personal",
        "x-routed-estimated-cost": f"{decision['estimatedCostEUR']:.8f}",
    }
    assert {name: response.headers[name] for name in expected} == expected
    assert decision["classification"]["piiEntities"] == ["IBAN"]
    service.arrival("eu")


@pytest.mark.parametrize(("prompt", "outcome"), [(PERSONAL, "ROUTE"), (INJECTION, "BLOCK")])
def test_a_dry_run_forwards_nothing(service, prompt, outcome):
    response = service.ask(prompt, headers={"X-Routed-Dry-Run": "true"})
    assert (response.status_code, response.json()["outcome"], response.json()["dryRun"]) == (200, outcome, True)
    assert service.arrivals() == []


def test_a_declared_class_counts_and_no_hint_travels_on(service):
    service.ask(PLAIN, headers={"X-Routed-Data-Class": "Personal", "X-Routed-Session": "s1", "X-Routed-Other": "x"})
    assert [name for name, _ in service.arrival("eu").headers if name.startswith("x-routed-")] == []


def test_a_caller_cannot_pick_the_route(service):
    service.ask(PERSONAL, headers={"x-routed-tier": "us"})
    assert service.arrival("eu").json()["model"] == "eu-model"


def test_the_api_decides_as_the_traffic_does(service):
    served, asked = decision_of(service.ask(PERSONAL)), service.api.post("/v1/decide", json=chat(PERSONAL)).json()
    for field in ("outcome", "selectedTier", "candidates", "classification", "snapshotHash"):
        assert served[field] == asked[field]
    service.arrival("eu")


@pytest.mark.parametrize("encoding", COMPRESS)
def test_compressed_bodies_are_read(service, encoding):
    def send(request):
        body = COMPRESS[encoding](json.dumps(request).encode())
        return body, service.client.post(CHAT, content=body, headers=JSON | {"content-encoding": encoding})

    send(chat(PERSONAL))
    rewritten = service.arrival("eu")
    assert (rewritten.header("content-encoding"), rewritten.json()) == (None, chat(PERSONAL, "eu-model"))

    body, _ = send(chat(PLAIN, "us-model"))
    untouched = service.arrival("us")
    assert (untouched.header("content-encoding"), untouched.body) == (encoding, body)

    assert send(chat(PERSONAL, "us-model"))[1].status_code == 403
    assert service.arrivals() == []


def assert_stays_in_the_eu(service, request, model):
    response = service.client.post(request.path, content=request.body, headers=JSON)
    # A refusal for any other cause would prove nothing.
    assert "IBAN" in decision_of(response)["classification"]["piiEntities"]
    routed = model == "auto" and request.path != UNKNOWN_PATH
    assert [name for name, _ in service.arrivals()] == (["eu"] if routed else [])


@settings(max_examples=200)
@given(model=st.sampled_from(["auto", "us-model"]), data=st.data())
def test_an_iban_anywhere_never_leaves_the_eu(service, model, data):
    assert_stays_in_the_eu(service, data.draw(requests_with(IBAN, model, (*KNOWN_PATHS, UNKNOWN_PATH))), model)


@pytest.mark.parametrize("model", ["auto", "us-model"])
def test_an_iban_in_each_position_never_leaves_the_eu(service, model):
    for request in in_every_position(IBAN, model):
        assert_stays_in_the_eu(service, request, model)


def test_the_log_is_json_and_holds_no_prompt_or_key(service):
    service.ask(PERSONAL)
    service.client.post(CHAT, content=f'{{"model": "auto", "{IBAN}', headers=JSON)
    service.api.post("/v1/decide", content=f'{{"model": "auto", "{IBAN}')
    log = service.serve.log.read_text()
    assert all(json.loads(line)["level"] for line in log.splitlines())
    assert IBAN not in log
    assert "secret-key" not in log


def test_one_gateway_behind_all_tiers(own):
    gateway = own.mock("gateway")
    own.write([tier("eu", eu=True), tier("us", eu=False), *rules()])
    own.start("--upstream", gateway.url)

    own.ask(PERSONAL, headers={"authorization": "Bearer callers-key"})
    own.ask(PLAIN, "undeclared-model")
    assert own.client.get("/v1/models").json()["data"][0]["id"] == "mock"
    assert own.client.get("/v1/responses/resp_1").json()["id"] == "resp_1"
    assert own.ask(PERSONAL, "undeclared-model").status_code == 403

    routed, passed, *bodiless = gateway.take()
    assert (routed.json()["model"], routed.header("authorization")) == ("eu-model", "Bearer callers-key")
    assert passed.json() == chat(PLAIN, "undeclared-model")
    assert [each.path for each in bodiless] == ["/v1/models", "/v1/responses/resp_1"]


@pytest.mark.parametrize(
    "around", [{"headers": {"X-OpenWebUI-User-Email": "anna@example.com"}}, {"params": {"user": "anna@example.com"}}]
)
def test_personal_data_around_the_body_stays_in_the_eu(service, around):
    assert service.client.post(CHAT, json=chat(PLAIN), **around).status_code == 200
    assert service.arrival("eu")


@pytest.mark.parametrize(
    ("request_line", "header", "body", "reached"),
    [
        (f"POST {CHAT} HTTP/1.0", "Connection: close", json.dumps(chat(PERSONAL)), ["eu"]),
        ("GET /v1/models HTTP/1.1", "Connection: Upgrade\r\nUpgrade: TLS/1.2", "", []),
    ],
    ids=["nginx", "Apache HttpClient"],
)
def test_clients_with_older_habits_are_served(service, request_line, header, body, reached):
    host, port = service.listen.split(":")
    with socket.create_connection((host, int(port)), PATIENCE) as connection, connection.makefile("rb") as answer:
        connection.sendall(
            f"{request_line}\r\nHost: a\r\n{header}\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        assert answer.readline().split()[1] == b"200"
    assert [name for name, _ in service.arrivals()] == reached
