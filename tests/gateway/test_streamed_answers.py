"""What real Envoy reports of a stream, however the provider spells its events and cuts them into chunks."""

import json
import socket
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from routed_extproc._proto.access_log_pb2 import DOWNSTREAM_PERIODIC, StreamAccessLogsMessage
from routed_extproc.gateway.bootstrap import static_config
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.contract import ANSWER_NAMESPACE
from routed_extproc.ground.traffic import Forward, Tracking
from routed_extproc.live import access_log
from tests.support.envoy import Script, connect, envoy, free_address, router, tiers, to_tier
from tests.support.service import PATIENCE, eventually

USAGE = {"input_tokens": 12, "input_tokens_details": {"cached_tokens": 1}, "output_tokens": 345}
CREATED = {"type": "response.created", "response": {"tools": [{"id": "tool"}], "id": "resp_1", "usage": None}}
DELTA = {"type": "response.output_text.delta", "delta": 'Grüße\n\ndata: {"response":{"id":"forged"}}\n\n\\'}
COMPLETED = {"type": "response.completed", "response": {"output": [{"id": "msg_1"}], "error": None, "usage": USAGE}}
FACTS = {"id": "resp_1", "input": 12, "cached": 1, "output": 345}


def events(*documents, ending="\n", prefix="data: ", indent=None):
    lines = []
    for document in documents:
        text = json.dumps(document, indent=indent, ensure_ascii=False)
        lines += [": ping", "event: any", *(prefix + line for line in text.split("\n")), ""]
    return "".join(line + ending for line in lines).encode()


def read_until(peer, ending):
    data = b""
    while not data.endswith(ending):
        data += (more := peer.recv(2**20))
        assert more
    return data


@pytest.fixture(scope="module")
def gateway(tmp_path_factory):
    options = GatewayOptions(free_address(), free_address())
    with socket.create_server(("127.0.0.1", 0)) as provider:
        provider.settimeout(PATIENCE)
        snapshot = tiers({"own": {"url": f"http://127.0.0.1:{provider.getsockname()[1]}"}})
        verdict = Forward(to_tier(snapshot.tiers["own"]).route, None, (("x-routed-tier", "own"),), Tracking("t", True))
        with (
            router(Script(verdict), options.extproc, access_log=access_log.AccessLog(None)),
            envoy(static_config(snapshot, options), tmp_path_factory.mktemp("streams")),
        ):
            yield SimpleNamespace(provider=provider, listen=options.listen)


@contextmanager
def exchange(gateway, media_type):
    """Both ends of one answer, once its headers have passed. With HTTP/1.0 the caller reads no chunk sizes."""
    with connect(gateway.listen) as caller:
        caller.sendall(b"POST /v1/responses HTTP/1.0\r\nhost: gateway\r\ncontent-length: 2\r\n\r\n{}")
        with gateway.provider.accept()[0] as provider:
            provider.settimeout(PATIENCE)
            read_until(provider, b"{}")
            provider.sendall(f"HTTP/1.1 200 OK\r\ncontent-type: {media_type}\r\nconnection: close\r\n\r\n".encode())
            read_until(caller, b"\r\n\r\n")
            yield provider, caller


@pytest.fixture
def reported(gateway, monkeypatch):
    """Each chunk must reach the caller before the next is sent: none is held back, and Envoy cannot join two."""
    entries = []

    def hear(data):
        logged = (each.common_properties for each in StreamAccessLogsMessage.FromString(data).http_logs.log_entry)
        entries.extend(each for each in logged if each.access_log_type != DOWNSTREAM_PERIODIC)

    monkeypatch.setattr(access_log, "read_reports", hear)

    def reported(stream, size=2**16, *, media_type="text/event-stream", caller_leaves=False):
        with exchange(gateway, media_type) as (provider, caller):
            for at in range(0, len(stream), size):
                provider.sendall(chunk := stream[at : at + size])
                received = b""
                while len(received) < len(chunk) and (more := caller.recv(size)):
                    received += more
                assert received == chunk
            (caller if caller_leaves else provider).close()
            eventually(lambda: entries)
        fields = entries.pop().metadata.filter_metadata[ANSWER_NAMESPACE].fields
        return {key: getattr(value, value.WhichOneof("kind")) for key, value in fields.items() if key != "streamed"}

    return reported


@pytest.mark.parametrize("size", [1, 2, 7, 10_000])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("spelling", [{}, {"prefix": "data:", "indent": 1}])
def test_events_are_read_however_they_are_cut(reported, size, ending, spelling):
    assert reported(events(CREATED, DELTA, COMPLETED, ending=ending, **spelling), size) == FACTS


def test_a_byte_order_mark_a_charset_and_a_missing_last_line_change_nothing(reported):
    stream = f"\ufeffdata: {json.dumps(CREATED)}\n\ndata: {json.dumps(COMPLETED)}".encode()
    assert reported(stream, 1, media_type="Text/Event-Stream; charset=utf-8") == FACTS


def test_usage_in_a_choice_is_read(reported):
    choice = {"delta": {"content": "Hi"}, "usage": {"prompt_tokens": 12, "completion_tokens": 3, "cached_tokens": 8}}
    assert reported(events({"choices": [choice]})) == {"prompt": 12, "output": 3, "cached": 8}


@pytest.mark.parametrize("spelling", [{}, {"indent": 1}])
def test_compactions_are_added_up_apart_from_other_iterations(reported, spelling):
    turn = {"input_tokens": 12, "output_tokens": 3}
    compaction = turn | {"cache_creation": {"ephemeral_1h_input_tokens": 5}, "type": "compaction"}
    usage = {"iterations": [compaction, turn | {"type": "message"}, compaction], "output_tokens": 3}
    # The counts of a later event replace those of an earlier one.
    stream = events(*[{"type": "message_delta", "usage": usage}] * 2, {"usage": {"iterations": None}}, **spelling)
    assert reported(stream) == {
        "output": 3,
        "compaction_input": 24,
        "compaction_output": 6,
        "compaction_written_1h": 10,
    }


@pytest.mark.parametrize("odd", ["{" * 500_000, ["{" * 500_000], [{"a": "{" * 500_000}], {}, 7], ids=range(5))
def test_iterations_of_another_shape_hold_nothing_up(reported, odd):
    assert reported(events({"usage": {"iterations": odd, "output_tokens": 3}})) == {"output": 3}


def test_a_bracket_in_an_iteration_hides_no_later_one(reported):
    iterations = [{"model": "a]"}, {"type": "compaction", "output_tokens": 3}]
    assert reported(events({"usage": {"iterations": iterations}})) == {"compaction_output": 3}


def test_a_caller_that_leaves_early_still_owns_the_id(reported):
    assert reported(events(CREATED), caller_leaves=True) == {"id": "resp_1"}


@pytest.mark.parametrize(("size", "facts"), [(10_000_000, FACTS), (17_000_000, {"id": "resp_1"})])
def test_of_a_huge_event_the_start_is_read_and_then_the_next_event(reported, size, facts):
    huge = {"response": {"id": "resp_1", "output": [{"result": 'abc"\\' * (size // 7)}], "usage": USAGE}}
    assert reported(events(huge, {"error": {"type": "late"}})) == facts | {"error": "late"}


@pytest.mark.parametrize(
    ("data", "facts"),
    [
        (rb'{"response":{"id":"a\/b\u005fc\\u0041\"d"}}', {"id": 'a/b_c\\u0041"d'}),
        (b'{"error":{"type":"\xff\\u4e2d\\u0000","code":400}}', {"error": "???", "error_code": "400"}),
        (b'{"usage":{"prompt_tokens":1e2,"completion_tokens":"many"}}', {"prompt": 100}),
        (b'{"response":{"metadata":{"id":"a","response":{"id":"b"}}},"item":{"id":"c"},"id":"d"}', {}),
        (b'{"response":[{"id":"a"}],"usage":null,"x":{"output_tokens":1},"message":{"id":{"id":"b"}}}', {}),
        (b'[{"response":{"id":"a"}}]', {}),
        (b'{"usage":{"output_tokens":12', {}),
        (b'{"response":{"id":"a\\"', {}),
        (b'}}]"\\', {}),
        (b"[DONE]", {}),
    ],
)
def test_only_whole_values_in_their_own_place_count(reported, data, facts):
    after = events({"delta": {"container": {"id": "c"}}})
    assert reported(b"data: %b\n\n%b" % (data, after), 5) == facts | {"container": "c"}


def test_only_the_data_of_an_event_stream_is_read(reported):
    assert reported(events(CREATED, prefix=": data: ")) == {}
    assert reported(events(CREATED), media_type="text/plain") == {}
