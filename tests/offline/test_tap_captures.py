"""Captures that a real Envoy's tap filter wrote."""

import gzip
import json

import pytest

from routed_extproc.offline.scaffold import STARTER
from routed_extproc.testing import InputError, Resources, captured
from tests.support.cli import routedctl
from tests.support.envoy import envoy, eventually, free_address
from tests.support.service import CHAT, PERSONAL, PLAIN, chat


def http_filter(name, message, **fields):
    kind = f"type.googleapis.com/envoy.extensions.filters.{message}"
    return {"name": name, "typed_config": {"@type": kind, **fields}}


def tapping_config(folder, body_format, streaming):
    sink = {"format": body_format, "file_per_tap": {"path_prefix": str(folder / "tap")}}
    output = {"sinks": [sink], "max_buffered_rx_bytes": 4096, "streaming": streaming}
    tap = {"static_config": {"match": {"any_match": True}, "output_config": output}}
    route = {"match": {"prefix": "/"}, "direct_response": {"status": 200}}
    manager = http_filter(
        "manager",
        "network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix="tapped",
        route_config={"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": [route]}]},
        http_filters=[
            http_filter("tap", "http.tap.v3.Tap", common_config=tap),
            http_filter("buffer", "http.buffer.v3.Buffer", max_request_bytes=2**20),
            http_filter("router", "http.router.v3.Router"),
        ],
    )
    address = {"socket_address": {"address": "127.0.0.1", "port_value": free_address().port}}
    return {"static_resources": {"listeners": [{"address": address, "filter_chains": [{"filters": [manager]}]}]}}


def capture(tmp_path, requests, body_format="JSON_BODY_AS_BYTES", streaming=False):
    folder = tmp_path / "captures"
    folder.mkdir()
    with envoy(tapping_config(folder, body_format, streaming), tmp_path) as client:
        for path, options in requests:
            assert client.post(path, **options).status_code == 200
        # A trace's file is flushed when its stream is destroyed.
        eventually(lambda: sum(file.read_text().endswith("\n}\n") for file in folder.iterdir()) == len(requests))
    return folder


@pytest.mark.parametrize(
    ("body_format", "streaming"),
    [("JSON_BODY_AS_BYTES", False), ("JSON_BODY_AS_STRING", False), ("JSON_BODY_AS_BYTES", True)],
)
def test_simulate_reads_path_headers_and_body(tmp_path, body_format, streaming):
    requests = [
        (CHAT, {"json": chat(PLAIN)}),
        (CHAT, {"json": chat(PERSONAL)}),
        (CHAT, {"json": chat(PLAIN), "headers": {"X-Routed-Data-Class": "confidential"}}),
        ("/v1/embeddings", {"json": {"model": "auto", "input": "Größe"}}),
    ]
    folder = capture(tmp_path, requests, body_format, streaming)
    totals = json.loads(routedctl("simulate", "--json", "--policy", STARTER, "--requests", folder).stdout)
    assert totals["byTier"] == {"us-small": 1, "eu-large": 2, "eu-embeddings": 1}
    assert totals["byDataClass"] == {"personal": 1, "confidential": 1}


def test_the_test_helper_decides_a_compressed_capture(tmp_path):
    body = gzip.compress(json.dumps(chat(PERSONAL)).encode())
    (request,) = captured(capture(tmp_path, [(CHAT, {"content": body, "headers": {"content-encoding": "gzip"}})]))
    with Resources(STARTER) as resources:
        decision = resources.decision_for(request)
    assert (decision.selected_tier, decision.data_class) == ("eu-large", "personal")


@pytest.mark.parametrize("streaming", [False, True])
def test_a_body_that_envoy_cut_short_is_never_decided(tmp_path, streaming):
    (request,) = captured(capture(tmp_path, [(CHAT, {"json": chat("a" * 5000 + PERSONAL)})], streaming=streaming))
    with Resources(STARTER) as resources, pytest.raises(InputError, match="max_buffered_rx_bytes"):
        resources.decision_for(request)
