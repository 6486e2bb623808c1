"""Real LiteLLM between us and the mocks. `make test-litellm LITELLM=VENV` runs these."""

import json
import os
from contextlib import contextmanager
from pathlib import Path

import pytest

from routed_extproc.demo.process import free_ports
from tests.support.programs import outside_server
from tests.support.service import Service, rules, tier


def _config(eu, us):
    def deployment(name, mock, **more):
        address = {"model": f"openai/{name}", "api_base": f"{mock.url}/v1", "api_key": "dummy"}
        return {"model_name": name, "litellm_params": {**address, "max_retries": 0, **more}}

    return {
        "model_list": [deployment("eu-model", eu), deployment("us-model", us)],
        "router_settings": {"num_retries": 0, "disable_cooldowns": True},
        "general_settings": {"master_key": "sk-dummy", "allow_client_side_credentials": True},
    }


@contextmanager
def _litellm(service):
    config, (port,) = service.folder / "litellm.json", free_ports(1)
    config.write_text(json.dumps(_config(service.eu, service.us)))
    # The US mock stands for each provider's own address, which the pass-through routes use.
    environment = {"HOME": str(service.folder), "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    for provider in ("OPENAI", "ANTHROPIC", "GEMINI"):
        environment |= {f"{provider}_API_BASE": service.us.url, f"{provider}_API_KEY": "dummy"}
    program = Path(os.environ["LITELLM"], "bin", "litellm")
    command = [program, "--config", config, "--host", "127.0.0.1", "--port", str(port)]
    url, log = f"http://127.0.0.1:{port}", service.folder / "litellm.log"
    with outside_server(command, f"{url}/health/liveliness", log, env=environment, cwd=service.folder):
        yield url


@pytest.fixture(scope="session")
def _stack(tmp_path_factory):
    if not os.environ.get("LITELLM"):
        pytest.skip("needs LiteLLM: make test-litellm LITELLM=VENV")
    with Service(tmp_path_factory.mktemp("litellm")) as service, _litellm(service) as url:
        service.eu.fail_with = 500
        service.write([tier("eu", eu=True), tier("us", eu=False), *rules()])
        service.start("--upstream", url)
        service.litellm = service.connect(url)
        for client in (service.client, service.litellm):
            client.headers["authorization"] = "Bearer sk-dummy"
        yield service


@pytest.fixture
def service(_stack):
    """`client` goes through us and `litellm` straight to the gateway. The EU model fails."""
    _stack.arrivals()
    return _stack
