"""`RoutingClaim`: what users want proved, besides the built-in claims."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from pydantic import Field

from decision.compiler.diagnostics import Diagnostic
from decision.compiler.documents import Document
from decision.compiler.schema import validate_all
from decision.globs import admits_place, has_literal_star
from decision.hints import suggestion
from decision.resources import CLAIM_KIND, Resource
from decision.resources.fields import Glob, Item, Model, Name, section
from decision.snapshot import Snapshot, Tier
from decision.vocabulary import Jurisdiction, OperatorControl


class Traffic(Model):
    tenants: list[Item] = Field(default=[], description="Globs. Empty means all.")
    agents: list[Item] = Field(default=[], description="Globs. Empty means all.")
    data_classes: list[Name] = Field(default=[], description="Data of any of these classes. Empty means any request.")


class Destinations(Model):
    """A tier is among them when it matches any one entry."""

    tiers: list[Name] = Field(default=[], description="Tier names.")
    providers: list[Item] = Field(default=[], description="Values of `spec.provider`.")
    jurisdictions: list[Jurisdiction] = Field(default=[], description="Values of `sovereignty.jurisdiction`.")
    data_residencies: list[Glob] = Field(default=[], description="Globs of `sovereignty.dataResidency`, in any case.")
    operator_controls: list[OperatorControl] = Field(default=[], description="Values of `sovereignty.operatorControl`.")

    def __contains__(self, tier: Tier) -> bool:
        return (
            tier.name in self.tiers
            or tier.provider in self.providers
            or tier.jurisdiction in self.jurisdictions
            or tier.operator_control in self.operator_controls
            or admits_place(self.data_residencies, tier.data_residency)
        )


class ClaimSpec(Model):
    """Some traffic never reaches some tiers, or reaches only some."""

    description: str = Field(default="", description="The claim in words, for the report.")
    traffic: Traffic = section()
    never_reaches: Destinations | None = None
    only_reaches: Destinations | None = None
    except_masked: bool = Field(
        default=False, description="Masked data does not refute it. The proof says where it goes."
    )

    def forbids(self, tier: Tier | None) -> bool:
        """A model that no tier declares (None) is not any tier, but could be at any provider, anywhere."""
        never, only = self.never_reaches, self.only_reaches
        # A tier may keep data in any place that it names, and anywhere if it names none.
        places = (tier.data_residency if tier else "").split(",")
        if (
            never
            and never.data_residencies
            and any(not each.strip() or admits_place(never.data_residencies, each) for each in places)
        ):
            return True
        if tier is None:
            return bool(only or (never and (never.providers or never.jurisdictions or never.operator_controls)))
        return bool((never and tier in never) or (only and tier not in only))


class RoutingClaim(Resource):
    spec: ClaimSpec


def read_claims(documents: Iterable[Document], snapshot: Snapshot) -> tuple[list[RoutingClaim], list[Diagnostic]]:
    valid, problems = validate_all(documents, CLAIM_KIND, RoutingClaim)
    for document, claim in valid:
        problems += _vacuous(document, claim.spec, snapshot)
    return [claim for _, claim in valid], problems


def _vacuous(document: Document, spec: ClaimSpec, snapshot: Snapshot) -> Iterator[Diagnostic]:
    """Finds mistakes, such as a misspelt name, that would make a claim trivially true."""
    sides = {"neverReaches": spec.never_reaches, "onlyReaches": spec.only_reaches}
    if all(side in (None, Destinations()) for side in sides.values()):
        yield document.error("spec", "claims nothing", "add neverReaches or onlyReaches, with at least one entry")
    for name in sorted(set(spec.traffic.data_classes) - snapshot.data_classes.keys()):
        hint = suggestion(name, snapshot.data_classes)
        yield document.error("spec.traffic.dataClasses", f"there is no DataClass {name!r}", hint)
    for field, patterns in (("tenants", spec.traffic.tenants), ("agents", spec.traffic.agents)):
        for glob in filter(has_literal_star, patterns):
            message = f"{glob!r} has a star that matches only a literal star"
            yield document.error(f"spec.traffic.{field}", message, "the globs are *, prefix* and *suffix")
    providers = {tier.provider for tier in snapshot.tiers.values()}
    for field, side in sides.items():
        for name in sorted(set(side.tiers if side else ()) - snapshot.tiers.keys()):
            hint = suggestion(name, snapshot.tiers)
            yield document.error(f"spec.{field}.tiers", f"there is no ModelTier {name!r}", hint)
        # A provider that is not in use yet may be ruled out in advance, unless its name resembles one that is.
        for name in sorted(set(side.providers if side else ()) - providers):
            if get_close_matches(name.casefold(), map(str.casefold, providers), cutoff=0.7):
                hint = suggestion(name, providers - {""})
                yield document.error(f"spec.{field}.providers", f"no tier has {name!r}", hint)
