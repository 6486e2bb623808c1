"""Entries are written with another library's copy of Envoy's protocol, which also proves our definitions."""

from datetime import timedelta

import pytest
from envoy_data_plane.envoy.config.core.v3 import Metadata
from envoy_data_plane.envoy.data.accesslog import v3 as data
from envoy_data_plane.envoy.service.accesslog import v3 as service
from envoy_data_plane.google.protobuf import Struct

from routed_extproc.live.access_log import read_reports
from routed_extproc.live.ticket import Ending, Ticket, encode_ticket

TICKET = encode_ticket(Ticket("acme", "eu", 7, 1000, 50, (1_000_000, 2_000_000), ())).decode()


def reports(answer=None, ticket=TICKET, status=200, details="via_upstream"):
    ours = {"x-routed-decision-id": "0" * 26, "ticket": ticket}
    namespaces = {"routed": Struct.from_dict(ours), "routed.answer": Struct.from_dict(answer or {})}
    common = data.AccessLogCommon(
        time_to_first_upstream_tx_byte=timedelta(milliseconds=5),
        time_to_first_upstream_rx_byte=timedelta(milliseconds=1205),
        time_to_last_upstream_rx_byte=timedelta(seconds=2),
        metadata=Metadata(filter_metadata=namespaces),
    )
    response = data.HttpResponseProperties(response_code=status, response_code_details=details)
    entries = [data.HttpAccessLogEntry(common_properties=common, response=response)]
    logs = service.StreamAccessLogsMessageHttpAccessLogEntries(log_entry=entries)
    return read_reports(bytes(service.StreamAccessLogsMessage(http_logs=logs)))


def test_cached_tokens_count_as_input():
    (report,) = reports({"input": 10, "cache_read": 100, "cache_write": 1000, "output": 5, "id": "resp_1"})
    assert (report.first_byte_ms, report.input_tokens, report.cost, report.response_id) == (1200, 1110, 1120, "resp_1")
    assert "resp_1" not in repr(report)


@pytest.mark.parametrize("count", [-1, 1e300, float("nan"), float("inf"), "12", True])
def test_usage_that_cannot_be_true_is_no_usage(count):
    (report,) = reports({"input": count, "output": count, "id": "x" * 5000})
    assert (report.input_tokens, report.output_tokens, report.cost, report.response_id) == (None, None, None, "")


@pytest.mark.parametrize(
    ("fields", "ending"),
    [
        ({"status": 429}, Ending.FAILED),
        ({"status": 404}, Ending.REFUSED),
        ({"status": 400, "answer": {"error": True}}, Ending.REFUSED),
        ({"answer": {"error": True}}, Ending.FAILED),
        ({"status": 503, "details": "direct_response"}, Ending.REFUSED),
        ({"details": "upstream_reset_after_response_started{connection_termination}"}, Ending.FAILED),
    ],
)
def test_only_what_the_provider_did_counts_against_it(fields, ending):
    assert [each.ending for each in reports(**fields)] == [ending]


def test_what_is_not_ours_is_skipped():
    assert reports(ticket="") == reports(ticket='["acme"]') == read_reports(b"\xff\xff") == []
