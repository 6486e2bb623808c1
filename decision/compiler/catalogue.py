"""The valid resources of a set, by kind and name, each with the document that it came from."""

from collections.abc import Iterable
from typing import Any, Generic, TypeVar

from msgspec import Struct, field

from decision.compiler.diagnostics import Diagnostic
from decision.compiler.documents import Document
from decision.compiler.schema import validate
from decision.hints import suggestion
from decision.resources import CLAIM_KIND, KINDS, TEST_KIND
from decision.resources.data_classes import DataClassSpec
from decision.resources.policies import PolicySpec
from decision.resources.profiles import ProfileSpec
from decision.resources.tiers import TierSpec

Spec = TypeVar("Spec")


class Entry(Struct, Generic[Spec], frozen=True):
    name: str
    namespace: str
    spec: Spec
    document: Document


class Catalogue(Struct, frozen=True):
    tiers: dict[str, Entry[TierSpec]] = field(default_factory=dict)
    data_classes: dict[str, Entry[DataClassSpec]] = field(default_factory=dict)
    policies: dict[str, Entry[PolicySpec]] = field(default_factory=dict)  # by `namespace/name`
    profiles: dict[str, Entry[ProfileSpec]] = field(default_factory=dict)
    # Kind and name of each invalid resource. References to them are not reported as further errors.
    invalid: set[tuple[str, str]] = field(default_factory=set)

    @property
    def profile(self) -> Entry[ProfileSpec] | None:
        """The profile that serves."""
        return self.profiles.get("default") or self.profiles.get(min(self.profiles, default=""))

    def has_invalid(self, kind: str) -> bool:
        return any(kind == invalid_kind for invalid_kind, _ in self.invalid)

    def visible_tiers(self, policy: Entry[PolicySpec]) -> dict[str, TierSpec]:
        return {name: tier.spec for name, tier in self.tiers.items() if tier.namespace == policy.namespace}

    def candidates(self, policy: Entry[PolicySpec]) -> tuple[str, ...]:
        wanted, tiers = policy.spec.candidates, self.visible_tiers(policy)
        chosen = set(wanted.include) & tiers.keys()
        if wanted.tier_selector:
            labels = wanted.tier_selector.match_labels.items()
            chosen |= {name for name, tier in tiers.items() if labels <= tier.labels.items()}
        elif not wanted.include:
            chosen = set(tiers)
        return tuple(sorted(chosen - set(wanted.exclude)))


def collect(documents: Iterable[Document]) -> tuple[Catalogue, list[Diagnostic]]:
    catalogue = Catalogue()
    problems = [problem for document in documents for problem in _add(catalogue, document)]
    return catalogue, problems


def _add(catalogue: Catalogue, document: Document) -> list[Diagnostic]:
    if not isinstance(document.data, dict):
        hint = "a resource is a mapping with apiVersion, kind, metadata and spec"
        return [document.at((), "error", "this is not a resource", hint)]
    kind = str(document.data.get("kind"))
    if kind in (TEST_KIND, CLAIM_KIND):
        return []
    if kind not in KINDS:
        known = (*KINDS, TEST_KIND, CLAIM_KIND)
        message = f"{kind!r} is not a kind of routed.io" if document.data.get("kind") else "is required"
        return [document.error("kind", message, suggestion(kind, known))]
    resource: Any
    resource, problems = validate(document, KINDS[kind])
    if resource is None:
        catalogue.invalid.add((kind, document.label.rpartition("/")[2]))
        return problems
    entry: Entry[Any] = Entry(resource.metadata.name, resource.metadata.namespace, resource.spec, document)
    shelves: dict[str, dict[str, Any]] = {
        "ModelTier": catalogue.tiers,
        "DataClass": catalogue.data_classes,
        "RoutingPolicy": catalogue.policies,
        "RouterProfile": catalogue.profiles,
    }
    key = f"{entry.namespace}/{entry.name}" if kind == "RoutingPolicy" else entry.name
    first = shelves[kind].setdefault(key, entry).document
    if first is document:
        return []
    where = f"{first.file}:{first.line()}" if first.file else first.label
    hint = "rename or remove one; only policies may share a name across namespaces"
    return [document.error("metadata.name", f"{entry.name!r} is already defined at {where}", hint)]
