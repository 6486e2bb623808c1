"""Turns a probe into a real request, and keeps it only if the whole pipeline does with it what the proof found."""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from urllib.parse import quote

import msgspec

from decision.proofs.reach import UNDECLARED, Probe, Prober
from decision.vocabulary import Outcome
from routed_extproc.dialects.content.dialect import Dialect
from routed_extproc.dialects.endpoints import KNOWN_ENDINGS, endpoint_of
from routed_extproc.ground.refusals import Refusal
from routed_extproc.offline.inputs import DEFAULT_PATH, facts_from, flatten, post
from routed_extproc.offline.router import OfflineRouter
from routed_extproc.serving.pipeline import Given, Ruling


@dataclass(frozen=True)
class Counterexample:
    """The arguments of `routedctl explain`, as JSON values."""

    path: str
    headers: dict[str, str]
    request: dict[str, object]
    findings: dict[str, object]
    facts: dict[str, object]
    input_tokens: int | None
    method: str = "POST"

    def as_json(self) -> dict[str, object]:
        fields = {key: getattr(self, key) for key in ("method", "path", "headers", "request", "findings", "facts")}
        return fields | {"inputTokens": self.input_tokens}

    def command(self, resource_paths: Sequence[object]) -> str:
        """For bash or zsh."""
        words = ["routedctl", "explain", *(word for path in resource_paths for word in ("--resources", str(path)))]
        words += ["--method", self.method] if self.method != "POST" else []
        words += ["--path", self.path] if self.path != DEFAULT_PATH else []
        words += [word for name, value in self.headers.items() for word in ("-H", f"{name}: {value}")]
        words += ["--input-tokens", "0"] if self.input_tokens == 0 else []
        files = {"--request": self.request, "--findings": self.findings, "--facts": self.facts}
        inline = (f"{option} <(printf %s {shlex.quote(_json(value))})" for option, value in files.items() if value)
        return " \\\n  ".join((shlex.join(words), *inline))


def counterexample(router: OfflineRouter, prober: Prober, probe: Probe) -> Counterexample | None:
    """The plainest real request that does it; None if there is none."""
    for example in _spellings(prober, probe):
        incoming = post(example.path, flatten(example.headers), _json(example.request).encode(), example.method)
        given = Given(prober.findings(probe.situation), example.input_tokens, facts_from(example.facts, "the proof"))
        try:
            ruling = router.decide(incoming, given)
        except Refusal:
            continue
        decision, checks = ruling.decision, probe.gate.checks
        same_policy = ruling.walk.checked_by == (checks.key if checks else None)
        same_content = bool(decision.request.uninspected) == probe.situation.unreadable
        if decision.outcome is not Outcome.BLOCK and _arrives(ruling, probe) and same_policy and same_content:
            return example
    return None


def _arrives(ruling: Ruling, probe: Probe) -> bool:
    way, request = probe.way, ruling.facts.request
    if probe.masked and not ruling.decision.masked:
        return False
    if (ruling.decision.selected_tier or UNDECLARED) == (way.via or probe.destination):
        return way.operation in (None, request.operation)
    # Where the path fixes the model, the one in the body is a further model.
    return not way.via and way.model in request.further_models


def _spellings(prober: Prober, probe: Probe) -> Iterator[Counterexample]:
    others = [name for name in prober.snapshot.tiers if name != (probe.way.via or probe.destination)]
    facts, path = prober.facts(probe.gate, probe.situation, probe.way, others), probe.gate.endpoint(probe.way.api).path
    method, _, path = (probe.way.operation or f"POST {path}").partition(" ")
    caller = facts.caller
    values = (caller.tenant, caller.agent, caller.policy_hint, ",".join(caller.data_class_hints))
    names = ("X-Routed-Tenant", "X-Routed-Agent", "X-Routed-Policy", "X-Routed-Data-Class")
    headers = {name: value for name, value in zip(names, values, strict=True) if value}
    findings = msgspec.to_builtins(prober.findings(probe.situation))
    inherited: dict[str, object] = {"parentClasses": list(facts.parent_classes)} if facts.parent_classes else {}
    if probe.gate.policy and probe.gate.policy.reroute_named_models and not probe.way.is_alias:
        inherited["noDefaultUpstream"] = facts.no_default_upstream
    if facts.failover:
        inherited["failover"] = msgspec.to_builtins(facts.failover)
    if facts.masking:
        inherited["masking"] = msgspec.to_builtins(facts.masking)
    if probe.situation.earlier_class:
        inherited["live"] = msgspec.to_builtins(prober.facts(probe.gate, probe.situation, probe.way).live)
    outage = {"live": msgspec.to_builtins(facts.live)}
    for spelled_path in _paths(path, quote(probe.way.model)):
        dialect = endpoint_of(spelled_path).dialect
        for tiny in (False, True):
            for live in ({}, outage):
                body = _body(probe, dialect) | ({dialect.output_limit: 0} if tiny else {})
                tokens = 0 if tiny else None
                yield Counterexample(spelled_path, headers, body, findings, inherited | live, tokens, method)


def _paths(path: str, model: str) -> Iterator[str]:
    for named in endpoint_of(path).models[:1]:
        yield path.replace(f"/{quote(named)}", f"/{model}")
    yield path
    # On a path that we do not know, only some endings are inference.
    yield f"{path}/rerank"
    # A model whose name is also an alias can still be named, in the path.
    ending = next((each for each in KNOWN_ENDINGS if path.endswith(each)), "/" + path.rpartition("/")[2])
    yield f"{path.removesuffix(ending)}/deployments/{model}{ending}"


def _body(probe: Probe, dialect: Dialect) -> dict[str, object]:
    way, situation = probe.way, probe.situation
    body: dict[str, object] = {"model": way.model}
    body |= dialect.with_unreadable if situation.unreadable else dialect.with_text("...")
    if situation.tools:
        body["tools"] = [{"type": "function", "function": {"name": "f"}}]
    if way.further_model:
        body["fallbacks"] = [way.further_model]
    if way.steering:
        body[way.steering] = "https://elsewhere.example"
    return body


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
