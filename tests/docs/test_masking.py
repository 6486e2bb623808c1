"""The guide to masking, from start to end."""

import re
import shlex

import httpx

from routed_extproc.demo.process import ServeProcess, free_ports
from routed_extproc.demo.providers import MockProvider
from tests.support.cli import routedctl
from tests.support.manual import add_to_spec, output_of
from tests.support.service import eventually


def test_masking_leads_from_two_settings_to_a_masked_request_and_its_record(guide, folder, resources, monkeypatch):
    listen, http, extproc = (f"127.0.0.1:{port}" for port in free_ports(3))
    addresses = {"ROUTED_LISTEN": listen, "ROUTED_HTTP_ADDR": http, "ROUTED_EXTPROC_ADDR": extproc}
    monkeypatch.setenv("ROUTED_SERVER", f"http://{http}")
    monkeypatch.setenv("XDG_STATE_HOME", str(folder / "state"))
    monkeypatch.setenv("no_proxy", "*")

    output_of(guide.step("cp -r"))
    add_to_spec(resources / "data-classes.yaml", guide.step("maskable:"), under="  detection:\n")
    add_to_spec(resources / "policy.yaml", guide.step("masking: true"))
    assert routedctl("prove", resources).exit_code == 3
    add_to_spec(resources / "tests" / "claims.yaml", guide.step("exceptMasked"))
    cases, proof, difference = (routedctl(*line.split()[1:]) for line in guide.step("routedctl prove").splitlines())
    assert (cases.exit_code, proof.exit_code, difference.exit_code) == (0, 0, 3)
    assert "except that it reaches us-small masked" in proof.stdout
    assert re.search(r"\nus-small +- +masked +yes", proof.stdout)
    with MockProvider() as gateway:
        gateway.echoes = True
        arguments = shlex.split(guide.step("routed serve").replace("http://127.0.0.1:8000", gateway.url))[2:]
        with ServeProcess(arguments, folder / "routed.log", addresses | {"ROUTED_WORKERS": "1"}):
            assert "Tell jana.novak@example.org that" in output_of(guide.step("curl").replace("127.0.0.1:4000", listen))
            (received,) = gateway.take()
            assert (received.json()["model"], b"jana" in received.body) == ("us-small-model", False)
            eventually(lambda: "personal(masked)" in routedctl("decisions", "list").stdout)
            printed = output_of(guide.step("--masked"))
            assert "EMAIL:1" in printed
            assert re.search(r"\n  personal +no +yes +US ", printed)
            metrics = httpx.get(f"http://{http}/metrics", trust_env=False).text
            assert 'routed_masked_values_total{tier="us-small",type="EMAIL"} 1' in metrics
