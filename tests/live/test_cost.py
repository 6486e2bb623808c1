"""What requests cost: real SDKs and Envoy before the mocks, then the shapes and endings that the mocks never give."""

import anthropic
import msgspec
import openai
import pytest

from routed_extproc.cli.listing import decisions_table
from routed_extproc.demo.answers import ToolCall, Usage
from routed_extproc.demo.providers import MockProvider
from routed_extproc.dialects.content.density import tokens_in
from routed_extproc.live.cost import charge_of
from routed_extproc.live.ticket import Prices, Ticket, encode_ticket
from routed_extproc.records.views import DecisionPage
from tests.live.test_access_log import reports
from tests.support.live import ROUTING, LiveService
from tests.support.service import CHAT, chat, rules, tier

TURN = Usage(plain=100, output=50, cached=20_000, written=1000)
PRICES = {"inputPerMillion": 2, "outputPerMillion": 10}
CACHE_PRICES = {"cachedInputPerMillion": 0.2, "cacheWritePerMillion": 2.5}
HELLO = [{"role": "user", "content": "Hello."}]


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    with MockProvider() as mock, LiveService(tmp_path_factory.mktemp("cost")) as service:
        tiers = [tier(name, mock.url, eu=True) for name in ("eu", "bare")]
        for each, prices in zip(tiers, (PRICES | CACHE_PRICES, PRICES), strict=True):
            each["spec"] |= {"cost": prices, "gatewayModel": f"{each['metadata']['name']}-model"}
        service.write([*tiers, *rules()])
        service.mock = mock
        yield service.start()


def ask(service, api, stream, model):
    address = {"base_url": str(service.client.base_url).rstrip("/"), "api_key": "dummy"}
    gpt = openai.OpenAI(**address | {"base_url": address["base_url"] + "/v1"})
    resource, fields = {
        "chat": (gpt.chat.completions, {"messages": HELLO}),
        "responses": (gpt.responses, {"input": "Hello."}),
        "messages": (anthropic.Anthropic(**address).messages, {"messages": HELLO, "max_tokens": 99}),
    }[api]
    answer = resource.with_raw_response.create(model=model, stream=stream, **fields)
    answer.http_response.read()
    return service.actual(answer.headers["x-routed-decision-id"])


@pytest.mark.parametrize("stream", [False, True])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_a_cached_turn_costs_the_same_on_every_api(service, api, stream):
    service.mock.usage = TURN
    exact, bound = (ask(service, api, stream, model) for model in ("eu-model", "bare-model"))
    assert (exact["inputTokens"], exact["cachedTokens"], exact["cacheWriteTokens"]) == (21_100, 20_000, 1000)
    assert (exact["costEUR"], exact["costKind"]) == (0.0072, "exact")
    assert (bound["costEUR"], bound["costKind"]) == (0.0447, "upperBound")


def test_a_stream_without_usage_is_estimated_from_its_text_and_tool_calls(service, monkeypatch):
    text, call = 'Grüße, "мир" 世界 😀.\nThe order has shipped. ' * 20 + "Done.", ToolCall("find", {"id": "x1 " * 200})
    service.mock.usage = Usage(in_every_stream=False)
    monkeypatch.setattr(service.mock, "text", text)
    monkeypatch.setattr(service.mock, "script", lambda _: call)
    answer = service.client.post(CHAT, json=chat("Hello.", stream=True))
    actual = service.actual(answer.headers["x-routed-decision-id"])
    assert actual["costKind"] == "estimate"
    assert actual["outputTokens"] == tokens_in(f'{text}find{{"id": "{call.input["id"]}"}}'.encode())
    assert service.metric("routed_actual_cost_eur_total", kind="estimate") == actual["costEUR"]


def test_rows_sessions_and_totals_show_the_cost_with_its_kind(service):
    service.mock.usage, headers = TURN, {"x-routed-tenant": "finance", "x-routed-session": "turns"}
    for model in ("eu-model", "bare-model"):
        answer = service.client.post(CHAT, json=chat("Hello.") | {"model": model}, headers=headers)
        service.actual(answer.headers["x-routed-decision-id"])
    listed = service.api.get(f"{ROUTING}/decisions", params={"tenant": "finance"})
    rows = msgspec.json.decode(listed.content, type=DecisionPage).decisions
    assert [(each.actual_cost_eur, each.cost_kind) for each in rows] == [(0.0447, "upperBound"), (0.0072, "exact")]
    assert [line.split()[-1] for line in decisions_table(rows)] == ["EUR", "0.044700(upperBound)", "0.007200"]
    for path, shown in (
        ("/decisions?tenant=finance", "≤&nbsp;€0.0447"),
        (f"/decisions/{rows[0].id}", "≤&nbsp;€0.0447"),
        ("/session?tenant=finance&id=turns", "≤&nbsp;€0.0519"),
        ("/?tenant=finance", "≤&nbsp;€0.0519"),
    ):
        assert shown in service.api.get(path).text, path


def test_nulls_in_a_whole_answer_are_no_counts(service, monkeypatch):
    usage = {"prompt_tokens": 5, "completion_tokens": 1, "prompt_tokens_details": None, "cache_read_input_tokens": None}
    monkeypatch.setattr(service.mock, "reply", lambda _: (200, {"usage": usage | {"input_tokens": None}}))
    actual = ask(service, "chat", False, "bare-model")
    assert (actual["costEUR"], actual["costKind"], actual["cachedTokens"]) == (0.00002, "exact", None)


def test_the_compactions_of_a_whole_answer_are_charged(service, monkeypatch):
    turn = {"input_tokens": 100, "output_tokens": 10}
    compaction = {"type": "compaction", "input_tokens": 1000, "cache_read_input_tokens": 20_000, "output_tokens": 50}
    usage = turn | {"iterations": [compaction, turn | {"type": "message"}, compaction]}
    call = {"type": "tool_use", "id": "t", "name": "f", "input": {"usage": {"iterations": [compaction]}}}
    monkeypatch.setattr(service.mock, "reply", lambda _: (200, {"usage": usage, "content": [call]}))
    actual = ask(service, "messages", False, "eu-model")
    assert (actual["inputTokens"], actual["cachedTokens"], actual["outputTokens"]) == (42_100, 40_000, 110)
    assert (actual["costEUR"], actual["costKind"]) == (0.0133, "exact")


@pytest.mark.parametrize(
    ("answer", "fields", "cost", "kind"),
    [
        # A gateway that gives both APIs' names, and a model whose reasoning is only in the total.
        ({"prompt": 110, "cached": 100, "cache_read": 100, "output": 1}, {}, 300, "exact"),
        ({"prompt": 110, "input": 10, "cache_read": 100, "output": 1}, {}, 300, "exact"),
        ({"prompt": 10, "cache_read": 100, "output": 1, "total": 111}, {}, 300, "exact"),
        ({"prompt": 10, "output": 1, "total": 15}, {}, 600, "exact"),
        ({"total": 10}, {}, 100, "exact"),
        ({"input": 0, "cache_write": 10, "written_1h": 4, "output": 1}, {}, 6 * 12 + 4 * 20 + 100, "upperBound"),
        ({"input": 10, "written": 10, "written_12h": 10, "output": 1}, {}, 350, "upperBound"),
        ({"prompt": 0, "output": 0, "streamed": 3}, {}, 370, "estimate"),
        ({"input": 1, "cache_read": 100, "streamed": 3}, {"details": "upstream_reset"}, 410, "estimate"),
        ({}, {}, 50, "estimate"),
        ({"input": 10, "error": "overloaded_error", "streamed": 0}, {}, 0, "exact"),
        ({}, {"status": 503}, 0, "exact"),
        ({}, {"status": 400}, 0, "exact"),
    ],
    ids=str,
)
def test_charges(answer, fields, cost, kind):
    prices = Prices(*(each * 10**6 for each in (10, 100, 1, 12)))
    ticket = encode_ticket(Ticket("acme", "eu", 7, 1000, 50, prices, input_tokens=7)).decode()
    (charge,) = map(charge_of, reports(answer, ticket, **fields))
    assert (charge.cost, charge.kind) == (cost, kind)
