"""Failover: a listener in front that holds the request, and sends it again to the one that has it decided.

    caller -> front listener -> (inside Envoy, once for each attempt) -> deciding listener -> provider

Each attempt starts from the caller's own bytes and meets every check, so nothing of one tier's reaches the next.
"""

from decision.vocabulary import MOST_ATTEMPTS
from routed_extproc.dialects.failures import FAILURE_KEY
from routed_extproc.gateway.clusters import MAX_AT_ONCE, base_cluster, http_protocol
from routed_extproc.gateway.common import Config, extension, lua_filter, seconds, set_header, upstream_codec
from routed_extproc.gateway.cors import CORS_FILTER
from routed_extproc.gateway.filters import EXT_PROC_FILTER
from routed_extproc.ground.contract import (
    ANSWER_NAMESPACE,
    ATTEMPT_NAMESPACE,
    FIRST_ATTEMPT,
    METADATA_NAMESPACE,
    OFFER_KEY,
    TRIED_KEY,
)

# The deciding listener, its statistics, and the cluster that leads to it.
ATTEMPTS = "routed_attempts"

# These never leave Envoy. failover.lua says what they mean.
_TRIED, _OFFER, _FAILED, _RETRY = "x-routed-tried", "x-routed-offer", "x-routed-failed", "x-routed-retry"
# Envoy allows 100 headers and 60 KiB from callers and providers. Between the listeners, ours come on top.
_MOST_HEADERS, _MOST_HEADER_KB = 200, 128
# The settings of the one connection manager that go to only one of the two.
_DECIDING_ONLY = (
    "route_config",
    "scoped_routes",
    "access_log",
    "access_log_options",
    "normalize_path",
    "merge_slashes",
)
_FRONT_ONLY = ("http_protocol_options", "http2_protocol_options", "request_headers_timeout", "request_timeout")


def with_failover(config: Config) -> Config:
    """Splits the one listener of a configuration in two. Its routes must come from `passing_offers`."""
    resources = config["static_resources"]
    [listener] = resources["listeners"]
    [network_filter] = listener["filter_chains"][0]["filters"]
    manager, buffer = network_filter["typed_config"], listener["per_connection_buffer_limit_bytes"]

    def chains(settings: Config) -> Config:
        return {"filter_chains": [{"filters": [network_filter | {"typed_config": settings}]}]}

    # A stop drains only this one, so that requests under way keep their attempts.
    front = listener | {"traffic_direction": "INBOUND"} | chains(_front(manager, buffer))
    # It has no socket, so nothing outside Envoy can reach it.
    deciding = {"name": ATTEMPTS, "internal_listener": {}, "per_connection_buffer_limit_bytes": buffer}
    internal = extension(
        "envoy.bootstrap.internal_listener", "extensions.bootstrap.internal_listener.v3.InternalListener"
    )
    return config | {
        "static_resources": {
            "listeners": [front, deciding | chains(_deciding(manager))],
            "clusters": [*resources["clusters"], _cluster()],
        },
        "bootstrap_extensions": [internal],
    }


def passing_offers(table: Config) -> Config:
    """The route configuration, with the router's offer of another attempt on all that comes back from an upstream."""
    offer = set_header(_OFFER, f"[%DYNAMIC_METADATA({METADATA_NAMESPACE}:{OFFER_KEY})%]")
    [host] = table["virtual_hosts"]
    routes = [
        each | {"response_headers_to_add": [*each.get("response_headers_to_add", ()), offer]}
        if "route" in each
        else each
        for each in host["routes"]
    ]
    return table | {"virtual_hosts": [host | {"routes": routes}]}


def _front(manager: Config, buffer: int) -> Config:
    *filters, router = manager["http_filters"]
    retries = {
        "retry_on": "retriable-headers",
        "retriable_headers": [{"name": _RETRY, "present_match": True}],
        "num_retries": MOST_ATTEMPTS - 1,
        "retry_back_off": {"base_interval": "0.001s"},
    }
    route = {"match": {"prefix": "/"}, "route": {"cluster": ATTEMPTS, "timeout": "0s", "retry_policy": retries}}
    host = {"name": "routed", "domains": ["*"], "request_body_buffer_limit": buffer, "routes": [route]}
    table = {
        "name": "routed",
        "request_headers_to_remove": [_TRIED],
        "response_headers_to_remove": [_OFFER, _FAILED, _RETRY],
        "virtual_hosts": [host],
    }
    # The deciding listener must be the one to end a silent attempt.
    silence = float(manager["stream_idle_timeout"].removesuffix("s"))
    return {key: value for key, value in manager.items() if key not in _DECIDING_ONLY} | {
        "stream_idle_timeout": seconds(silence * MOST_ATTEMPTS),
        "http_filters": [*(each for each in filters if each["name"] == CORS_FILTER), router],
        "route_config": table,
    }


def _deciding(manager: Config) -> Config:
    filters = [_told_of_attempts(each) for each in manager["http_filters"] if each["name"] != CORS_FILTER]
    return {key: value for key, value in manager.items() if key not in _FRONT_ONLY} | {
        "stat_prefix": ATTEMPTS,
        "codec_type": "HTTP1",
        # The caller learns of a broken stream only after this.
        "delayed_close_timeout": "0.1s",
        "max_request_headers_kb": _MOST_HEADER_KB,
        "common_http_protocol_options": {
            "max_headers_count": _MOST_HEADERS,
            "idle_timeout": manager["stream_idle_timeout"],
        },
        "http_filters": [_tried_filter(), _failed_filter(), *filters],
    }


def _tried_filter() -> Config:
    """Moves the note of earlier attempts into metadata. Behind another configuration, a header could be forged."""
    target = {"metadata_namespace": ATTEMPT_NAMESPACE, "key": TRIED_KEY}
    rule = {"header": _TRIED, "remove": True, "on_header_present": target}
    rule["on_header_missing"] = target | {"value": FIRST_ATTEMPT}
    kind = "extensions.filters.http.header_to_metadata.v3.Config"
    return extension("envoy.filters.http.header_to_metadata", kind, request_rules=[rule])


def _failed_filter() -> Config:
    """An answer meets it after answers.lua, which judges whether the answer is a failure."""
    constants = {"FAILED": _FAILED, "NAMESPACE": ANSWER_NAMESPACE, "FAILURE_KEY": FAILURE_KEY}
    return lua_filter("failed.lua", constants, "envoy.filters.http.lua/failed")


def _told_of_attempts(http_filter: Config) -> Config:
    if http_filter["name"] != EXT_PROC_FILTER:
        return http_filter
    settings = http_filter["typed_config"]
    namespaces = settings["metadata_options"]
    forwarded = [*namespaces.get("forwarding_namespaces", {}).get("untyped", ()), ATTEMPT_NAMESPACE]
    namespaces = namespaces | {"forwarding_namespaces": {"untyped": forwarded}}
    return http_filter | {"typed_config": settings | {"metadata_options": namespaces}}


def _cluster() -> Config:
    constants = {"TRIED": _TRIED, "OFFER": _OFFER, "FAILED": _FAILED, "RETRY": _RETRY}
    listener = {"envoy_internal_address": {"server_listener_name": ATTEMPTS}}
    return base_cluster(ATTEMPTS, [listener], max_retries=MAX_AT_ONCE) | {
        # HTTP/1.1 gives each attempt its own connection, so no caller's trouble reaches another's.
        "typed_extension_protocol_options": http_protocol(
            explicit_http_config={"http_protocol_options": {}},
            common_http_protocol_options={
                # A connection that was kept can have stopped reading after a 413, or lead to a replaced listener.
                # This side must be the one to close: the other would cut an answer that is read slowly.
                "max_requests_per_connection": 1,
                "max_headers_count": _MOST_HEADERS,
                "max_response_headers_kb": _MOST_HEADER_KB,
            },
            # Unlike a listener's filters, these see every attempt.
            http_filters=[lua_filter("failover.lua", constants), upstream_codec()],
        ),
    }
