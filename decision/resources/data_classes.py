"""The spec of a `DataClass`."""

import re
from typing import Annotated

from pydantic import AfterValidator, Field

from decision.findings import DEFAULT_MIN_CONFIDENCE
from decision.resources.fields import Count, Fraction, Glob, Integer, Item, Model, section
from decision.vocabulary import Capability, Entity, Jurisdiction, OperatorControl

_LABEL = r"[^\W_](?:[\w-]*[^\W_])?"
_DOMAIN = re.compile(rf"(?:\*\.)?(?:{_LABEL}\.)+{_LABEL}")


def _value(text: str) -> str:
    if not any(map(str.isalnum, text)):
        raise ValueError("must hold a letter or a digit")
    if text.strip().startswith(("@", "*@")):
        raise ValueError("must be a whole value; a domain belongs in emailDomains")
    if text.count("@") > 1 or ("@" in text and re.search(r"\S\s*<", text)):
        raise ValueError("must be one value; write each name and each address as its own list item")
    return " ".join(text.split())


def _domain(text: str) -> str:
    if not _DOMAIN.fullmatch(domain := text.strip().removeprefix("@")):
        raise ValueError("must be one domain, such as acme.com, or '*.acme.com' for its subdomains")
    return domain


class IgnoreSpec(Model):
    values: list[Annotated[str, AfterValidator(_value)]] = Field(
        default=[],
        description="Whole values, in any letter case. Names and numbers may be spaced and punctuated in any way.",
    )
    email_domains: list[Annotated[str, AfterValidator(_domain)]] = Field(
        default=[], description="Addresses at exactly these domains. `*.acme.com` stands for the subdomains."
    )
    patterns: list[str] = Field(default=[], description="RE2 patterns. One must match the whole of a match.")
    authorship: bool = Field(
        default=False,
        description="Names and addresses in git's headers and trailers, package manifests and copyright lines.",
    )


class Detection(Model):
    header_values: list[Item] = Field(
        default=[],
        description="`X-Routed-Data-Class` values that declare this class, besides its name. Any letter case.",
    )
    pii_entities: list[Entity] = Field(default=[], description="Entities whose detection applies this class.")
    patterns: list[str] = Field(default=[], description="RE2 patterns whose match applies this class.")
    min_confidence: Fraction = Field(
        default=DEFAULT_MIN_CONFIDENCE, description="Less confident detections do not apply this class."
    )
    ignore: IgnoreSpec = section()
    maskable: list[str] = Field(
        default=[],
        description="Those of `piiEntities` and `patterns`, written as there, whose matches a policy with `masking` "
        "may replace with placeholders.",
    )


class ClassConstraints(Model):
    require_jurisdiction: list[Jurisdiction] = Field(default=[], description="The tier must be in one of these.")
    require_data_residency: list[Glob] = Field(
        default=[],
        description="The tier's `dataResidency` must match one of these globs, in any letter case.",
    )
    forbid_cloud_act_exposed: bool = Field(
        default=False, description="The tier must not be exposed to the US CLOUD Act."
    )
    require_operator_control: list[OperatorControl] = Field(
        default=[], description="The tier's operator must be one of these."
    )
    forbid_capabilities: list[Capability] = Field(default=[], description="The tier must offer none of these.")
    max_retention_days: Count | None = Field(default=None, description="Not enforced. `validate` warns when it is set.")


class DataClassSpec(Model):
    """A kind of data: how it is recognised, and where it may go."""

    rank: Integer = Field(description="The highest rank is reported. Every class that applies is enforced.")
    description: str = Field(default="", description="For information.")
    detection: Detection = section()
    constraints: ClassConstraints = section()
