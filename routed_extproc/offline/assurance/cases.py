"""`RoutingTest`: users' own requests, each with the decision that they expect."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import msgspec
from pydantic import Field, model_validator

from decision.compiler import Diagnostic, Document
from decision.compiler.schema import validate_all
from decision.findings import Findings
from decision.resources import TEST_KIND, Resource
from decision.resources.fields import Count, Model
from decision.snapshot import Snapshot
from decision.vocabulary import Outcome, Reason
from routed_extproc.ground.refusals import Refusal
from routed_extproc.offline.inputs import DEFAULT_PATH, InputError, facts_from, flatten, post, unknown_tiers
from routed_extproc.offline.router import OfflineRouter
from routed_extproc.serving.pipeline import Given, Ruling


class Expectation(Model):
    """Only the fields that are given are compared. `null` expects none."""

    outcome: Outcome | None = Field(default=None, description="The decision's outcome.")
    tier: str | None = Field(default=None, description="The selected tier.")
    data_class: str | None = Field(default=None, description="The reported class.")
    policy: str | None = Field(default=None, description="`name` or `namespace/name`.")
    eliminated: dict[str, Reason] = Field(default={}, description="Tiers that must be eliminated, with their reason.")

    @model_validator(mode="after")
    def _expects_something(self) -> Self:
        if not self.model_fields_set - {"eliminated"} and not self.eliminated:
            raise ValueError("must expect an outcome, tier, dataClass, policy or eliminated tiers")
        return self


class Case(Model):
    name: str = Field(min_length=1, description="Shown in the results.")
    prompt: str | None = Field(default=None, description="A chat request with this one user turn, for `model`.")
    model: str = Field(default="auto", description="The model that `prompt` asks for.")
    request: dict[str, Any] | None = Field(default=None, description="A whole request body, in place of `prompt`.")
    path: str = Field(default=DEFAULT_PATH, description="The request's path.")
    method: str = Field(default="POST", description="The request's method.")
    headers: dict[str, str | list[str]] = Field(default={}, description="The request's headers.")
    findings: dict[str, Any] | None = Field(default=None, description="Findings in place of the classifiers'.")
    facts: dict[str, Any] = Field(default={}, description="Live state, as for `explain --facts`.")
    input_tokens: Count | None = Field(default=None, description="A count in place of the estimate.")
    expect: Expectation

    @model_validator(mode="after")
    def _has_one_body(self) -> Self:
        if (self.prompt is None) == (self.request is None) or (self.request and "model" in self.model_fields_set):
            raise ValueError("must have either `prompt` (and `model`) or `request`")
        return self


class TestSpec(Model):
    """Requests, and what the resources must decide for them."""

    cases: list[Case] = Field(min_length=1, description="One for each request.")


class RoutingTest(Resource):
    spec: TestSpec


@dataclass(frozen=True)
class Located:
    suite: str
    place: str  # file and line
    case: Case


@dataclass(frozen=True)
class CaseResult:
    located: Located
    failures: tuple[str, ...]
    ruling: Ruling | None = None


def read_cases(documents: Iterable[Document]) -> tuple[list[Located], list[Diagnostic]]:
    suites, problems = validate_all(documents, TEST_KIND, RoutingTest)
    cases = [
        Located(suite.metadata.name, f"{document.file}:{document.line(('spec', 'cases', index))}", case)
        for document, suite in suites
        for index, case in enumerate(suite.spec.cases)
    ]
    return cases, problems


def run_case(router: OfflineRouter, located: Located) -> CaseResult:
    case = located.case
    chat = {"model": case.model, "messages": [{"role": "user", "content": case.prompt}]}
    try:
        findings = None if case.findings is None else msgspec.convert(case.findings, Findings)
        given = Given(findings, case.input_tokens, facts_from(case.facts, "facts"))
        body = msgspec.json.encode(chat if case.request is None else case.request)
        ruling = router.decide(post(case.path, flatten(case.headers), body, case.method), given)
    except (InputError, msgspec.ValidationError, TypeError, RecursionError) as error:
        return CaseResult(located, (f"the case cannot be run: {error}",))
    except Refusal as refusal:
        return CaseResult(located, (f"refused with {refusal.problem.status}: {refusal.message}",))
    return CaseResult(located, (*unknown_tiers(ruling), *_differences(case.expect, ruling)), ruling)


def _differences(expect: Expectation, ruling: Ruling) -> Iterator[str]:
    decision = ruling.decision
    policy = decision.policy if "/" in (expect.policy or "") else decision.policy and decision.policy.partition("/")[2]
    actual = {"outcome": decision.outcome, "tier": decision.selected_tier, "data_class": decision.data_class}
    pairs = [
        (Expectation.model_fields[field].alias, getattr(expect, field), value)
        for field, value in (actual | {"policy": policy}).items()
        if field in expect.model_fields_set
    ]
    reasons = {candidate.tier: candidate.eliminated_by for candidate in decision.candidates}
    pairs += [(f"{tier} eliminated by", reason, reasons.get(tier)) for tier, reason in expect.eliminated.items()]
    for label, wanted, got in pairs:
        if wanted != got:
            yield f"{label}: expected {wanted or 'none'}, got {got or 'none'}"


def unreached(snapshot: Snapshot, results: Sequence[CaseResult]) -> dict[str, list[str]]:
    """The policies that governed no case, the tiers that none selected, and the reasons that none met."""
    rulings = [result.ruling for result in results if result.ruling]
    met = {exclusion.rule for ruling in rulings for exclusion in ruling.walk.exclusions}
    return {
        "policies": sorted(snapshot.policy_by_key.keys() - {ruling.decision.policy for ruling in rulings}),
        "tiers": sorted(snapshot.tiers.keys() - {ruling.decision.selected_tier for ruling in rulings}),
        "reasons": [reason.value for reason in Reason if reason not in met],
    }
