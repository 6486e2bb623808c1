"""The rules that span fields or resources, and whose breach stops the compilation."""

from collections.abc import Collection, Iterable, Iterator
from urllib.parse import urlsplit

import re2

from decision.artifact import Artifact
from decision.compiler.catalogue import Catalogue, Entry
from decision.compiler.diagnostics import Diagnostic, Missing
from decision.compiler.documents import Document, FieldPath
from decision.compiler.lowering import classifier_type, cloud_act_exposed, parameter_rules, upstream_of
from decision.hints import suggestion
from decision.ignores import whole
from decision.resources.data_classes import DataClassSpec
from decision.resources.policies import PolicySpec
from decision.resources.profiles import ProfileSpec
from decision.resources.tiers import TierSpec
from decision.vocabulary import OUTPUT_LIMITS, Api, Entity

_BACKSPACE_HINT = "in double quotes YAML reads \\b as a backspace; use single quotes"


def errors(catalogue: Catalogue) -> Iterator[Diagnostic]:
    if not catalogue.policies and not catalogue.has_invalid("RoutingPolicy"):
        yield Missing("error", "there is no RoutingPolicy", "add one; `routedctl init` writes a starter set")
    for tier in catalogue.tiers.values():
        yield from _tier(catalogue, tier)
        yield from _parameters(tier)
    for data_class in catalogue.data_classes.values():
        yield from _patterns(data_class)
        yield from _maskable(data_class)
    for policy in catalogue.policies.values():
        yield from _policy_references(catalogue, policy)
        yield from _policy_values(policy)
    for profile in catalogue.profiles.values():
        yield from _profile(profile)
    yield from _header_values(catalogue)
    yield from _shared_models(catalogue)


def _unknown(
    catalogue: Catalogue, document: Document, field: str, kind: str, names: Iterable[str | None], known: Collection[str]
) -> Iterator[Diagnostic]:
    for index, name in enumerate(names):
        if name is None or name in known or (kind, name) in catalogue.invalid:
            continue
        hint = suggestion(name, known)
        if kind == "ModelTier" and name in catalogue.tiers:
            hint = f"it is in namespace {catalogue.tiers[name].namespace!r}, and a policy sees only its own namespace"
        path: FieldPath = tuple(field.split("."))
        if isinstance(names, list):
            path = (*path, index)
        yield document.at(path, "error", f"there is no {kind} {name!r}", hint, Missing)


def _tier(catalogue: Catalogue, tier: Entry[TierSpec]) -> Iterator[Diagnostic]:
    field, allowed = "spec.sovereignty.allowedDataClasses", tier.spec.sovereignty.allowed_data_classes
    yield from _unknown(catalogue, tier.document, field, "DataClass", allowed, catalogue.data_classes)
    currency = tier.spec.cost.currency
    rates = catalogue.profile.spec.cost_model.fx_to_eur if catalogue.profile else {}
    if currency != "EUR" and currency not in rates and not catalogue.has_invalid("RouterProfile"):
        hint = f"set spec.costModel.fxToEUR.{currency} in the RouterProfile"
        yield tier.document.error("spec.cost.currency", f"{currency!r} has no rate", hint, Missing)


def _parameters(tier: Entry[TierSpec]) -> Iterator[Diagnostic]:
    for api, given in tier.spec.parameters.by_api.items():
        for new in (each for each in given.rename.values() if api not in tuple(OUTPUT_LIMITS.get(each, Api))):
            known = " or ".join(limit for limit, apis in OUTPUT_LIMITS.items() if api in apis)
            message = f"this API has no {new!r}, so the limit would be lost"
            hint = f"use {known}" if known else "remove it"
            yield tier.document.error(f"spec.parameters.byApi.{api}.rename", message, hint)
    twice = {
        name
        for rules in parameter_rules(tier.spec).values()
        for name in (*rules.rename, *rules.rename.values())
        if name in rules.drop or (name in rules.rename and name in rules.rename.values())
    }
    for name in sorted(twice):
        hint = "a name is dropped, or renamed, or a new name; what differs between APIs belongs in byApi"
        yield tier.document.error("spec.parameters", f"{name!r} is in two rules that contradict each other", hint)


def _patterns(data_class: Entry[DataClassSpec]) -> Iterator[Diagnostic]:
    options = re2.Options()
    options.log_errors = False
    detection = data_class.spec.detection
    lists: dict[tuple[str, ...], list[str]] = {
        ("patterns",): detection.patterns,
        ("ignore", "patterns"): detection.ignore.patterns,
    }
    for field, index, pattern in ((field, *each) for field, patterns in lists.items() for each in enumerate(patterns)):
        path: FieldPath = ("spec", "detection", *field, index)
        if "\b" in pattern:
            yield data_class.document.at(path, "error", f"{pattern!r} holds a backspace character", _BACKSPACE_HINT)
            continue
        try:
            if re2.compile(pattern, options).search(""):
                hint = "make at least one character required"
                yield data_class.document.at(path, "error", f"{pattern!r} matches the empty text", hint)
            if "ignore" in field:
                re2.compile(whole(pattern), options)
        except re2.error as error:
            message = f"{pattern!r} is not an RE2 pattern: {error.args[0].decode(errors='replace')}"
            yield data_class.document.at(path, "error", message, "RE2 has no look-around and no back-references")


def _maskable(data_class: Entry[DataClassSpec]) -> Iterator[Diagnostic]:
    detection = data_class.spec.detection
    detected = [*(entity.value for entity in detection.pii_entities), *detection.patterns]
    for index, item in enumerate(detection.maskable):
        if item in detected:
            continue
        if (entity := item.strip().upper()) in tuple(Entity) and entity not in detected:
            hint = f"add {entity} to piiEntities, or make it maskable in the class that detects it"
        elif "\b" in item:
            hint = _BACKSPACE_HINT
        elif "," in item and all(each.strip() in tuple(Entity) for each in entity.split(",")):
            hint = "write each entity as its own list item"
        else:
            hint = suggestion(item, detected) if detected else "list it in piiEntities or patterns too"
        message = f"{item!r} is not among this class's piiEntities and patterns"
        yield data_class.document.at(("spec", "detection", "maskable", index), "error", message, hint)


def _policy_references(catalogue: Catalogue, policy: Entry[PolicySpec]) -> Iterator[Diagnostic]:
    spec, tiers = policy.spec, catalogue.visible_tiers(policy)
    references: list[tuple[str, str, Iterable[str | None], Collection[str]]] = [
        ("candidates.include", "ModelTier", spec.candidates.include, tiers),
        ("candidates.exclude", "ModelTier", spec.candidates.exclude, tiers),
        ("fallbackDecision.tier", "ModelTier", (spec.fallback_decision.tier,), tiers),
        (
            "hardConstraints.minimumDataClass",
            "DataClass",
            (spec.hard_constraints.minimum_data_class,),
            catalogue.data_classes,
        ),
        ("learnedRouter.profile", "RouterProfile", (spec.learned_router.profile,), catalogue.profiles),
    ]
    for field, kind, names, known in references:
        yield from _unknown(catalogue, policy.document, f"spec.{field}", kind, names, known)
    if not catalogue.candidates(policy) and not catalogue.has_invalid("ModelTier"):
        hint = f"a policy sees the ModelTiers of namespace {policy.namespace!r}; tierSelector reads their spec.labels"
        yield policy.document.error("spec.candidates", "no tier is a candidate", hint, Missing)


def _policy_values(policy: Entry[PolicySpec]) -> Iterator[Diagnostic]:
    spec, document = policy.spec, policy.document
    weights = spec.objective.weights
    if weights and not weights.cost + weights.quality + weights.latency:
        yield document.error("spec.objective.weights", "all weights are 0", "make one positive, or remove them")
    if spec.hard_constraints.minimum_data_class and not spec.hard_constraints.respect_data_class:
        message = "would not be enforced, because respectDataClass is false"
        yield document.error("spec.hardConstraints.minimumDataClass", message, "remove one of the two")
    for path in spec.match.paths:
        if not path.startswith(("/", "*")):
            yield document.error("spec.match.paths", f"{path!r} matches no path", "start it with / or *")


def _profile(profile: Entry[ProfileSpec]) -> Iterator[Diagnostic]:
    classifier, document = profile.spec.classifier, profile.document
    kind = classifier_type(classifier)
    if kind in ("onnx", "http") and not classifier.uri:
        yield document.error("spec.classifier.uri", f"is required for type {kind}", "add `uri`")
    elif kind == "http":
        yield from _service_address(document, classifier.uri or "")
    elif kind == "onnx":
        yield from _artifact(document, "spec.classifier.uri", classifier.uri)
        yield from _artifact(document, "spec.classifier.tokenizerUri", classifier.tokenizer_uri)
        if not classifier.tokenizer_uri:
            hint = "add the address of the model's tokenizer.json"
            yield document.error("spec.classifier.tokenizerUri", "is required for type onnx", hint)
    for output, labels in classifier.labels:
        if len(set(labels)) < len(labels):
            yield document.error(f"spec.classifier.labels.{output}", "lists a label twice", "name each column once")
    yield from _learned_router(profile)
    if profile.spec.cost_model.fx_to_eur.get("EUR", 1) != 1:
        yield document.error("spec.costModel.fxToEUR.EUR", "a euro is worth one euro", "remove it")


def _learned_router(profile: Entry[ProfileSpec]) -> Iterator[Diagnostic]:
    learned, document = profile.spec.learned_router, profile.document
    yield from _artifact(document, "spec.learnedRouter.uri", learned.uri)
    if learned.uri and learned.type != "onnx":
        yield document.error("spec.learnedRouter.type", f"{learned.type!r} is not a format that runs", "use `onnx`")
    if learned.calibration.get("slope", 1) <= 0:
        hint = "use the slope and intercept that `routedctl train router` prints"
        yield document.error("spec.learnedRouter.calibration", "the slope must be above 0", hint)


def _artifact(document: Document, field: str, uri: str | None) -> Iterator[Diagnostic]:
    try:
        if uri:
            Artifact.parse(uri)
    except ValueError as error:
        yield document.error(field, str(error), "correct the address; `sha256sum FILE` prints a file's digest")


def _service_address(document: Document, uri: str) -> Iterator[Diagnostic]:
    try:
        url = urlsplit(uri)
        usable = url.scheme in ("http", "https") and url.hostname and url.port != 0
    except ValueError:
        usable = False
    if not usable:
        hint = "write one such as http://127.0.0.1:8000/classify"
        yield document.error("spec.classifier.uri", "is not an http:// or https:// address", hint)
    elif url.username is not None:
        hint = "resources are stored with the records; put a bearer token in ROUTED_CLASSIFIER_TOKEN"
        yield document.error("spec.classifier.uri", "holds a user name or password", hint)


def _header_values(catalogue: Catalogue) -> Iterator[Diagnostic]:
    owners: dict[str, str] = {}
    for name, data_class in sorted(catalogue.data_classes.items()):
        for value in data_class.spec.detection.header_values:
            if (owner := owners.setdefault(value.lower(), name)) != name:
                message = f"{value!r} also declares DataClass {owner!r}"
                yield data_class.document.error("spec.detection.headerValues", message, "keep it in one class")


def _shared_models(catalogue: Catalogue) -> Iterator[Diagnostic]:
    """Refuses tiers that share a model and an upstream but differ in sovereignty: a gateway cannot tell them apart."""
    seen: dict[str, list[Entry[TierSpec]]] = {}
    for _, tier in sorted(catalogue.tiers.items()):
        siblings = seen.setdefault(tier.spec.gateway_model, [])
        if clash := next((other for other in siblings if _indistinct(tier.spec, other.spec)), None):
            message = f"{tier.spec.gateway_model!r} is also the model of {clash.name!r}, whose sovereignty differs"
            hint = "give each tier its own spec.upstream, or its own gatewayModel"
            yield tier.document.error("spec.gatewayModel", message, hint)
        siblings.append(tier)


def _indistinct(one: TierSpec, other: TierSpec) -> bool:
    a, b = upstream_of(one), upstream_of(other)
    own_addresses = a and b and a.account != b.account
    return not own_addresses and _sovereignty(one) != _sovereignty(other)


def _sovereignty(tier: TierSpec) -> tuple[object, ...]:
    facts = tier.sovereignty
    allowed = set(facts.allowed_data_classes)
    return facts.jurisdiction, facts.operator_control, facts.data_residency, cloud_act_exposed(facts), allowed
