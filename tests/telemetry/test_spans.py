import json
import os
import subprocess
import sys

import pytest

from routed_extproc.telemetry.environment import TelemetryError, otlp_protocol
from tests.support.service import INJECTION, PERSONAL, PLAIN, decision_of, eventually, run

TRACE, PARENT = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
ENDPOINT, PROTOCOL = "OTEL_EXPORTER_OTLP_ENDPOINT", "OTEL_EXPORTER_OTLP_PROTOCOL"


@pytest.fixture
def environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("OTEL_")]:
        monkeypatch.delenv(name)
    return lambda variables: [monkeypatch.setenv(*each) for each in variables.items()]


@pytest.mark.parametrize("receiver", ["grpc", "http/protobuf"], indirect=True)
def test_spans_reach_a_receiver(receiver, service):
    service.start(environment={**receiver.environment, "OTEL_RESOURCE_ATTRIBUTES": "deployment.environment.name=ci"})
    unsampled = decision_of(service.ask(PLAIN, headers={"traceparent": f"00-{TRACE}-{PARENT}-00"}))
    routed = decision_of(service.ask(PERSONAL, headers={"traceparent": f"00-{TRACE}-{PARENT}-01"}))
    blocked = decision_of(service.ask(INJECTION, headers={"traceparent": "unreadable"}))
    eventually(lambda: blocked["id"] in receiver.spans())
    spans = receiver.spans()
    assert unsampled["id"] not in spans

    span, attributes, resource = spans[routed["id"]]
    assert (span.name, span.trace_id.hex(), span.parent_span_id.hex()) == ("routed.decision", TRACE, PARENT)
    assert (span.end_time_unix_nano - span.start_time_unix_nano) / 1e6 == pytest.approx(routed["latencyMs"], abs=1e-3)
    assert json.loads(attributes["routed.decision.document"]) == routed
    expected = {"outcome": "ROUTE", "selected_tier": "eu", "data_class": "personal", "pii_entities": ["IBAN"]}
    assert {name: attributes[f"routed.decision.{name}"] for name in expected} == expected
    assert (resource["service.name"], resource["deployment.environment.name"]) == ("routed", "ci")

    call, said, _ = eventually(lambda: receiver.spans("routed.outcome.decision_id").get(routed["id"]))
    assert (call.trace_id, call.parent_span_id) == (span.trace_id, span.span_id)
    assert (call.name, call.kind) == (f"chat {routed['gatewayModel']}", call.SPAN_KIND_CLIENT)
    assert attributes["gen_ai.request.model"] == said["gen_ai.request.model"] == routed["gatewayModel"]
    usage = {"input_tokens": 11, "output_tokens": 7, "cache_read.input_tokens": 0, "cache_write.input_tokens": 0}
    assert {name: said[f"gen_ai.usage.{name}"] for name in usage} == usage
    assert said["routed.outcome.cost_kind"] == "exact"

    span, attributes, _ = spans[blocked["id"]]
    assert not span.parent_span_id
    assert attributes["routed.decision.block_reasons"] == ["hardConstraints.denyIfRiskScoreAbove"]


def test_a_silent_receiver_holds_no_request_and_a_stop_sends_the_rest(receiver, service):
    receiver.answering.clear()
    # Were a request to wait for an export, Envoy would give up on it long before this.
    service.start(environment={**receiver.environment, "OTEL_EXPORTER_OTLP_TIMEOUT": "60", "OTEL_SERVICE_NAME": "mine"})
    service.ask(PLAIN)
    eventually(lambda: receiver.exports)
    ids = {decision_of(service.ask(PLAIN).raise_for_status())["id"] for _ in range(10)}
    assert not ids & receiver.spans().keys()
    receiver.answering.set()
    assert service.serve.stop() == 0
    assert {receiver.spans()[each][2]["service.name"] for each in ids} == {"mine"}


@pytest.mark.parametrize(
    ("variables", "expected"),
    [
        ({}, None),
        ({"OTEL_SERVICE_NAME": "x", ENDPOINT: ""}, None),
        ({ENDPOINT: "http://127.0.0.1:4318", "OTEL_SDK_DISABLED": "TRUE"}, None),
        ({ENDPOINT: "http://127.0.0.1:4318", "OTEL_TRACES_EXPORTER": "none"}, None),
        ({ENDPOINT: "http://127.0.0.1:4318"}, "http/protobuf"),
        ({ENDPOINT: "http://127.0.0.1:4317/"}, "grpc"),
        ({"OTEL_TRACES_EXPORTER": "otlp"}, "http/protobuf"),
        ({ENDPOINT: "127.0.0.1:1", PROTOCOL: "http/protobuf", "OTEL_EXPORTER_OTLP_TRACES_PROTOCOL": "grpc"}, "grpc"),
    ],
)
def test_the_standard_variables_decide(environment, variables, expected):
    environment(variables)
    assert otlp_protocol() == expected


@pytest.mark.parametrize(
    "variables", [{"OTEL_TRACES_EXPORTER": "zipkin"}, {ENDPOINT: "127.0.0.1:4318"}, {PROTOCOL: "http/json"}]
)
def test_what_cannot_work_names_its_variable(environment, variables):
    environment({ENDPOINT: "http://127.0.0.1:4318", **variables})
    with pytest.raises(TelemetryError, match=next(iter(variables))):
        otlp_protocol()


def test_a_worker_imports_no_telemetry_library_unless_asked(environment):
    program = (
        "import sys, routed_extproc.runtime.worker; from routed_extproc.serving import observer;"
        "observer.check(False); print(*sorted({'opentelemetry', 'prometheus_client'} & sys.modules.keys()))"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == []
    environment({ENDPOINT: "http://127.0.0.1:4318"})
    assert subprocess.check_output([sys.executable, "-c", program], text=True).split() == ["opentelemetry"]


def test_a_wrong_setting_stops_the_start_with_its_cause(service):
    environment = {"XDG_STATE_HOME": str(service.folder), "OTEL_TRACES_EXPORTER": "zipkin"}
    result = run("routed", "serve", *service.arguments(), environment=environment)
    assert result.returncode == 1
    assert "error: OTEL_TRACES_EXPORTER" in result.stderr
