"""Asks the engine which tiers the most permissive requests can reach."""

import dataclasses
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Literal, NamedTuple

from msgspec.structs import replace

from decision import globs
from decision.document import Decision
from decision.engine import decide
from decision.engine.classes import mark
from decision.facts import Facts, Failover, Live, Masking, RequestFacts
from decision.findings import Findings
from decision.proofs import oracle
from decision.proofs.scopes import Gate, UndecidableError, specimens
from decision.proofs.situations import Situation
from decision.snapshot import Snapshot, Tier
from decision.vocabulary import DEFAULT_UPSTREAM, Api, Capability, Entity, Outcome, Reason, Uninspected

# Stands for whatever the default upstream does with a model that no tier declares.
UNDECLARED = DEFAULT_UPSTREAM
MAX_PROBES = 500_000
MAX_TIERS = 500
_UNKNOWN_OPERATION = "POST /v1/an/operation/that/nobody/knows"


class Way(NamedTuple):
    """How a request asks for its destination."""

    api: Api
    model: str
    is_alias: bool = False
    further_model: str | None = None
    # A field that tells the upstream where to send it.
    steering: str | None = None
    # Set if it is not inference.
    operation: str | None = None
    # The tier that the engine selects, if that tier's upstream then passes the request on.
    via: str | None = None
    # The model is named where it can be rewritten: by `answersTo`, or because there is no default upstream for it.
    rewritten: Literal["answered", "rerouted"] | None = None
    # Where its first attempt failed, if this is its second.
    tried: str | None = None

    @property
    def is_routable(self) -> bool:
        return self.is_alias or self.rewritten is not None


class Probe(NamedTuple):
    """A request, and the tier that it reaches when all the others are down."""

    gate: Gate
    situation: Situation
    way: Way
    destination: str
    # The class in question arrives as placeholders.
    masked: bool = False


class Prober:
    """The engine sees a caller only through the policy that governs them, so answers are kept by policy."""

    def __init__(self, snapshot: Snapshot) -> None:
        self.snapshot = snapshot
        # A budget only takes tiers away, and which one holds does not follow from the governing policy alone.
        policies = tuple(replace(policy, budget=None) for policy in snapshot.policies)
        self._unbudgeted = Snapshot(replace(snapshot.content, policies=policies)) if snapshot.has_budget else snapshot
        self.probes = 0
        self._undeclared_model = "undeclared-model"
        while self._undeclared_model in snapshot.tiers_by_model:
            self._undeclared_model += "-2"
        self._tiers_at: dict[str | None, list[Tier]] = {}
        for tier in snapshot.tiers.values():
            self._tiers_at.setdefault(tier.url, []).append(tier)
        self._names_of = _answered_names(snapshot)
        self._reached: dict[object, dict[str, Way]] = {}
        self._found: dict[object, set[str]] = {}
        self._findings: dict[Situation, Findings] = {}
        self._masked: dict[object, tuple[str, ...]] = {}
        self._knows_masking = snapshot.has_masking or any(each.maskable for each in snapshot.data_classes.values())

    def variants(self, situation: Situation) -> list[Situation]:
        """The situation, and then the same where nothing stands in the way of masking."""
        return [situation, dataclasses.replace(situation, can_mask=True)] if self._knows_masking else [situation]

    def arrivals(self, gate: Gate, situation: Situation, data_class: str | None) -> Iterator[Probe]:
        """One for each reachable destination. It is masked only if the class is masked on every way there."""
        plain = self._reach(gate, situation)
        yield from (Probe(gate, situation, way, destination) for destination, way in plain.items())
        for variant in self.variants(situation)[1:]:
            reached = self._reach(gate, variant)
            for destination, first in reached.items():
                if destination not in plain:
                    ways = [first, *self.ways_to(gate, variant, destination)]
                    failed = [name for name in reached if name != destination][:1]
                    later = [way._replace(tried=name) for way in ways for name in failed if not way.via]
                    ways += [way for way in later if self.leads_to(gate, variant, way, destination)]
                    probes = (self.probe(gate, variant, way, destination, data_class) for way in ways)
                    yield min(probes, key=lambda each: each.masked)

    def probe(self, gate: Gate, situation: Situation, way: Way, destination: str, data_class: str | None) -> Probe:
        """For a way that leads there. The class counts as masked only if the decision for that very tier says so."""
        if not (situation.can_mask and data_class):
            return Probe(gate, situation, way, destination)
        selected = way.via or destination
        if (key := (*_policies(gate), situation, way, selected)) not in self._masked:
            decision = self._decide(gate, situation, way, self.snapshot.tiers.keys() - {selected})
            self._masked[key] = (
                decision.masked.classes if decision.masked and decision.selected_tier == selected else ()
            )
        # The data of a class that was renamed is masked under its new name.
        masked = data_class in self._masked[key] if data_class in self.snapshot.data_classes else self._masked[key]
        return Probe(gate, situation, way, destination, bool(masked))

    def _reach(self, gate: Gate, situation: Situation) -> dict[str, Way]:
        """Each reachable destination, with the first way that reaches it: by alias, by name, or passed on."""
        key = (*_policies(gate), frozenset(each.api for each in gate.endpoints), situation)
        if key not in self._reached:
            self._reached[key] = self._explore(gate, situation)
        return self._reached[key]

    def way_to(self, gate: Gate, situation: Situation, destination: str) -> Way | None:
        """Returns a way to the destination by alias or by name, if there is one."""
        return next(self.ways_to(gate, situation, destination), None)

    def ways_to(self, gate: Gate, situation: Situation, destination: str) -> Iterator[Way]:
        ways = self._ways(gate, self.snapshot.tiers.get(destination))
        return (way for way in ways if self.leads_to(gate, situation, way, destination))

    def leads_to(self, gate: Gate, situation: Situation, way: Way, destination: str) -> bool:
        if situation.header and situation.header not in self.snapshot.class_by_header:
            return False  # refused before any decision
        return destination in self._destinations(gate, situation, way)

    def uses_key(self, gate: Gate, situation: Situation, tier: Tier, operation: str) -> Way | None:
        """A way by which this operation is sent to the tier."""
        # Try the way by name first, since most paths have no alias.
        ways = [way._replace(operation=operation) for way in self._ways(gate, tier)]
        ways.sort(key=lambda way: way.is_routable)
        return next((way for way in ways if tier.name in self._destinations(gate, situation, way)), None)

    def findings(self, situation: Situation) -> Findings:
        if situation not in self._findings:
            self._findings[situation] = situation.findings(self.snapshot.profile.classifier)
        return self._findings[situation]

    def facts(self, gate: Gate, situation: Situation, way: Way, down: Iterable[str] = ()) -> Facts:
        needs = {Api.EMBEDDINGS: (Capability.EMBEDDINGS,), Api.OTHER: ()}.get(way.api, (Capability.CHAT,))
        request = RequestFacts(
            way.api,
            gate.endpoint(way.api).forms,
            model=way.model,
            # A model in the path is never rewritten, so every model can be named.
            routable=way.is_routable,
            further_models=(way.further_model,) if way.further_model else (),
            needs=(*needs, Capability.TOOLS) if situation.tools else needs,
            output_tokens=0,
            uninspected=(Uninspected.FILE,) if situation.unreadable else (),
            operation=way.operation or "",
            beyond_inference=way.operation is not None,
            further_at_upstream=way.further_model is not None,
            steering=(way.steering,) if way.steering else (),
        )
        caller = replace(gate.caller, data_class_hints=(situation.header,) if situation.header else ())
        parent_classes = (situation.parent_class,) if situation.parent_class else ()
        live = Live(unhealthy=tuple(down))
        if earlier := situation.earlier_class:
            shown = {earlier: (mark(situation.earlier_match),)} if situation.earlier_match else {}
            live = replace(live, conversation_classes=(earlier,), shown_maskable=shown)
        facts = Facts(request, caller, live, parent_classes, no_default_upstream=way.rewritten == "rerouted")
        if situation.can_mask:
            # Said of every class, so that it is up to the engine to refuse.
            counts = {each if each in Entity.__members__ else "PATTERN": 1 for each in map(str, situation.matches)}
            facts = replace(facts, masking=Masking(dict.fromkeys(self.snapshot.data_classes, counts)))
        return replace(facts, failover=Failover((way.tried,))) if way.tried else facts

    def _explore(self, gate: Gate, situation: Situation) -> dict[str, Way]:
        ways = {name: self.way_to(gate, situation, name) for name in (*self.snapshot.tiers, UNDECLARED)}
        reached = {name: way for name, way in ways.items() if way}
        reached |= self._second_attempts(gate, situation, reached) | reached
        tiers = self.snapshot.tiers
        # An upstream passes a request on alike for all its tiers, so one is enough for each way of getting there.
        carriers = {(_address(tiers.get(name)), way.is_alias, way.api): name for name, way in reversed(reached.items())}
        for via in carriers.values():
            others = [name for name in tiers if name != via]
            for way, landings in self._handovers(reached[via]._replace(via=via), reached):
                decision = self._decide(gate, situation, way, others)
                if decision.outcome is not Outcome.BLOCK and (decision.selected_tier or UNDECLARED) == via:
                    reached.update({name: way for name in landings if name not in reached})
        return reached

    def _second_attempts(self, gate: Gate, situation: Situation, reached: dict[str, Way]) -> dict[str, Way]:
        """Where a request goes after a failure, while all that a first attempt can reach is down."""
        found: dict[str, Way] = {}
        tiers = self.snapshot.tiers
        # One of each kind is enough: by alias, by a tier's own name, by a shared one, and to the default upstream.
        kinds = {
            (way.is_alias, way.rewritten, way.api, len(self.snapshot.tiers_by_model.get(way.model, ()))): name
            for name, way in reached.items()
        }
        for name in kinds.values() if reached.keys() < {*tiers, UNDECLARED} else ():
            way = reached[name]._replace(tried=name)
            decision = self._decide(gate, situation, way, tiers.keys() & reached.keys())
            if decision.outcome is not Outcome.BLOCK:
                found.setdefault(decision.selected_tier or UNDECLARED, way)
        return found

    def _handovers(self, way: Way, reached: dict[str, Way]) -> Iterator[tuple[Way, list[str]]]:
        """Yields each way in which the upstream of `way.via` could pass the request on, with where it would land."""
        tiers = self.snapshot.tiers
        first = tiers.get(way.via or "")
        for model in dict.fromkeys(tier.gateway_model for tier in self._tiers_at.get(first.url if first else None, ())):
            landings = [tier.name for tier in oracle.landings(self.snapshot, first, model)]
            if any(name not in reached for name in landings):
                yield way._replace(further_model=model), landings
        if first and UNDECLARED not in reached:
            # Of the models that are permitted only at another address, trying one is enough.
            permitted = (tiers[name].gateway_model for name in reached)
            elsewhere = (model for model in permitted if not oracle.landings(self.snapshot, first, model))
            for model in (*islice(elsewhere, 1), self._undeclared_model):
                yield way._replace(further_model=model), [UNDECLARED]
            yield way._replace(steering="api_base"), [UNDECLARED]
            if first.upstream is None:
                yield Way(way.api, first.gateway_model, operation=_UNKNOWN_OPERATION, via=way.via), [UNDECLARED]

    def _ways(self, gate: Gate, tier: Tier | None) -> Iterator[Way]:
        apis = [endpoint.api for endpoint in gate.endpoints]
        if tier is None:
            yield Way(apis[0], self._undeclared_model)
            return
        # The APIs that generate text need the same of a tier, so one stands for all.
        usable = [api for api in apis if api in tier.apis]
        embeds = Api.EMBEDDINGS in usable and Capability.EMBEDDINGS in tier.capabilities
        served = (*[api for api in usable if api is not Api.EMBEDDINGS][:1], *[Api.EMBEDDINGS] * embeds)
        yield from (Way(api, alias, is_alias=True) for alias in self._aliases(gate)[:1] for api in served)
        yield Way(apis[0], tier.gateway_model)
        for api in served:
            yield from (Way(api, name, rewritten="answered") for name in self._names_of.get(tier.name, ()))
            # Where a request is rerouted to does not depend on its model, but for the embedding space.
            if gate.policy and gate.policy.reroute_named_models:
                model = tier.embedding_space if api is Api.EMBEDDINGS else self._undeclared_model
                yield Way(api, model, rewritten="rerouted")

    @staticmethod
    def _aliases(gate: Gate) -> list[str]:
        patterns = gate.policy.scope.model_aliases if gate.policy else ()
        return [glob[:-1] + "any" if glob.endswith("*") else glob.removeprefix("*") for glob in patterns]

    def _destinations(self, gate: Gate, situation: Situation, way: Way) -> set[str]:
        """Takes down the tiers found so far and asks again, until the engine blocks or has nowhere new to go."""
        key = (*_policies(gate), situation, way)
        if key in self._found:
            return self._found[key]
        found: set[str] = set()
        while (decision := self._decide(gate, situation, way, found)).outcome is not Outcome.BLOCK:
            # Every tier that passed the constraints is chosen once the better ones are down.
            passed = {each.tier for each in decision.candidates if each.eliminated_by in (None, Reason.QUALITY_FLOOR)}
            passed.add(decision.selected_tier or UNDECLARED)
            exhausted = passed <= found or (
                not way.is_routable and len(self.snapshot.tiers_by_model.get(way.model, ())) < 2
            )
            found |= passed
            if exhausted:
                break
        self._found[key] = found
        return found

    def _decide(self, gate: Gate, situation: Situation, way: Way, down: Iterable[str] = ()) -> Decision:
        self.probes += 1
        if self.probes > MAX_PROBES:
            raise UndecidableError(f"it would take more than {MAX_PROBES:,} decisions")
        decision = decide(self._unbudgeted, self.facts(gate, situation, way, down), self.findings(situation)).decision
        if decision.policy != _policies(gate)[0]:
            raise UndecidableError(f"the engine chose policy {decision.policy} where another was expected")
        if bool(decision.observed) != gate.observed:
            raise UndecidableError(f"the engine did not apply policy {decision.policy} in the mode that was expected")
        return decision


def _answered_names(snapshot: Snapshot) -> dict[str, list[str]]:
    """By tier: one name of each kind that it answers to. The globs, aliases and models tell the kinds apart."""
    answered = sorted({glob for tier in snapshot.answering_tiers for glob in tier.answers_to})
    if not answered:
        return {}
    patterns = [*answered, *{glob for policy in snapshot.policies for glob in policy.scope.model_aliases}]
    kinds: dict[object, str] = {}
    for name in dict.fromkeys((*snapshot.tiers_by_model, *specimens(patterns))):
        if globs.any_matches(answered, name):
            matched = frozenset(glob for glob in patterns if globs.matches(glob, name))
            kinds.setdefault(name if name in snapshot.tiers_by_model else matched, name)
    return {
        tier.name: [each for each in kinds.values() if globs.any_matches((tier.gateway_model, *tier.answers_to), each)]
        for tier in snapshot.tiers.values()
    }


def _address(tier: Tier | None) -> tuple[object, ...] | None:
    """None is for a model that no tier declares."""
    if tier is None:
        return None
    return tier.account if tier.upstream else ()


def _policies(gate: Gate) -> tuple[str | None, str | None, bool]:
    """All that the engine's answer takes from a gate."""
    return (gate.policy.key if gate.policy else None), (gate.checks.key if gate.checks else None), gate.observed


def check_size(snapshot: Snapshot, situations: int) -> None:
    """Raises `UndecidableError` at once for resources that would plainly exceed the limits."""
    tiers, policies = len(snapshot.tiers), len(snapshot.policies)
    if 2 * tiers * policies * situations > MAX_PROBES or tiers > MAX_TIERS:
        raise UndecidableError(
            f"{tiers} tiers, {policies} policies and {situations} kinds of data are past the limit of "
            f"{MAX_TIERS} tiers and {MAX_PROBES:,} decisions (twice their product)"
        )
