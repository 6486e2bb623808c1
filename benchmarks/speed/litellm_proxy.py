"""The LiteLLM proxy, from an environment of its own, with its complexity router and its content filter."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import httpx

from benchmarks.speed import BenchmarkError
from benchmarks.speed.bodies import HEADERS, KEY, PATH, request
from benchmarks.speed.processes import Family, running
from routed_extproc.demo.providers import MockProvider
from routed_extproc.ground.addresses import Address

HEALTH = "/health/liveliness"
_SAMPLES = {
    "email": "someone@example.org",
    "iban": "DE89370400440532013000",
    "credit_card": "4111 1111 1111 1111",
    "us_phone": "(202) 555-0143",
    "us_ssn": "078-05-1120",
}
_LOCAL = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
_TIERS = {"SIMPLE": "small", "MEDIUM": "small", "COMPLEX": "large", "REASONING": "large"}


@contextmanager
def proxy(venv: Path, folder: Path, address: Address, upstream: str) -> Iterator[Family]:
    file = folder / "litellm.yaml"
    command = [venv / "bin" / "litellm", "--config", file, "--host", address.host, "--port", str(address.port)]
    environment = {f"LITELLM_LOCAL_{name}": "True" for name in _LOCAL} | {"LITELLM_MASTER_KEY": KEY}
    environment |= {"HOME": str(folder), "PATH": os.defpath}
    with MockProvider() as witness:
        file.write_text(json.dumps(_config({"small": upstream, "large": upstream, "witness": witness.url})))
        with running(command, folder / "litellm.log", f"http://{address}{HEALTH}", environment) as family:
            _check_filter(f"http://{address}{PATH}", witness)
            yield family


def _check_filter(url: str, witness: MockProvider) -> None:
    """A filter that is configured wrongly is skipped in silence, and would cost nothing."""
    for name, sample in _SAMPLES.items():
        text = f"Please note {sample} for later."
        body = request(
            {"role": "tool", "content": text, "tool_call_id": "1"}, {"role": "user", "content": text}, model="witness"
        )
        answer = httpx.post(url, json=body, headers=HEADERS, trust_env=False, timeout=60)
        arrived = b"".join(each.body for each in witness.take()).decode()
        if sample in arrived or f"{name.upper()}_REDACTED" not in arrived:
            raise BenchmarkError(f"LiteLLM did not mask {name}. It answered {answer.status_code} and sent {arrived!r}")


def _config(upstreams: dict[str, str]) -> dict:
    models = [
        {"model_name": name, "litellm_params": {"model": f"openai/{name}", "api_base": url, "api_key": "none"}}
        for name, url in upstreams.items()
    ]
    router = {"model": "auto_router/complexity_router", "complexity_router_config": {"tiers": _TIERS}}
    content_filter = {
        "guardrail": "litellm_content_filter",
        "mode": "pre_call",
        "default_on": True,
        # Its patterns match the odd id in a log. A block would end the request there.
        "patterns": [{"pattern_type": "prebuilt", "pattern_name": name, "action": "MASK"} for name in _SAMPLES],
    }
    return {
        "model_list": [*models, {"model_name": "auto", "litellm_params": router}],
        "guardrails": [{"guardrail_name": "personal-data", "litellm_params": content_filter}],
    }
