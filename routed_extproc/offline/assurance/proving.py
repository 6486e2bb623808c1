"""Runs a proof, confirms each breach with a real request, and reports the result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import jinja2
from msgspec.structs import replace

from decision.engine.constraints import demands
from decision.proofs import oracle
from decision.proofs.claims import Finding, Proof, Status
from decision.proofs.declared import RoutingClaim
from decision.proofs.reach import UNDECLARED
from decision.snapshot import Scope, Snapshot
from routed_extproc.offline.assurance.counterexamples import Counterexample, counterexample
from routed_extproc.offline.assurance.paths import endpoints
from routed_extproc.offline.router import OfflineRouter

_ASSUMPTIONS = (
    "Detection is not proved: data that is readable, undeclared and missed by the detectors counts as unclassified.",
    "A class without piiEntities, patterns or a sensitivity label applies only where it is declared or reported.",
    "Each ModelTier tells the truth about its provider, and the gateway honours the router's choice.",
    "Tenant and agent are what the gateway says they are.",
    "The path, the query and headers are scanned. Credentials and standard HTTP headers carry no protected data.",
    "An upstream is steered only by the fields that the router knows, and a tier's own keeps all in its place.",
    "On an API that the router does not know, tools are those in a top-level tools, toolConfig or functions.",
    "No claim covers requests without a body, or which tenant may use what a provider holds.",
)


@dataclass(frozen=True)
class ClaimResult:
    name: str
    claim: str
    status: Status
    detail: str | None = None
    counterexample: Counterexample | None = None


@dataclass(frozen=True)
class ProofReport:
    snapshot: Snapshot
    results: list[ClaimResult]
    # By class, and None for unclassified data.
    reachable: dict[str | None, set[str]]
    # Where it gets only masked. These are not in `reachable`.
    masked: dict[str | None, set[str]]
    decisions: int
    # As `reachable`, without observed traffic. None unless that was allowed to be left out.
    enforced: dict[str | None, set[str]] | None = None

    @property
    def proved(self) -> bool:
        """But for what is `left_out`."""
        return all(result.status in ("proved", "observed") for result in self.results)

    @property
    def left_out(self) -> list[str]:
        """The observed traffic, in words."""
        if self.enforced is None:
            return []
        return [
            f"{policy.key} only observes: {_in_words(policy.scope)}"
            for policy in self.snapshot.policies
            if policy.observes
        ]

    @property
    def destinations(self) -> list[str]:
        return [*self.snapshot.tiers, UNDECLARED]

    @property
    def assumptions(self) -> list[str]:
        ignoring = (
            f"A match is not {name} data if the class ignores it: {each.ignore.in_words()}."
            for name, each in self.snapshot.data_classes.items()
            if each.ignore
        )
        masking = (
            f"Masked {name} data has placeholders for the matches of {', '.join(each.maskable)}. "
            "What detection missed and the text around them go as they are, and may still be personal data in law."
            for name, each in self.snapshot.data_classes.items()
            if self.masked[name]
        )
        return [*_ASSUMPTIONS, *ignoring, *masking]

    def cell(self, data_class: str | None, destination: str) -> str:
        """`never`, `masked`, `reachable`, or `leak` where it must not be reachable: `observed` if that is left out."""
        if destination not in self.reachable[data_class]:
            return "masked" if destination in self.masked[data_class] else "never"
        snapshot, tier = self.snapshot, self.snapshot.tiers.get(destination)
        if not (data_class and oracle.objection(snapshot, snapshot.data_classes[data_class], tier)):
            return "reachable"
        return "observed" if self.enforced and destination not in self.enforced[data_class] else "leak"

    def as_json(self) -> dict[str, object]:
        claims = [
            {"name": each.name, "claim": each.claim, "status": each.status, "detail": each.detail}
            | {"counterexample": each.counterexample.as_json() if each.counterexample else None}
            for each in self.results
        ]
        return {
            "snapshotHash": self.snapshot.hash,
            "proved": self.proved,
            "leftOut": self.left_out,
            "claims": claims,
            "reachable": {name or "_unclassified": sorted(tiers) for name, tiers in self.reachable.items()},
            "reachableMasked": {name: sorted(tiers) for name, tiers in self.masked.items() if tiers},
            "assumptions": self.assumptions,
            "decisions": self.decisions,
        }


def prove(
    snapshot: Snapshot,
    claims: Sequence[RoutingClaim] = (),
    progress: Callable[[Iterable[Finding]], Iterable[Finding]] = iter,
    allow_observed: bool = False,
) -> ProofReport:
    """Raises `UndecidableError` for resources that are too large."""
    proof = Proof(snapshot, claims, endpoints([snapshot]), allow_observed)
    with OfflineRouter(_without_models(snapshot)) as router:
        results = [_confirmed(router, proof, finding) for finding in progress(proof.findings())]
    enforced = proof.matrix(with_observed=False).unmasked if allow_observed else None
    matrix = proof.matrix()
    return ProofReport(snapshot, results, matrix.unmasked, matrix.masked, proof.prober.probes, enforced)


def _in_words(scope: Scope) -> str:
    sides = {"tenants": scope.tenants, "agents": scope.agents, "paths": scope.paths}
    return (
        "; ".join(f"{name} {', '.join(globs)}" for name, globs in sides.items() if globs)
        or "every caller that comes under it"
    )


def _without_models(snapshot: Snapshot) -> Snapshot:
    """A counterexample brings its own findings, so no model needs to be loaded."""
    classifier = replace(snapshot.profile.classifier, type="stub")
    profile = replace(snapshot.profile, classifier=classifier, learned_router=None)
    return Snapshot(replace(snapshot.content, profile=profile))


def _confirmed(router: OfflineRouter, proof: Proof, finding: Finding) -> ClaimResult:
    name, claim, status, breach = finding
    if breach is None or breach.probe is None:
        return ClaimResult(name, claim, status, breach.text if breach else None)
    if example := counterexample(router, proof.prober, breach.probe):
        return ClaimResult(name, claim, status, breach.text, example)
    return ClaimResult(name, claim, "undecided", f"no real request was found to confirm that {breach.text}")


def render_html(report: ProofReport, policy_paths: Sequence[Path]) -> str:
    """One self-contained page for an auditor. It holds no date, so the same resources always give the same file."""
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True, undefined=jinja2.StrictUndefined)
    return environment.get_template("report.html").render(
        report=report,
        paths=policy_paths,
        undeclared=UNDECLARED,
        demands=demands,
        version=version("routed-extproc"),
    )
