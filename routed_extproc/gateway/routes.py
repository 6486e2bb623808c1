"""Routes: from the router's decision to an upstream, and from anything else to a refusal."""

from collections.abc import Iterable

from decision.vocabulary import DEFAULT_UPSTREAM
from routed_extproc.gateway.common import Config, set_header, typed
from routed_extproc.gateway.credentials import key_headers
from routed_extproc.gateway.destinations import Destination, Origin
from routed_extproc.gateway.filters import BUFFER_FILTER
from routed_extproc.gateway.outcomes import readable_answers, room_for_answers
from routed_extproc.gateway.paths import OPTIONAL_WEBSOCKET, PathRule, path_rules
from routed_extproc.ground.contract import MARK, METADATA_NAMESPACE
from routed_extproc.ground.refusals import USE_HTTP, Problem, Refusal
from routed_extproc.ground.traffic import DECISION_HEADERS, TIER_HEADER, UPSTREAM_HEADER

_UNDECIDED = Refusal(
    Problem.UNAVAILABLE,
    "The gateway has no route for this request, so it was not forwarded. Either the router did not decide it, or "
    "the gateway's configuration is incomplete, or does not match the routers and their resources: run the routers' "
    "version of `routedctl envoy-config` again, and apply all of it.",
)
# Not a 503, which SDKs would retry: a mistyped model does not pass by itself.
_NO_DEFAULT = Refusal(
    Problem.MODEL_NOT_FOUND,
    "The request names no model that is served here, so it was not forwarded. Check the name against GET /v1/models. "
    "To serve other models, declare them as ModelTiers or set --upstream.",
    "model",
)


def route_configuration(destinations: Iterable[Destination], default: Origin | None) -> Config:
    routes = [route for destination in destinations for route in _destination_routes(destination)]
    if default:
        routes += _destination_routes(Destination(DEFAULT_UPSTREAM, default))
    else:
        undeclared = _equals(TIER_HEADER, DEFAULT_UPSTREAM)
        optional = {"name": ":path", "string_match": {"safe_regex": {"regex": OPTIONAL_WEBSOCKET}}}
        routes.append(_refuse("no-default-upstream-upgrade", USE_HTTP, undeclared, _present("upgrade"), optional))
        routes.append(_refuse("no-default-upstream", _NO_DEFAULT, undeclared))
    return {
        "name": "routed",
        "request_headers_to_remove": [
            TIER_HEADER,
            UPSTREAM_HEADER,
            MARK[0],
            "x-envoy-external-address",
            "x-envoy-internal",
        ],
        **_decision_headers(),
        **readable_answers(),
        "virtual_hosts": [
            {"name": "routed", "domains": ["*"], **room_for_answers(), "routes": [*routes, *_undecided_routes()]}
        ],
    }


def _decision_headers() -> Config:
    """Replaces the upstream's headers of these names with the router's, or with nothing."""
    return {
        # Which web pages may read an answer is not for an upstream to say.
        "response_headers_to_remove": [*DECISION_HEADERS, "access-control-allow-origin"],
        "response_headers_to_add": [
            set_header(name, f"%DYNAMIC_METADATA({METADATA_NAMESPACE}:{name})%") for name in DECISION_HEADERS
        ],
    }


def _undecided_routes() -> list[Config]:
    """Every request starts on one of these, and only a decision moves it off."""
    unbuffered = {BUFFER_FILTER: typed("extensions.filters.http.buffer.v3.BufferPerRoute", disabled=True)}
    return [
        _refuse("undecided-upgrade", _UNDECIDED, _present("upgrade")) | {"typed_per_filter_config": unbuffered},
        _refuse("undecided", _UNDECIDED),
    ]


def _destination_routes(destination: Destination) -> list[Config]:
    base = destination.origin.path
    # For a tier, the router has already normalised the path. A request for an undeclared model keeps its path
    # prefix, which may mean something to a gateway that is served at the root of its host.
    rules = path_rules(base) if destination.upstream or base else [PathRule("any")]
    routes = [_route(destination, rule) for rule in rules]
    if destination.upstream and destination.upstream.aws:
        # The signer would wait for the end of a WebSocket's body.
        tier = _equals(TIER_HEADER, destination.tier)
        routes.insert(0, _refuse(f"{destination.tier}/upgrade", USE_HTTP, tier, _present("upgrade")))
    return routes


def _route(destination: Destination, rule: PathRule) -> Config:
    origin, upstream = destination.origin, destination.upstream
    # No route timeout: it would cut a long answer. The connection manager's idle timeout ends a silent one.
    action: Config = {"cluster": origin.cluster, "timeout": "0s", "host_rewrite_literal": origin.authority}
    if rule.pattern:
        action["regex_rewrite"] = {"pattern": {"regex": f"^{rule.pattern}$"}, "substitution": rf"{rule.prefix}\1"}
    headers = [
        _equals(TIER_HEADER, destination.tier),
        _equals(UPSTREAM_HEADER, upstream.digest) if upstream else _present(UPSTREAM_HEADER, False),
        *([_present(rule.needs_header)] if rule.needs_header else []),
    ]
    path: Config = {"safe_regex": {"regex": rule.pattern}} if rule.must_match else {"prefix": "/"}
    route: Config = {"name": f"{destination.tier}/{rule.name}", "match": path | {"headers": headers}, "route": action}
    if upstream and upstream.api_key_env:
        route["request_headers_to_add"] = key_headers(upstream, rule.key_headers)
    return route


def _refuse(name: str, refusal: Refusal, *conditions: Config) -> Config:
    answer = refusal.response()
    return {
        "name": name,
        "match": {"prefix": "/", **({"headers": list(conditions)} if conditions else {})},
        "direct_response": {"status": answer.status, "body": {"inline_string": answer.body.decode()}},
        "response_headers_to_add": [
            set_header(*each) for each in (("content-type", "application/json"), *answer.headers)
        ],
    }


def _equals(header: str, value: str) -> Config:
    return {"name": header, "string_match": {"exact": value}}


def _present(header: str, present: bool = True) -> Config:
    return {"name": header, "present_match": present}
