"""From a whole request to its facts and its text."""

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
from routed_extproc.requests.tally import Tally
from routed_extproc.requests.unknown_api import read_unknown_api
from routed_extproc.traffic import Incoming

_CAPABILITIES = tuple(Capability)
_UNINSPECTED = tuple(Uninspected)


def read(incoming: Incoming, max_body_bytes: int) -> Reading:
    """Raises `Refusal` for a request that is too large or that could be read in more than one way."""
    endpoint = endpoint_of(incoming.path)
    body = inflated_body(incoming, max_body_bytes)
    upgrades = _upgrades(incoming)
    if not incoming.body:
        return _unread(incoming, endpoint, body, (Uninspected.UPGRADE,) if upgrades else ())
    try:
        document, strict_body = parse(body)
    except NotJson:
        if endpoint.api is not Api.OTHER:
            raise
        unread = (Uninspected.BODY, Uninspected.UPGRADE) if upgrades else (Uninspected.BODY,)
        return _unread(incoming, endpoint, body, unread)
    tally = Tally()
    if upgrades:
        tally.uninspected.add(Uninspected.UPGRADE)
    if endpoint.stored:
        tally.add_issued(endpoint.stored.kind, endpoint.stored.handle)
    facts = _facts(endpoint, document, tally)
    read_envelope(incoming, tally)
    return Reading(facts, tally.texts(), body, tuple(tally.issued), strict_body)


def _upgrades(incoming: Incoming) -> bool:
    # Java's HTTP client offers h2c on ordinary requests. Envoy declines it, so it opens no tunnel.
    offers = [value for name, value in incoming.headers if name == "upgrade" and value.strip().lower() != "h2c"]
    return bool(offers) or incoming.method == "CONNECT"


def _unread(incoming: Incoming, endpoint: Endpoint, body: bytes, uninspected: tuple[Uninspected, ...]) -> Reading:
    tally = Tally()
    if uninspected:
        read_envelope(incoming, tally)
    facts = RequestFacts(
        Api.OTHER,
        endpoint.paths,
        routable=False,
        # What we cannot read may name another model than the path does, so the model stays unknown.
        further_models=endpoint.models if uninspected else (),
        output_tokens=0,
        uninspected=uninspected,
        reasoning_fixed=True,
        bodiless=not uninspected,
    )
    return Reading(facts, tally.texts(), body, issued=(endpoint.stored,) if endpoint.stored else ())


def _facts(endpoint: Endpoint, document: Json, tally: Tally) -> RequestFacts:
    model, *others = (*endpoint.models, _model_in(document, endpoint))
    if others:
        tally.add_models(others)
    settings = _read_body(endpoint.api, document, tally)
    tally.models.pop(model, None)
    routable = endpoint.api is not Api.OTHER and not endpoint.models
    return RequestFacts(
        api=endpoint.api,
        paths=endpoint.paths,
        model=model,
        routable=routable,
        further_models=tuple(tally.models),
        needs=tuple(filter(tally.needs.__contains__, _CAPABILITIES)),
        input_tokens=tally.tokens,
        longest_input_tokens=tally.longest_input,
        output_tokens=settings.output_tokens if endpoint.generates else 0,
        choices=settings.choices,
        uninspected=tuple(filter(tally.uninspected.__contains__, _UNINSPECTED)),
        reasoning_fixed=settings.effort_fixed or tally.effort_chosen or not (routable and endpoint.takes_effort),
        has_assistant_turn=tally.has_assistant_turn,
        server_history=any(state.kind.held_by_server for state in tally.issued),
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
