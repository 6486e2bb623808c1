"""What compiles, yet probably does not do what its author meant."""

from collections.abc import Iterator, Mapping

from decision import globs
from decision.compiler.catalogue import Catalogue
from decision.compiler.diagnostics import Diagnostic
from decision.compiler.documents import Document
from decision.compiler.slips import slips
from decision.engine.constraints import class_exclusion
from decision.hints import nearest, suggestion
from decision.ignores import AUTHORSHIP_ENTITIES
from decision.snapshot import DataClass, Policy, Scope, Snapshot, Tier
from decision.vocabulary import TASKS, Capability, Effort, Entity

_OFTEN_MISSED = frozenset({Entity.PERSON, Entity.ADDRESS, Entity.HEALTH})


def warnings(catalogue: Catalogue, snapshot: Snapshot, detectable: Mapping[Entity, float]) -> Iterator[Diagnostic]:
    yield from slips(catalogue)
    yield from _tiers(catalogue, snapshot)
    yield from _data_classes(catalogue, snapshot, detectable)
    for index, policy in enumerate(snapshot.policies):
        document = catalogue.policies[policy.key].document
        yield from _precedence(document, policy, snapshot.policies[:index])
        yield from _policy(document, policy, snapshot)
        yield from _idle_policy_fields(catalogue, policy, snapshot)
    yield from _idle_profile_fields(catalogue, snapshot)


def _tiers(catalogue: Catalogue, snapshot: Snapshot) -> Iterator[Diagnostic]:
    tasks = {*TASKS, *snapshot.profile.classifier.task_labels}
    for tier in snapshot.tiers.values():
        document = catalogue.tiers[tier.name].document
        for name in sorted(tier.allowed_data_classes):
            if exclusion := class_exclusion(tier, snapshot.data_classes[name]):
                message = f"lists {name!r}, but will never receive it: {exclusion}"
                yield document.warning("spec.sovereignty.allowedDataClasses", message, "remove it from the list")
        for task in sorted(tier.quality_by_task.keys() - tasks):
            yield document.warning("spec.quality.byTask", f"no classifier reports {task!r}", suggestion(task, tasks))
        if Capability.REASONING not in tier.capabilities and set(tier.efforts or ()) - {Effort.NONE}:
            message = "lists efforts, but the tier lacks the capability `reasoning`, so no request to reason comes here"
            hint = "if the model reasons, add it to spec.capabilities; if not, write `efforts: []`"
            yield document.warning("spec.efforts", message, hint)
        for glob in tier.answers_to:
            if fault := _answers_in_vain(snapshot, tier, glob):
                yield document.warning("spec.answersTo", f"{glob!r} {fault[0]}", fault[1])


def _answers_in_vain(snapshot: Snapshot, tier: Tier, glob: str) -> tuple[str, str] | None:
    """What keeps requests for these names from the tier, and a hint."""
    policies = [policy for policy in snapshot.policies if policy.namespace == tier.namespace]
    if policies and not any(policy.enforce_named_models for policy in policies):
        return "has no effect under namedModels: passThrough, which rewrites nothing", "use enforce or reroute"
    if policies and all(globs.any_matches(policy.scope.model_aliases, glob) for policy in policies):
        return f"is an alias of {policies[0].key}, and an alias comes first", "take it out of one of the two"
    if Capability.EMBEDDINGS not in tier.capabilities:
        return None
    for other in snapshot.tiers.values():
        rivals = Capability.EMBEDDINGS in other.capabilities and other.embedding_space != tier.embedding_space
        if (
            rivals
            and other.namespace == tier.namespace
            and globs.overlap((glob,), other.answers_to or (other.gateway_model,))
        ):
            message = f"also names {other.name!r}, which has another embedding space and so cannot share its requests"
            return message, "narrow the glob, or give both one embeddingSpace if their vectors are the same"
    return None


def _data_classes(catalogue: Catalogue, snapshot: Snapshot, detectable: Mapping[Entity, float]) -> Iterator[Diagnostic]:
    ranks: dict[int, str] = {}
    stub = snapshot.profile.classifier.type == "stub"
    for name, data_class in snapshot.data_classes.items():
        document = catalogue.data_classes[name].document
        if (first := ranks.setdefault(data_class.rank, name)) != name:
            message = f"ties with {first!r}, which is reported when both apply"
            yield document.warning("spec.rank", message, "give each class its own rank")
        if all(class_exclusion(tier, data_class) for tier in snapshot.tiers.values()):
            hint = "list it in allowedDataClasses of a tier that meets its constraints"
            yield document.warning("spec", "no tier can serve this class, so its requests are blocked", hint)
        if data_class.max_retention_days is not None:
            message = "is not enforced: the router cannot know how long a provider keeps data"
            hint = "remove it, and list the class in allowedDataClasses only of tiers whose retention you accept"
            yield document.warning("spec.constraints.maxRetentionDays", message, hint)
        for entity in sorted(data_class.pii_entities):
            if stub or detectable.get(entity, 0) < data_class.min_confidence:
                message = f"{entity} is never reported with a confidence of {data_class.min_confidence:g}"
                hint = f"lower minConfidence to {detectable.get(entity, 0):g}"
                hint = "the stub classifier detects nothing" if stub else hint
                yield document.warning("spec.detection.piiEntities", message, hint)
        yield from _idle_ignores(document, data_class)
        for entity in sorted(_OFTEN_MISSED.intersection(data_class.maskable)):
            message = f"{entity} is often missed or found only in part, and what is missed goes unmasked"
            hint = "take it out, so that one match keeps the whole request from the tiers that may not have it"
            yield document.warning("spec.detection.maskable", message, hint)
        yield from _unknown_places(document, data_class, snapshot)


def _unknown_places(document: Document, data_class: DataClass, snapshot: Snapshot) -> Iterator[Diagnostic]:
    places = {each.strip() for tier in snapshot.tiers.values() for each in tier.data_residency.split(",")} - {""}
    for glob in data_class.require_data_residency:
        if not any(globs.admits_place((glob,), place) for place in places):
            hint = suggestion(glob, sorted(places)) if places else "set spec.sovereignty.dataResidency on the tiers"
            yield document.warning(
                "spec.constraints.requireDataResidency", f"{glob!r} matches no tier's dataResidency", hint
            )


def _idle_ignores(document: Document, data_class: DataClass) -> Iterator[Diagnostic]:
    ignore, entities = data_class.ignore, data_class.pii_entities
    if ignore is None:
        return
    hint = "an ignore holds only for its own class; move it to the class that detects this"
    if not (entities or data_class.patterns):
        yield document.warning("spec.detection.ignore", "has no effect: the class detects nothing", hint)
        return
    if ignore.email_domains and Entity.EMAIL not in entities:
        yield document.warning("spec.detection.ignore.emailDomains", "has no effect without the entity EMAIL", hint)
    if ignore.authorship and entities.isdisjoint(AUTHORSHIP_ENTITIES):
        message = "has no effect without the entity PERSON, EMAIL or ADDRESS"
        yield document.warning("spec.detection.ignore.authorship", message, hint)


def _callers(scope: Scope) -> tuple[tuple[str, ...], ...]:
    return scope.tenants, scope.agents, scope.paths


def _precedence(document: Document, policy: Policy, earlier: tuple[Policy, ...]) -> Iterator[Diagnostic]:
    for other in earlier:
        pairs = list(zip(_callers(other.scope), _callers(policy.scope), strict=True))
        can_displace = policy.overridable and (other.observes or not policy.observes)
        if not can_displace and all(globs.covers(*pair) for pair in pairs):
            message = f"never applies: {other.key} comes first and matches all of its requests"
            yield document.warning("spec.match", message, "raise its priority; modelAliases do not choose the policy")
            return
        displaces = can_displace and all(globs.overlap(*pair) for pair in pairs)
        if displaces and (looser := _looser(policy, other)):
            message = f"callers can choose it over {other.key}, and it is looser in {', '.join(looser)}"
            yield document.warning("spec.overridable", message, "narrow its match, or make it as strict")


def _looser(policy: Policy, other: Policy) -> list[str]:
    def above(mine: float | None, theirs: float | None) -> bool:
        return theirs is not None and (mine is None or mine > theirs)

    reach, other_reach = ({*each.candidates, each.fallback_tier} - {None} for each in (policy, other))
    comparisons = {
        "respectDataClass": other.respect_data_class and not policy.respect_data_class,
        "minimumDataClass": other.minimum_data_class not in (None, policy.minimum_data_class),
        "namedModels": other.enforce_named_models and not policy.enforce_named_models,
        "masking": policy.masking and other.respect_data_class and not other.masking,
        "uninspected": other.restrict_uninspected and not policy.restrict_uninspected,
        "denyIfRiskScoreAbove": above(policy.deny_risk_above, other.deny_risk_above),
        "maxCostPerRequestEUR": above(policy.max_cost, other.max_cost),
        "requireCapabilities": not other.require_capabilities <= policy.require_capabilities,
        "candidates": not reach <= other_reach or (other.narrows_candidates and not policy.narrows_candidates),
    }
    return [field for field, is_looser in comparisons.items() if is_looser]


def _policy(document: Document, policy: Policy, snapshot: Snapshot) -> Iterator[Diagnostic]:
    if policy.observes:
        message = "is `observe`: data classes, risk limits and the budget are recorded, and protect nothing"
        yield document.warning("spec.mode", message, "see `routedctl decisions list --would block`, then set `enforce`")
    if policy.fallback_tier and policy.respect_data_class:
        for data_class in snapshot.inferable_classes:
            if class_exclusion(snapshot.tiers[policy.fallback_tier], data_class):
                message = f"cannot serve {data_class.name!r}, so requests are refused whenever detection fails"
                yield document.warning("spec.fallbackDecision.tier", message, "choose a tier that can")
    unset = [name for name in policy.candidates if not snapshot.tiers[name].p50_ms]
    if policy.weights.latency and unset and (len(unset) < len(policy.candidates) or policy.weights.latency > 0.1):
        message = f"weighs latency, which is unset and so counts as 0 ms for {', '.join(unset)}"
        yield document.warning("spec.objective", message, "set spec.latency.p50Ms on every candidate")
    fields = ("tenants", "agents", "paths", "modelAliases")
    for field, patterns in zip(fields, (*_callers(policy.scope), policy.scope.model_aliases), strict=True):
        for glob in filter(globs.has_literal_star, patterns):
            message = f"{glob!r} has a star that matches only a literal star"
            yield document.warning(f"spec.match.{field}", message, "the globs are *, prefix* and *suffix")


def _idle_policy_fields(catalogue: Catalogue, policy: Policy, snapshot: Snapshot) -> Iterator[Diagnostic]:
    entry = catalogue.policies[policy.key]
    learned, budget = entry.spec.learned_router, entry.spec.reasoning_budget
    if learned.enabled and not snapshot.profile.learned_router:
        hint = f"set spec.learnedRouter.uri in RouterProfile {snapshot.profile.name!r}"
        yield entry.document.warning("spec.learnedRouter.enabled", "has no effect: there is no model", hint)
    if learned.profile not in (None, snapshot.profile.name):
        message = f"has no effect: profile {snapshot.profile.name!r} serves"
        yield entry.document.warning("spec.learnedRouter.profile", message, "remove it")
    if budget.enabled and not budget.map:
        hint = "add a map such as {medium: low, high: high}"
        yield entry.document.warning("spec.reasoningBudget.enabled", "has no effect without a map", hint)
    if policy.masking and (idle := _masks_nothing(policy, snapshot)):
        yield entry.document.warning("spec.masking", f"has no effect: {idle[0]}", idle[1])
    selector = entry.spec.candidates.tier_selector
    for name in catalogue.visible_tiers(entry).keys() - {*policy.candidates, *entry.spec.candidates.exclude}:
        labels = catalogue.tiers[name].document.data["metadata"].get("labels")
        if selector and isinstance(labels, dict) and all(labels.get(k) == v for k, v in selector.match_labels.items()):
            message = f"does not select {name!r}, which has these labels only in its metadata"
            yield entry.document.warning("spec.candidates.tierSelector", message, "put them in its spec.labels")


def _masks_nothing(policy: Policy, snapshot: Snapshot) -> tuple[str, str] | None:
    """Why not, and a hint."""
    maskable = {name for name, data_class in snapshot.data_classes.items() if data_class.maskable}
    if not policy.respect_data_class:
        return "respectDataClass is false, so every tier gets the data unmasked", "remove one of the two"
    if not maskable:
        return "nothing is maskable", "list entities or patterns in a DataClass's spec.detection.maskable"
    if maskable == {policy.minimum_data_class}:
        return "a class that minimumDataClass sets is never masked", "remove one of the two"
    return None


def _idle_profile_fields(catalogue: Catalogue, snapshot: Snapshot) -> Iterator[Diagnostic]:
    for name, profile in catalogue.profiles.items():
        spec, document = profile.spec, profile.document
        if name != snapshot.profile.name:
            message = f"has no effect: profile {snapshot.profile.name!r} serves"
            yield document.warning("metadata.name", message, "name it `default` to use it")
            continue
        idle = {
            "embedder": spec.embedder,
            "security.piiDetector": spec.security.pii_detector,
            "security.injectionDetector": spec.security.injection_detector,
            "classifier.uri": spec.classifier.uri if spec.classifier.type in ("heuristic", "stub") else None,
        }
        for field in (field for field, value in idle.items() if value is not None):
            yield document.warning(f"spec.{field}", "is accepted but has no effect", "remove it")
        for parameter in sorted(spec.learned_router.calibration.keys() - {"slope", "intercept"}):
            message = f"{parameter!r} is accepted but has no effect"
            hint = "use the slope and intercept that `routedctl train router` prints"
            yield document.warning("spec.learnedRouter.calibration", message, hint)
        # A label that names no class, such as `none`, is normal. One that is close to a class's name is a typo.
        for label in set(spec.classifier.labels.sensitivity) - snapshot.data_classes.keys():
            if close := nearest(label, snapshot.data_classes):
                message = f"{label!r} names no DataClass, so it applies none"
                yield document.warning("spec.classifier.labels.sensitivity", message, f"did you mean {close!r}?")
