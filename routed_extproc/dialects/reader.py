"""From a whole request to its facts and its text."""

from collections.abc import Collection, Sequence

from classifiers.memory import TenantMemory
from classifiers.texts import Texts
from decision.facts import RequestFacts
from decision.vocabulary import EFFORT_FIELDS, Capability, Uninspected
from routed_extproc.dialects.apis import UNKNOWN
from routed_extproc.dialects.body.inflate import inflated_body
from routed_extproc.dialects.body.multipart import form_fields, is_form, opens_as_form
from routed_extproc.dialects.body.parsing import Json, NotJson, spelled, strictly
from routed_extproc.dialects.content.parameters import Asked, callers_effort
from routed_extproc.dialects.content.state import Held, HeldKind, IssuedKind, IssuedState
from routed_extproc.dialects.content.steering import MAX_FIELDS, steering_around
from routed_extproc.dialects.endpoints import Endpoint, endpoint_of
from routed_extproc.dialects.envelope import envelope_parts
from routed_extproc.dialects.form import Form
from routed_extproc.dialects.limits import (
    MAX_FURTHER_MODELS,
    MAX_HELD,
    MAX_INNER_ESCAPES,
    invalid,
    model_name,
    too_many,
)
from routed_extproc.dialects.parts import Body, BodyPart, Rest, Turns
from routed_extproc.dialects.reading import Reading
from routed_extproc.ground.traffic import Incoming

_JSON_LABELS: tuple[list[str], ...] = ([], ["application/json"], ["application/json;charset=utf-8"])
# The method is recorded, and HTTP/2 lets a caller write anything there.
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT")
_REASONING = Capability.REASONING
_CAPABILITIES, _UNINSPECTED = tuple(Capability), tuple(Uninspected)

_Part = BodyPart | Rest


def read(
    incoming: Incoming, max_body_bytes: int, memory: TenantMemory | None = None, sought: Collection[str] = ()
) -> Reading:
    """Raises `Refusal` for a request that is too large or that could be read in more than one way.

    `memory` has what the parts of this tenant's earlier requests gave. It saves time, and changes no result.
    The facts say which of the `sought` parameters the body has. Any other name is the caller's text, and stays out.
    """
    endpoint, memory = endpoint_of(incoming.path), memory or TenantMemory()
    inflated = inflated_body(incoming, max_body_bytes)
    content = _content(incoming, inflated, endpoint, memory) if incoming.body else None
    body = content if isinstance(content, Body) else None
    parts: list[_Part] = [content] if isinstance(content, Form) else [*body.parts, body.rest] if body else []
    sums = _Sums(parts, endpoint)
    if incoming.body and content is None:
        sums.uninspected.add(Uninspected.BODY)
    if _upgrades(incoming):
        sums.uninspected.add(Uninspected.UPGRADE)
    texts = [*[part for part in parts if part.size], *envelope_parts(incoming)]
    labels = [value.lower().replace(" ", "") for value in incoming.values("content-type")]
    dialect = endpoint.dialect if body else UNKNOWN
    asked = Asked(dialect, body.rest.document if body and dialect is not UNKNOWN else {})
    return Reading(
        facts=_facts(incoming, endpoint, content, sums, asked, sought),
        dialect=dialect,
        texts=Texts(texts, Turns(body.parts if body else ()), memory),
        body=inflated,
        json=body,
        issued=tuple(sums.issued),
        held=tuple(sums.held),
        plain_path=endpoint.operation.plain_path,
        mislabelled=body is not None and labels not in _JSON_LABELS,
        asks_for_reasoning=sums.has_other_reasoning or Capability.REASONING in asked.needs,
    )


class _Sums:
    """What the parts of one request add up to."""

    def __init__(self, parts: Sequence[_Part], endpoint: Endpoint) -> None:
        self.tokens = self.window_tokens = escapes = 0
        self.longest_input: int | None = None
        self.needs: set[Capability] = set()
        self.uninspected: set[Uninspected] = set()
        self.steering: set[str] = set()
        self.has_assistant_turn = self.effort_chosen = self.has_other_reasoning = False
        for part in parts:
            facts = part.facts
            self.tokens += facts.tokens
            self.window_tokens += facts.window_tokens
            escapes += facts.escapes
            self.has_assistant_turn |= facts.is_assistants
            self.effort_chosen |= facts.effort_chosen
            self.needs.update(facts.needs)
            if _REASONING in facts.needs and not facts.reasoning:
                self.has_other_reasoning = True
            if facts.uninspected or facts.steering:
                self.uninspected.update(facts.uninspected)
                self.steering.update(facts.steering)
            if facts.longest_input is not None:
                self.longest_input = max(self.longest_input or 0, facts.longest_input)
        if escapes > MAX_INNER_ESCAPES:
            raise too_many(MAX_INNER_ESCAPES, "backslashes in its text")
        self.issued: dict[IssuedState, None] = {endpoint.stored: None} if endpoint.stored else {}
        self.held: dict[Held, None] = {}
        self.models: dict[str, None] = {}
        self._add_names(parts)

    def _add_names(self, parts: Sequence[_Part]) -> None:
        signatures: list[IssuedState] = []
        for part in parts:
            if signatures and part.facts.opens_turn:
                signatures.clear()
            for kind, name in part.named:
                if kind is IssuedKind.SIGNATURE:
                    signatures.append(IssuedState(kind, name))
                elif isinstance(kind, IssuedKind):
                    self.issued[IssuedState(kind, name)] = None
                elif isinstance(kind, HeldKind):
                    self.held[Held(kind, name)] = None
                else:
                    self.models[name] = None
        self.issued.update(dict.fromkeys(signatures))
        if len(self.held) > MAX_HELD:
            raise too_many(MAX_HELD, "ids of what a provider holds")


def _content(incoming: Incoming, text: bytes, endpoint: Endpoint, memory: TenantMemory) -> Body | Form | None:
    """None for what we cannot read. JSON is read as JSON, whatever its label says."""
    labels = incoming.values("content-type")
    may_be_form = endpoint.dialect is UNKNOWN and is_form(labels)
    if not (may_be_form and opens_as_form(text)):
        try:
            return strictly(text, lambda strict: Body(strict, endpoint.dialect, memory))
        except NotJson:
            if endpoint.dialect is not UNKNOWN:
                raise
    return Form(form_fields(labels, text)) if may_be_form else None


def _upgrades(incoming: Incoming) -> bool:
    # Java's HTTP client offers h2c on ordinary requests. Envoy declines it, so it opens no tunnel.
    offers = [value for name, value in incoming.headers if name == "upgrade" and value.strip().lower() != "h2c"]
    return bool(offers) or incoming.method == "CONNECT"


def _facts(
    incoming: Incoming,
    endpoint: Endpoint,
    body: Body | Form | None,
    sums: _Sums,
    asked: Asked,
    sought: Collection[str],
) -> RequestFacts:
    dialect = endpoint.dialect if body else UNKNOWN
    if body:
        own = body.model if isinstance(body, Form) else _model_in(body.rest.document, endpoint)
        model, *others = (*endpoint.models, own)
    else:
        # What we cannot read may name another model than the path does, so the model stays unknown.
        model, others = "", list(endpoint.models if sums.uninspected else ())
    around = steering_around(incoming)
    # Google's bodies repeat the path's model as `models/NAME`.
    repeats = ("", f"models/{model}") if endpoint.models else ("",)
    named = (*[each for each in others if each != model], *sums.models, *around.models)
    further = tuple(dict.fromkeys([each for each in named if each not in repeats]))
    if len(further) > MAX_FURTHER_MODELS:
        raise invalid(f"The request names more than {MAX_FURTHER_MODELS} further models. Name fewer.")
    needs = {*sums.needs, *asked.needs, dialect.need}
    routable = dialect is not UNKNOWN and not endpoint.models
    method = incoming.method if incoming.method in _METHODS else "OTHER"
    holds_history = any(each.kind.held_by_server for each in sums.issued)
    takes_effort = (
        routable and endpoint.route.takes_effort and not (dialect.tools_bar_effort and Capability.TOOLS in needs)
    )
    known = body if isinstance(body, Body) and dialect is not UNKNOWN else None
    names = {*sought, EFFORT_FIELDS[dialect.api]} if dialect.api in EFFORT_FIELDS else sought
    present = tuple(sorted([name for name in names if _has(known, name)])) if known else ()
    return RequestFacts(
        api=dialect.api,
        paths=endpoint.paths,
        model=model,
        routable=routable,
        further_models=further,
        needs=tuple(filter(needs.__contains__, _CAPABILITIES)),
        input_tokens=sums.tokens,
        longest_input_tokens=sums.longest_input,
        window_tokens=sums.window_tokens if body else None,
        output_tokens=asked.output_tokens if body and endpoint.route.generates else 0,
        choices=asked.choices,
        uninspected=tuple(filter(sums.uninspected.__contains__, _UNINSPECTED)),
        reasoning_fixed=asked.effort_fixed or sums.effort_chosen or not takes_effort,
        has_assistant_turn=sums.has_assistant_turn,
        server_history=body is not None and (holds_history or any(each.kind.is_unread for each in sums.held)),
        bodiless=not (body or sums.uninspected),
        operation=f"{method} {endpoint.operation.name}",
        beyond_inference=not (method == "POST" and endpoint.operation.is_inference),
        further_at_upstream=bool(further),
        steering=(*sorted({*sums.steering, *around.fields})[:MAX_FIELDS], *endpoint.operation.steering),
        counts_tokens=endpoint.route.counts_tokens,
        parameters=present,
        effort=callers_effort(dialect, known.rest.document) if known and present else None,
    )


def _has(body: Body, parameter: str) -> bool:
    holder, _, name = parameter.rpartition(".")
    fields = body.rest.document.get(holder) if holder else body.members
    return type(fields) is dict and name in fields


def _model_in(document: Json, endpoint: Endpoint) -> str:
    if type(document) is not dict:
        return ""
    if len(spelled(document, "model")) > ("model" in document):
        raise invalid("The body spells `model` in another letter case. Send it once, in lower case.", "model")
    model = document.get("model")
    if type(model) is str and model:
        return model_name(model)
    if endpoint.dialect is not UNKNOWN and not endpoint.models:
        raise invalid("The body names no model. Set `model` to an alias or a model's name, as a string.", "model")
    return ""
