"""Routes: from the router's decision to an upstream, and from anything else to a refusal."""

import re
from collections.abc import Iterable

from routed_extproc.errors import Problem, Refusal
from routed_extproc.extproc.contract import METADATA_NAMESPACE
from routed_extproc.gateway.common import Config, set_header, typed
from routed_extproc.gateway.destinations import Destination, Origin
from routed_extproc.gateway.filters import BUFFER_FILTER, MUTATION_FILTER
from routed_extproc.traffic import DECISION_HEADERS, DEFAULT_TIER, TIER_HEADER, UPSTREAM_HEADER

# What names the caller, or the caller's account, to a provider or a gateway.
CALLER_HEADERS = (
    "authorization",
    "proxy-authorization",
    "cookie",
    "x-api-key",
    "api-key",
    "x-goog-api-key",
    "x-amz-security-token",
    "x-litellm-api-key",
    "ocp-apim-subscription-key",
    "openai-organization",
    "openai-project",
    "forwarded",
    "x-forwarded-for",
    "x-real-ip",
)
CALLER_PARAMETERS = ("key", "api-key", "api_key", "access_token")

# A known API is recognised by the end of the path, whatever precedes it. Each pattern captures that end.
_TAIL = "(?:;[^/]*)?/?(?:;[^/]*)?"
_OPENAI = f".*?(/(?i:chat/completions|completions|embeddings|responses(?:/compact|/input_tokens)?)){_TAIL}"
_MESSAGES = f".*?(/(?i:messages(?:/count_tokens)?)){_TAIL}"

_UNDECIDED = (
    "The gateway has no route for this request, so it was not forwarded. Either the router did not decide it, or "
    "Envoy's configuration is older than the resources: run `routedctl envoy-config` again."
)
_NO_DEFAULT = "This request is for no known tier, and there is no default upstream. Use a listed model, or --upstream."


def route_configuration(destinations: Iterable[Destination], default: Origin | None) -> Config:
    routes = [route for destination in destinations for route in destination_routes(destination)]
    if default:
        routes += destination_routes(Destination(DEFAULT_TIER, default))
    else:
        routes.append(_refuse("no-default-upstream", _NO_DEFAULT, _equals(TIER_HEADER, DEFAULT_TIER)))
    return {
        "name": "routed",
        "request_headers_to_remove": [TIER_HEADER, UPSTREAM_HEADER, "x-envoy-external-address", "x-envoy-internal"],
        **decision_headers(),
        "virtual_hosts": [{"name": "routed", "domains": ["*"], "routes": [*routes, *undecided_routes()]}],
    }


def decision_headers() -> Config:
    """Replaces the upstream's headers of these names with the router's, or with nothing."""
    return {
        "response_headers_to_remove": list(DECISION_HEADERS),
        "response_headers_to_add": [
            set_header(name, f"%DYNAMIC_METADATA({METADATA_NAMESPACE}:{name})%") for name in DECISION_HEADERS
        ],
    }


def undecided_routes() -> list[Config]:
    """Every request starts on one of these, and only a decision moves it off."""
    unbuffered = {BUFFER_FILTER: typed("extensions.filters.http.buffer.v3.BufferPerRoute", disabled=True)}
    return [
        _refuse("undecided-upgrade", _UNDECIDED, _present("upgrade")) | {"typed_per_filter_config": unbuffered},
        _refuse("undecided", _UNDECIDED),
    ]


def destination_routes(destination: Destination) -> list[Config]:
    """The URL is a base URL as an SDK takes it: OpenAI's includes the version, Anthropic's does not."""
    base = destination.origin.path
    if not (destination.upstream or base):
        # A gateway may give a prefix such as /anthropic a meaning of its own.
        return [_route(destination, "any", {"prefix": "/"})]
    key = destination.upstream and destination.upstream.api_key_env
    bearer = {"authorization": f"Bearer %ENVIRONMENT({key})%"} if key else {}
    api_key = {"x-api-key": f"%ENVIRONMENT({key})%"} if key else {}
    versioned = base if base.endswith("/v1") else f"{base}/v1"
    # Any other path keeps what follows the base or /v1.
    rest = (f"(?:{re.escape(base)}|.*?/v1)?(/.*)", base) if base else (".*?(/v1/.*)", "")
    anthropic_sdk = _present("anthropic-version")
    return [
        _route(destination, "messages", _matches(_MESSAGES), (_MESSAGES, versioned), api_key),
        _route(destination, "openai", _matches(_OPENAI), (_OPENAI, base or "/v1"), bearer),
        _route(destination, "other-anthropic", {"prefix": "/"}, (".*?/v1(/.*)", versioned), api_key, anthropic_sdk),
        _route(destination, "other", {"prefix": "/"}, rest, bearer),
    ]


def _route(
    destination: Destination,
    api: str,
    path: Config,
    rewrite: tuple[str, str] | None = None,
    credentials: dict[str, str] | None = None,
    *conditions: Config,
) -> Config:
    origin, upstream = destination.origin, destination.upstream
    # No route timeout: it would cut a long answer. The connection manager's idle timeout ends a silent one.
    action: Config = {"cluster": origin.cluster, "timeout": "0s", "host_rewrite_literal": origin.authority}
    if rewrite:
        pattern, prefix = rewrite
        action["regex_rewrite"] = {"pattern": {"regex": f"^{pattern}$"}, "substitution": rf"{prefix}\1"}
    address = _equals(UPSTREAM_HEADER, upstream.digest) if upstream else _present(UPSTREAM_HEADER, False)
    route = {
        "name": f"{destination.tier}/{api}",
        "match": path | {"headers": [_equals(TIER_HEADER, destination.tier), address, *conditions]},
        "route": action,
    }
    return route | _own_credentials(credentials or {}) if upstream else route


def _own_credentials(credentials: dict[str, str]) -> Config:
    parameters = typed(
        "extensions.filters.http.header_mutation.v3.HeaderMutationPerRoute",
        mutations={"query_parameter_mutations": [{"remove": name} for name in CALLER_PARAMETERS]},
    )
    return {
        "request_headers_to_remove": list(CALLER_HEADERS),
        "request_headers_to_add": [set_header(name, value) for name, value in credentials.items()],
        "typed_per_filter_config": {MUTATION_FILTER: parameters},
    }


def _refuse(name: str, message: str, *conditions: Config) -> Config:
    answer = Refusal(Problem.UNAVAILABLE, message).response()
    return {
        "name": name,
        "match": {"prefix": "/", **({"headers": list(conditions)} if conditions else {})},
        "direct_response": {"status": answer.status, "body": {"inline_string": answer.body.decode()}},
        "response_headers_to_add": [set_header("content-type", "application/json")],
    }


def _matches(pattern: str) -> Config:
    return {"safe_regex": {"regex": pattern}}


def _equals(header: str, value: str) -> Config:
    return {"name": header, "string_match": {"exact": value}}


def _present(header: str, present: bool = True) -> Config:
    return {"name": header, "present_match": present}
