"""The example for vLLM, against a real llama.cpp server. `make test-llamacpp` runs these."""

import os
from contextlib import contextmanager

import httpx
import pytest

from routed_extproc.demo.process import free_ports
from tests.providers.calls import Caller
from tests.providers.examples import copy_examples
from tests.support.programs import outside_server
from tests.support.service import CHAT, Service, chat

KEY = "dummy-llama"
QUESTION = "What is the capital of France?"


@contextmanager
def llama_server(log):
    (port,) = free_ports(1)
    command = ["llama-server", "--model", os.environ["GGUF"], "--alias", "local", "--api-key", KEY, "--port", str(port)]
    frugal = ["--threads", "1", "--poll", "0", "--parallel", "1", "--ctx-size", "512", "--temp", "0", "--offline"]
    url = f"http://127.0.0.1:{port}"
    with outside_server([*command, *frugal], f"{url}/health", log):
        assert httpx.post(f"{url}{CHAT}", json=chat(QUESTION), trust_env=False).status_code == 401
        yield url


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    """Mistral is the cheaper tier, and nothing listens at its address."""
    if not os.environ.get("GGUF"):
        pytest.skip("needs llama.cpp: make test-llamacpp")
    with Service(tmp_path_factory.mktemp("llamacpp")) as service, llama_server(service.folder / "llama.log") as url:
        copy_examples(service, {"vllm": url, "mistral": f"http://127.0.0.1:{free_ports(1)[0]}"})
        service.caller = Caller(service.url, service.held)
        yield service.start(environment={"VLLM_API_KEY": KEY, "MISTRAL_API_KEY": "dummy"})


@pytest.mark.parametrize("stream", [False, True], ids=["plain", "streamed"])
@pytest.mark.parametrize("api", ["chat", "responses", "messages"])
def test_the_model_answers_each_sdk(service, api, stream):
    assert "Paris" in service.caller.ask(api, "local", QUESTION, stream)


def test_it_takes_over_from_a_provider_that_cannot_be_reached(service):
    assert service.api.post("/v1/decide", json=chat(QUESTION)).json()["selectedTier"] == "mistral"
    assert "Paris" in service.caller.ask("chat", "auto", QUESTION)
