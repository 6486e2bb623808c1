"""Whose fault an error is, and what follows from it, through real Envoy."""

import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from typing import get_args

import pytest
from anthropic.types.shared import ErrorType
from openai.types.responses import ResponseError

from routed_extproc.dialects.failures import Exposure, failure_in_event
from routed_extproc.live.health import FAILURES, LONGEST_WAIT_SECONDS
from tests.support.live import actual_of, new_tenant, open_stream, tier_of
from tests.support.service import CHAT, PERSONAL, PLAIN, Service, chat, decision_of, eventually, rules, tier

WITH_FILE = [{"type": "file", "file": {"file_id": "file-1"}}]


def error(message="No.", type="invalid_request_error", **more):
    return {"error": {"type": type, "message": message, **more}}


@pytest.mark.parametrize(
    ("status", "body", "ending"),
    [
        (401, error(code="invalid_api_key"), "failed"),
        (402, {}, "failed"),
        (403, error(type="permission_error"), "failed"),
        (404, error("model: claude-2", "not_found_error"), "failed"),
        (408, {}, "failed"),
        (400, error("Your credit balance is too low to access the API."), "failed"),
        (400, error("You have reached your specified workspace API usage limits."), "failed"),
        (400, error(details={"error_code": "contract_spend_limit_reached"}), "failed"),
        (400, error(code="billing_hard_limit_reached"), "failed"),
        (400, error("Unknown parameter: 'Your credit balance is too low'."), "refused"),
        (400, error("your credit balance is too low: Extra inputs are not permitted"), "refused"),
        (400, error("The model does not take images."), "refused"),
        (403, error(code="content_policy_violation"), "refused"),
        (403, error("Your input was flagged.", code=403), "refused"),
        (403, error(type="permission_error", details={"error_code": "claude_code_version_too_old"}), "refused"),
        (404, error(code="previous_response_not_found"), "refused"),
        (413, {}, "refused"),
    ],
    ids=str,
)
def test_an_error_is_judged_by_its_body_and_arrives_whole(one_host, monkeypatch, status, body, ending):
    tenant = new_tenant("capped")
    with monkeypatch.context() as patch:
        patch.setattr(one_host.small, "reply", lambda _: (status, body))
        answer = one_host.send(tenant, PLAIN)
    assert (answer.status_code, answer.json(), actual_of(one_host, answer)["ending"]) == (status, body, ending)
    assert one_host.send(tenant, PLAIN).status_code == 200  # or the cases together would mark the tier down


def test_the_sdks_codes_are_sorted_rightly():
    codes = (*get_args(ResponseError.model_fields["code"].annotation), *get_args(ErrorType))
    assert {code for code in codes if failure_in_event([code], Exposure.PROMPT)} == {
        *("server_error", "rate_limit_exceeded", "vector_store_timeout", "authentication_error", "billing_error"),
        *("permission_error", "rate_limit_error", "timeout_error", "api_error", "overloaded_error"),
    }


def test_a_missing_file_or_endpoint_leaves_the_tier_to_other_requests(one_host, monkeypatch):
    tenant = new_tenant("fixed")
    headers = {"x-routed-tenant": tenant}
    with monkeypatch.context() as patch:
        patch.setattr(one_host.eu, "fail_with", 404)
        answer = one_host.client.post(CHAT, json=chat(WITH_FILE, "fixed"), headers=headers)
        assert (answer.status_code, actual_of(one_host, answer)["ending"]) == (404, "refused")
        for _ in range(4 * FAILURES):
            answer = one_host.client.post("/v1/responses", json={"model": "fixed", "input": PERSONAL}, headers=headers)
            assert (answer.status_code, actual_of(one_host, answer)["ending"]) == (404, "failed")
    answer = one_host.send(tenant, PERSONAL)
    assert (answer.status_code, decision_of(answer).get("reason")) == (200, None)


def test_a_callers_own_key_takes_the_tier_from_nobody_else(tmp_path):
    def ask(key):
        return service.ask(PLAIN, headers={"authorization": f"Bearer {key}", "x-routed-dry-run": "1"})

    with Service(tmp_path) as service:
        service.write([tier("us", eu=False), tier("eu", service.eu.url, eu=True), *rules()])
        service.start("--upstream", service.us.url)
        service.us.fail_with = 401
        for _ in range(FAILURES + 1):
            assert service.ask(PLAIN, headers={"authorization": "Bearer revoked"}).status_code == 401
        service.us.fail_with, service.us.extra_headers = 429, (("retry-after", "60"),)
        service.ask(PLAIN, headers={"authorization": "Bearer spent"})
        eventually(lambda: tier_of(ask("spent")) == "eu")
        assert [tier_of(ask(key)) for key in ("sound", "revoked")] == ["us", "us"]


@pytest.mark.parametrize(
    ("header", "seconds"),
    [
        (lambda: ("retry-after", "40"), 40),
        (lambda: ("retry-after-ms", "30000"), 30),
        (lambda: ("retry-after", formatdate(time.time() + 50, usegmt=True)), 50),
        (lambda: ("retry-after", "86400"), LONGEST_WAIT_SECONDS),
    ],
)
def test_a_providers_wait_is_obeyed_and_passed_on(waiting, header, seconds):
    tenant = {"x-routed-tenant": new_tenant("a")}
    waiting.eu.extra_headers = (header(),)
    assert waiting.ask(PERSONAL, headers=tenant).status_code == 429
    eventually(lambda: not tier_of(waiting.ask(PERSONAL, headers=tenant | {"x-routed-dry-run": "1"})))
    waiting.eu.take()
    refused = waiting.ask(PERSONAL, headers=tenant)
    assert (refused.status_code, waiting.eu.take()) == (503, [])
    assert seconds - 10 < int(refused.headers["retry-after"]) <= seconds


@pytest.fixture(scope="module")
def waiting(tmp_path_factory):
    """Its one EU tier has never answered. Only a fourth tenant's failure would take that down for all."""
    with Service(tmp_path_factory.mktemp("waiting")) as service:
        service.eu.fail_with = 429
        yield service.start("--identity", "header")


def test_a_blip_at_the_last_tier_turns_nobody_away(routers, monkeypatch):
    service, tenant, blip = routers[0], new_tenant("fixed"), 15
    service.eu.take()
    with ThreadPoolExecutor(2 * blip) as callers, monkeypatch.context() as patch:
        patch.setattr(service.eu, "reply", _refusing(service.eu.reply, "Refused"))
        with service.eu.holding_streams():
            body, headers = chat(PERSONAL, "fixed", stream=True), {"x-routed-tenant": tenant}
            slow = [callers.submit(service.client.post, CHAT, json=body, headers=headers) for _ in range(2 * blip)]
            eventually(lambda: len(service.eu.received) == len(slow))
            refused = [routers[-1].send(tenant, f"Refused. {PERSONAL}") for _ in range(blip)]
            assert {each.status_code for each in refused} == {500}
            actual_of(routers[-1], refused[-1])
            assert service.live(tenant)["eu"]["health"] != "healthy"
            assert routers[-1].send(tenant, PERSONAL).status_code == 200
        assert {each.result().status_code for each in slow} == {200}
    routers[-1].assert_replays()


def _refusing(reply, word):
    return lambda received: (500, {}) if word.encode() in received.body else reply(received)


def test_a_trial_restores_its_tier_while_it_still_streams(one_host, monkeypatch):
    tenant = new_tenant("capped")
    with monkeypatch.context() as patch:
        patch.setattr(one_host.small, "fail_with", 500)
        for _ in range(FAILURES):
            actual_of(one_host, one_host.send(tenant, PLAIN))
    assert one_host.live(tenant)["small"]["health"] != "healthy"
    with one_host.small.holding_streams(), open_stream(one_host, tenant):
        eventually(lambda: one_host.live(tenant)["small"]["health"] == "healthy")
