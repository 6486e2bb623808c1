"""A limit on requests is none on answers, in real Envoy under each of the three configurations."""

import json
import threading
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit

import anthropic
import openai
import pytest

from routed_extproc.gateway.outcomes import LARGEST_HELD_ANSWER_BYTES
from routed_extproc.ground.traffic import Forward, Tracking
from routed_extproc.live.access_log import AccessLog
from routed_extproc.live.ticket import Ending, Ticket, encode_ticket
from routed_extproc.records.ids import new_id
from tests.support.controllers import CONTROLLERS, config_for
from tests.support.envoy import Script, envoy, free_address, http2, router, tier_resources, tiers, to_tier
from tests.support.service import CHAT, PATIENCE, eventually

LIMIT = 2**18
START, END = b'{"id":"resp_1","audio":"', b'","usage":{"prompt_tokens":7,"completion_tokens":3}}'


class Provider(BaseHTTPRequestHandler):
    """Answers with as many bytes of JSON as the query's `size`, in chunks unless it has `length`."""

    protocol_version = "HTTP/1.1"

    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.calls += 1
        asked = dict(parse_qsl(urlsplit(self.path).query))
        whole, rest = divmod(int(asked["size"]) - len(START + END), 2**20)
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.send_header("connection", "close")
        self.send_header(
            *(("content-length", asked["size"]) if "length" in asked else ("transfer-encoding", "chunked"))
        )
        self.end_headers()
        with suppress(ConnectionError):
            for part in (START + b"a" * rest, *[b"a" * 2**20] * whole, END, b""):
                self.wfile.write(part if "length" in asked else b"%x\r\n%b\r\n" % (len(part), part))

    def do_GET(self):
        self.do_POST()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module", params=["envoy", *CONTROLLERS])
def gateway(request, tmp_path_factory):
    folder, listen, address = tmp_path_factory.mktemp("answers"), free_address(), free_address()
    decisions, reports = [], []

    async def hear(batch):
        reports.extend(each for each in batch if each.ending is not Ending.RUNNING)

    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as provider:
        provider.calls = 0
        threading.Thread(target=provider.serve_forever, args=(0.02,), daemon=True).start()
        given = {"own": {"url": f"http://127.0.0.1:{provider.server_port}"}}
        (file := folder / "tiers.yaml").write_text(tier_resources(given))
        config = config_for(request.param, file, address, "--listen", listen, "--max-body-bytes", LIMIT)
        route, ticket = to_tier(tiers(given).tiers["own"]).route, Ticket("acme", "own", 1, 1, issues=())

        async def forward(_):
            decisions.append(new_id(datetime.now(UTC)))
            headers = (("x-routed-decision-id", decisions[-1]),)
            return Forward(route, None, headers, Tracking(encode_ticket(ticket).decode(), urgent=True))

        def last_outcome():
            return eventually(lambda: [each for each in reports if each.decision_id == decisions[-1]])[0]

        with router(Script(forward), address, access_log=AccessLog(hear)), envoy(config, folder) as client:
            yield SimpleNamespace(client=client, listen=listen, provider=provider, last_outcome=last_outcome)
        provider.shutdown()


@pytest.mark.parametrize(
    ("path", "size"),
    [
        (f"{CHAT}?", 2 * LIMIT),
        (f"{CHAT}?length=1&", 2 * LIMIT),
        ("/v1/embeddings?length=1&", 2 * LIMIT),
        ("/v1/responses?", 34 * 2**20),
        ("/v1/messages?length=1&", 5 * 2**20),
    ],
)
def test_an_answer_over_the_limit_for_requests_arrives_with_its_usage(gateway, path, size):
    answer = gateway.client.post(f"{path}size={size}", json={})
    assert (answer.status_code, len(answer.content)) == (200, size)
    report = gateway.last_outcome()
    assert (report.ending, report.input_tokens, report.response_id) == (Ending.SUCCEEDED, 7, "resp_1")


def test_so_it_does_over_http2_and_for_a_request_without_a_body(gateway):
    status, body = http2(gateway.listen, b"{}", path=f"{CHAT}?size={8 * LIMIT}")
    assert (status, len(body)) == (200, 8 * LIMIT)
    assert len(gateway.client.get(f"{CHAT}?size={8 * LIMIT}").content) == 8 * LIMIT


@pytest.mark.parametrize("path", [f"{CHAT}?length=1&", "/v1/embeddings?"])
def test_an_answer_that_is_not_held_has_no_ceiling(gateway, path):
    size = LARGEST_HELD_ANSWER_BYTES + 2**20
    with gateway.client.stream("POST", f"{path}size={size}", json={}) as answer:
        assert (answer.status_code, sum(map(len, answer.iter_raw()))) == (200, size)


@pytest.mark.parametrize("sdk", [openai.OpenAI, anthropic.Anthropic])
def test_past_the_ceiling_the_sdks_are_told_why_and_do_not_pay_again(gateway, sdk):
    before, query = gateway.provider.calls, {"size": LARGEST_HELD_ANSWER_BYTES + 2**20}
    with (
        sdk(base_url=f"http://{gateway.listen}", api_key="unused", timeout=PATIENCE, default_query=query) as client,
        pytest.raises((openai.UnprocessableEntityError, anthropic.UnprocessableEntityError), match="128 MiB") as raised,
    ):
        client.post(CHAT, body={}, cast_to=object)
    assert raised.value.response.json()["error"]["code"] == "routed_answer_too_large"
    assert gateway.provider.calls == before + 1
    assert gateway.last_outcome().ending is Ending.REFUSED


def test_requests_keep_their_limit(gateway):
    before = gateway.provider.calls
    assert gateway.client.post(f"{CHAT}?size=100", content=bytes(LIMIT)).status_code == 200
    status, body = http2(gateway.listen, bytes(LIMIT + 1), path=f"{CHAT}?size=100")
    assert (status, json.loads(body)["error"]["code"]) == (413, "routed_body_too_large")
    assert gateway.provider.calls == before + 1
