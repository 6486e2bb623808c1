"""Varied traffic that fills the pages: three tenants, their sessions, a delegation chain and some blocks."""

import itertools
import random
from collections.abc import Iterator

import httpx

from routed_extproc.demo.stack import Stack
from routed_extproc.demo.tour import CHAT_PATH, INJECTION_PROMPT, PERSONAL_PROMPT, chat_request

_SESSIONS = 18
_CALLERS = (
    ("northwind-bank", "support"),
    ("northwind-bank", "research"),
    ("alpine-clinic", "intake"),
    ("devtools", "ci"),
)
_ORDINARY = (
    ("answer", "Which opening hours suit a branch in a small town?"),
    ("summarise", "Summarise this report: " + "Deliveries rose in spring and fell again in autumn. " * 60),
    ("translate", "Translate into French: the parcel leaves our warehouse on Monday."),
    ("write-code", "Write a Python function that merges two sorted lists, with unit tests."),
    ("reason", "Prove step by step that the sum of two odd numbers is even."),
)
_SENSITIVE = (
    ("draft-reply", PERSONAL_PROMPT),
    ("book-visit", "Book a follow-up and confirm it to tomas.berg@example.org or +49 30 23125 456."),
)


class _Session:
    def __init__(self, client: httpx.Client, tenant: str, agent: str, name: str, instance: str = "") -> None:
        self._client = client
        self._identity = {"tenant": tenant, "agent": agent, "session": name, "instance": instance}

    def ask(self, step: str, prompt: str, model: str = "auto", **hints: str) -> httpx.Response:
        return self.post(step, CHAT_PATH, chat_request(model, prompt), **hints)

    def post(self, step: str, path: str, body: dict[str, object], **hints: str) -> httpx.Response:
        named = {**self._identity, "step": step, **hints}
        headers = {f"x-routed-{name.replace('_', '-')}": value for name, value in named.items() if value}
        return self._client.post(path, json=body, headers=headers)


def fill(stack: Stack) -> str:
    """Sends it through Envoy. Returns the page of a decision in the middle of the chain."""
    with httpx.Client(base_url=stack.gateway_url, timeout=30, trust_env=False) as client:
        chance = random.Random(1)
        for number, (tenant, agent) in zip(range(1, _SESSIONS + 1), itertools.cycle(_CALLERS)):
            session = _Session(client, tenant, agent, f"{agent}-{4100 + number}")
            for step, prompt in _steps(chance, sensitive=tenant != "devtools"):
                session.ask(step, prompt)
        _special_cases(client)
        middle = _delegate(client)
    for provider in stack.providers.values():
        provider.take()
    return f"{stack.api_url}/decisions/{middle}"


def _steps(chance: random.Random, *, sensitive: bool) -> Iterator[tuple[str, str]]:
    yield from chance.sample(_ORDINARY, chance.randint(2, 4))
    if sensitive:
        yield chance.choice(_SENSITIVE)
    if chance.random() < 0.2:
        yield "read-attachment", INJECTION_PROMPT


def _special_cases(client: httpx.Client) -> None:
    session = _Session(client, "devtools", "release", "release-77", "nightly-build-77")
    session.post("index-docs", "/v1/embeddings", {"model": "auto", "input": "How to roll back a release."})
    session.ask("name-release", "Suggest a name for a release.", "us-small-model")
    session.ask("thank-reporter", "Thank mira.holm@example.org for the bug report.", "us-small-model")
    session.ask("review-roadmap", "List the risks in next year's roadmap.", data_class="confidential")
    session.ask("rehearse", "Write release notes for a faster search.", dry_run="true")


def _delegate(client: httpx.Client) -> str:
    """Only the first prompt holds personal data. The others inherit its class, and so stay in the EU."""

    def agent(name: str) -> _Session:
        return _Session(client, "northwind-bank", name, f"{name}-2291", "refund-case-2291")

    def child_of(parent: httpx.Response) -> str:
        return parent.headers["x-routed-lineage"]

    coordinator, analyst, writer = agent("coordinator"), agent("analyst"), agent("writer")
    coordinator.ask("greet", "Greet a customer who has a question about a refund.")
    plan = coordinator.ask("plan", PERSONAL_PROMPT)
    check = analyst.ask("check-terms", "Do our terms allow this refund?", parent=child_of(plan))
    writer.ask("draft-letter", "Draft a friendly letter that confirms the refund.", parent=child_of(check))
    writer.ask("polish-letter", "Polish the letter.", "us-small-model", parent=child_of(check))
    return check.headers["x-routed-decision-id"]
