"""From a whole request to its facts and its text."""

from msgspec.structs import replace

from decision.facts import RequestFacts
from decision.vocabulary import Api, Capability, Uninspected
from routed_extproc.requests.endpoints import Endpoint, endpoint_of
from routed_extproc.requests.envelope import read_envelope
from routed_extproc.requests.fields import FieldReader
from routed_extproc.requests.inflate import inflated_body
from routed_extproc.requests.limits import invalid, model_name
from routed_extproc.requests.parsing import Json, NotJson, parse, spelled
from routed_extproc.requests.reading import Reading
from routed_extproc.requests.settings import Settings
from routed_extproc.requests.steering import steering_of
from routed_extproc.requests.tally import Tally
from routed_extproc.requests.unknown_api import read_unknown_api
from routed_extproc.traffic import Incoming

_CAPABILITIES = tuple(Capability)
_UNINSPECTED = tuple(Uninspected)
_JSON_LABELS: tuple[list[str], ...] = ([], ["application/json"], ["application/json;charset=utf-8"])
# The method is recorded, and HTTP/2 lets a caller write anything there.
_METHODS = ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE", "OPTIONS", "CONNECT")


def read(incoming: Incoming, max_body_bytes: int) -> Reading:
    """Raises `Refusal` for a request that is too large or that could be read in more than one way."""
    endpoint = endpoint_of(incoming.path)
    body = inflated_body(incoming, max_body_bytes)
    tally = Tally()
    if _upgrades(incoming):
        tally.uninspected.add(Uninspected.UPGRADE)
    if endpoint.stored:
        tally.add_issued(endpoint.stored.kind, endpoint.stored.handle)
    parsed = _parsed(body, endpoint, tally) if incoming.body else None
    document, strict_body = parsed or (None, b"")
    facts = _facts(endpoint, document, tally) if parsed else _facts_without_json(endpoint, tally)
    steering = steering_of(document, incoming)
    # Google's bodies repeat the path's model as `models/NAME`.
    tally.add_models(each for each in steering.models if not (endpoint.models and each == f"models/{facts.model}"))
    read_envelope(incoming, tally)
    method = incoming.method if incoming.method in _METHODS else "OTHER"
    facts = replace(
        facts,
        operation=f"{method} {endpoint.operation.name}",
        beyond_inference=not (method == "POST" and endpoint.operation.is_inference),
        further_models=tuple(tally.models),
        further_at_upstream=bool(tally.models),
        steering=steering.fields + endpoint.operation.steering,
    )
    issued, held = tuple(tally.issued), tuple(tally.held)
    labels = [value.lower().replace(" ", "") for value in incoming.values("content-type")]
    mislabelled = parsed is not None and labels not in _JSON_LABELS
    return Reading(facts, tally.texts(), body, issued, strict_body, held, endpoint.operation.plain_path, mislabelled)


def _upgrades(incoming: Incoming) -> bool:
    # Java's HTTP client offers h2c on ordinary requests. Envoy declines it, so it opens no tunnel.
    offers = [value for name, value in incoming.headers if name == "upgrade" and value.strip().lower() != "h2c"]
    return bool(offers) or incoming.method == "CONNECT"


def _parsed(body: bytes, endpoint: Endpoint, tally: Tally) -> tuple[Json, bytes] | None:
    try:
        return parse(body)
    except NotJson:
        if endpoint.api is not Api.OTHER:
            raise
    tally.uninspected.add(Uninspected.BODY)
    return None


def _facts_without_json(endpoint: Endpoint, tally: Tally) -> RequestFacts:
    if tally.uninspected:
        # What we cannot read may name another model than the path does, so the model stays unknown.
        tally.add_models(endpoint.models)
    return RequestFacts(
        Api.OTHER,
        endpoint.paths,
        routable=False,
        output_tokens=0,
        uninspected=tuple(filter(tally.uninspected.__contains__, _UNINSPECTED)),
        reasoning_fixed=True,
        bodiless=not tally.uninspected,
    )


def _facts(endpoint: Endpoint, document: Json, tally: Tally) -> RequestFacts:
    model, *others = (*endpoint.models, _model_in(document, endpoint))
    tally.add_models(other for other in others if other not in ("", model, f"models/{model}"))
    settings = _read_body(endpoint.api, document, tally)
    routable = endpoint.api is not Api.OTHER and not endpoint.models
    holds_history = any(state.kind.held_by_server for state in tally.issued)
    return RequestFacts(
        api=endpoint.api,
        paths=endpoint.paths,
        model=model,
        routable=routable,
        needs=tuple(filter(tally.needs.__contains__, _CAPABILITIES)),
        input_tokens=tally.tokens,
        longest_input_tokens=tally.longest_input,
        output_tokens=settings.output_tokens if endpoint.generates else 0,
        choices=settings.choices,
        uninspected=tuple(filter(tally.uninspected.__contains__, _UNINSPECTED)),
        reasoning_fixed=settings.effort_fixed or tally.effort_chosen or not (routable and endpoint.takes_effort),
        has_assistant_turn=tally.has_assistant_turn,
        server_history=holds_history or any(each.kind.is_unread for each in tally.held),
    )


def _read_body(api: Api, document: Json, tally: Tally) -> Settings:
    if api is Api.OTHER:
        read_unknown_api(document, tally)
        return Settings(api)
    fields = FieldReader(api, tally)
    fields.read(document)
    tally.needs.update(fields.settings.needs)
    tally.needs.add(Capability.EMBEDDINGS if api is Api.EMBEDDINGS else Capability.CHAT)
    return fields.settings


def _model_in(document: Json, endpoint: Endpoint) -> str:
    known = endpoint.api is not Api.OTHER
    if type(document) is not dict:
        if known:
            raise invalid("The body is JSON but not an object. Send one JSON object.")
        return ""
    if len(spelled(document, "model")) > ("model" in document):
        raise invalid("The body spells `model` in another letter case. Send it once, in lower case.", "model")
    model = document.get("model")
    if type(model) is str and model:
        return model_name(model)
    if known and not endpoint.models:
        raise invalid("The body names no model. Set `model` to an alias or a model's name, as a string.", "model")
    return ""
