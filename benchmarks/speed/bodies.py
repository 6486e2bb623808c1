"""Request bodies, the same on every run. No two are alike, so that no cache flatters a subject."""

import json
import secrets
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from benchmarks.speed.texts import CODE, LOGS, QUESTIONS, SENTENCES, one_of, passage

PATH = "/v1/chat/completions"
# Every subject is sent it; LiteLLM does not start without one.
KEY = f"sk-{secrets.token_hex(32)}"
HEADERS = {"Content-Type": "application/json", "Authorization": f"Bearer {KEY}"}
_TOOLS = {"read_file": CODE, "search": CODE, "run_command": LOGS}


def request(*messages: dict, **fields: object) -> dict:
    return {"model": "auto", "messages": list(messages), **fields}


def said(role: str, content: str) -> dict:
    return {"role": role, "content": content}


def _chat(random: Random, size: int) -> dict:
    return request(
        said("system", f"You are a concise assistant. {one_of(random, SENTENCES)}"),
        said("user", one_of(random, QUESTIONS)),
        said("assistant", passage(random, SENTENCES, size // 5)),
        said("user", f"{passage(random, SENTENCES, size // 4)} {one_of(random, QUESTIONS)}"),
        temperature=0.2,
    )


def _rag(random: Random, size: int) -> dict:
    sources = (f'<source id="{n}">\n{passage(random, SENTENCES, 1900)}\n</source>' for n in range(size // 2000))
    return request(
        said("system", "Answer from the sources, and cite them by id."),
        said("user", "\n\n".join([*sources, one_of(random, QUESTIONS)])),
        max_tokens=800,
    )


def _agent(random: Random, size: int) -> dict:
    schema = {"type": "object", "properties": {"target": {"type": "string"}}, "required": ["target"]}
    tools = [
        {"type": "function", "function": {"name": name, "description": one_of(random, SENTENCES), "parameters": schema}}
        for name in _TOOLS
    ]
    body = request(
        said("system", f"You are a coding agent. {passage(random, SENTENCES, 4000)}"),
        said("user", one_of(random, QUESTIONS)),
        tools=tools,
    )
    size -= len(json.dumps(body))
    while size > 0:
        step = _step(random, min(size, random.randrange(300, 9000)))
        body["messages"] += step
        size -= len(json.dumps(step))
    return body


def _step(random: Random, characters: int) -> list[dict]:
    tool, call_id = random.choice(list(_TOOLS)), f"call_{random.getrandbits(96):024x}"
    arguments = json.dumps({"target": one_of(random, ("src/{noun}/{other}.py", "pytest -k '{verb}_{noun}'"))})
    call = {"id": call_id, "type": "function", "function": {"name": tool, "arguments": arguments}}
    return [
        said("assistant", one_of(random, SENTENCES)) | {"tool_calls": [call]},
        said("tool", passage(random, _TOOLS[tool], characters)) | {"tool_call_id": call_id},
        *([said("user", one_of(random, QUESTIONS))] if random.random() < 0.1 else []),
    ]


@dataclass(frozen=True)
class Workload:
    name: str
    size: int
    count: int
    make: Callable[[Random, int], dict]
    connections: int = 32

    def bodies(self) -> Iterator[bytes]:
        random = Random(self.name)
        for number in range(self.count):
            # Most clients send UTF-8; some escape it.
            yield json.dumps(self.make(random, self.size), ensure_ascii=number % 4 == 3, separators=(",", ":")).encode()


WORKLOADS = {
    each.name: each
    for each in (
        Workload("1kb", 1000, 5000, _chat),
        Workload("40kb", 40_000, 200, _rag),
        Workload("400kb", 400_000, 40, _agent),
        # A worker refuses to hold 32 of these at once.
        Workload("4mb", 4_000_000, 8, _agent, connections=8),
    )
}
