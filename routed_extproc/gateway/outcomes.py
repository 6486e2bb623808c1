"""How outcomes reach the router: filters that copy usage and ids out of answers, and the access logs that send them."""

from collections.abc import Iterable
from functools import reduce

from routed_extproc.dialects import failures
from routed_extproc.dialects.apis import DIALECTS
from routed_extproc.dialects.content import density
from routed_extproc.dialects.content.dialect import EACH, Lookup
from routed_extproc.dialects.usage import COMPACTION, COUNTS, STREAMED
from routed_extproc.gateway.clusters import router_cluster
from routed_extproc.gateway.common import Config, extension, lua_filter, seconds, set_header
from routed_extproc.gateway.options import GatewayOptions
from routed_extproc.ground.contract import ANSWER_NAMESPACE, EXPOSURE_KEY, METADATA_NAMESPACE, TICKET_KEY, URGENT_KEY

OUTCOMES_CLUSTER = "routed_outcomes"
_FLUSH_SECONDS = 0.1
# How often a request that is still running is reported, which renews its slot.
_HEARTBEAT_SECONDS = 3
# How much of a JSON answer Envoy can hold. One that states a length is held only if that is less.
LARGEST_HELD_ANSWER_BYTES = 128 * 2**20

_BATCH_BYTES = 2**19
# A Responses stream ends with an event that repeats the whole answer.
_LARGEST_EVENT_BYTES = 16 * 2**20
# In the tree of keys, it marks a place whose text the model wrote.
_TEXT = "$"
_GENERATING_ENDINGS = [route.ending for dialect in DIALECTS for route in dialect.routes if route.generates]
_GENERATING = rf"(?i)[^?]*({'|'.join(_GENERATING_ENDINGS)}|/conversations)/?(\?.*)?"
_UNDER_A_MEGABYTE = "[0-9]{1,6}"
_FROM_100_MEGABYTES = "[0-9]{9,}"


def outcomes_cluster(options: GatewayOptions) -> Config:
    """The same workers. In their own cluster, a stream that never ends would count as a request and skew the load."""
    return router_cluster(options, OUTCOMES_CLUSTER)


def access_logs() -> Config:
    """Fields of the connection manager. Outcomes go in batches, except those that a next request may be waiting for."""
    not_urgent = _metadata_filter(URGENT_KEY, {"bool_match": False}, if_absent=True)
    return {
        "access_log": [
            _access_log("routed", {"and_filter": {"filters": [_has(TICKET_KEY), not_urgent]}}, _BATCH_BYTES),
            _access_log("routed-urgent", _has(URGENT_KEY), 0),
        ],
        "access_log_options": {"access_log_flush_interval": seconds(_HEARTBEAT_SECONDS)},
    }


def answer_filters() -> list[Config]:
    """They go last before the router filter, and need `room_for_answers`. An answer meets the last one first."""
    return [_lua_filter(), _json_filter()]


def room_for_answers() -> Config:
    """Fields of a virtual host. A stream has one limit for both directions, which the buffer filter sets for requests.

    Despite its name this raises it for the answer: it applies once a decision has moved the request to its route.
    """
    return {"request_body_buffer_limit": LARGEST_HELD_ANSWER_BYTES}


def readable_answers() -> Config:
    """Fields of a route configuration. The filters cannot read a compressed answer, so providers are asked for none.

    Envoy's decompressor is no way out: an answer hangs when it is followed by a filter that buffers.
    """
    return {"request_headers_to_add": [set_header("accept-encoding", "identity")]}


def _access_log(name: str, condition: Config, buffer_bytes: int) -> Config:
    common = {
        "log_name": name,
        "grpc_service": {"envoy_grpc": {"cluster_name": OUTCOMES_CLUSTER}},
        "transport_api_version": "V3",
        "buffer_flush_interval": seconds(_FLUSH_SECONDS),
        "buffer_size_bytes": buffer_bytes,
    }
    kind = "extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig"
    return extension("envoy.access_loggers.http_grpc", kind, common_config=common) | {"filter": condition}


def _has(key: str) -> Config:
    return _metadata_filter(key, {"present_match": True}, if_absent=False)


def _metadata_filter(key: str, value: Config, *, if_absent: bool) -> Config:
    matcher = {"filter": METADATA_NAMESPACE, "path": [{"key": key}], "value": value}
    return {"metadata_filter": {"matcher": matcher, "match_if_key_not_found": if_absent}}


def _rules(lookups: Iterable[Lookup]) -> list[Config]:
    def rule(fact: str, keys: tuple[str, ...]) -> Config:
        target = {
            "metadata_namespace": ANSWER_NAMESPACE,
            "key": fact,
            "type": "NUMBER" if fact in COUNTS else "STRING",
        }
        return {"selectors": [{"key": each} for each in keys], "on_present": target}

    return [rule(*lookup) for lookup in dict.fromkeys(lookups)]


def _lua_filter() -> Config:
    """It reads streams for every gateway, since Istio's build of Envoy has no sse_to_metadata."""
    tables = ("FAILURE_KEY", "STATUSES", "TIERS_CODES", "CALLERS_WORDS", "TIERS_OPENINGS", "MISSING_MODEL_OPENINGS")
    texts = [(STREAMED, (*keys, _TEXT)) for dialect in DIALECTS for keys in dialect.answers.streamed]
    constants = {
        "NAMESPACE": ANSWER_NAMESPACE,
        "LARGEST_EVENT": _LARGEST_EVENT_BYTES,
        "COUNTS": dict.fromkeys(COUNTS, True),
        "COMPACTION": COMPACTION,
        "IN_EVENTS": _tree([*(each for dialect in DIALECTS for each in dialect.answers.in_events), *texts]),
        "EACH": EACH,
        "TEXT": _TEXT,
        "STREAMED": STREAMED,
        "BYTE_CLASSES": density.CLASS_AS_HEX.decode(),
        "PAIR_WEIGHTS": density.WEIGHTS.hex(),
        "PARTS_OF_A_TOKEN": density.PARTS_OF_A_TOKEN,
        "DECISION_NAMESPACE": METADATA_NAMESPACE,
        "EXPOSURE_KEY": EXPOSURE_KEY,
        "IN_ERRORS": _tree(failures.IN_ERRORS),
        "BUSY_STATUSES": dict.fromkeys(failures.BUSY_STATUSES, True),
        **{name: getattr(failures, name) for name in tables},
    }
    return lua_filter("answers.lua", constants)


def _tree(lookups: Iterable[Lookup]) -> Config:
    root: Config = {}
    for fact, (*parents, last) in lookups:
        reduce(lambda tree, key: tree.setdefault(key, {}), parents, root)[last] = fact
    return root


def _json_filter() -> Config:
    """It holds an answer back until its end, and fails one that outgrows the buffer. So it skips what may be huge."""
    rules = {
        "rules": _rules(each for dialect in DIALECTS for each in dialect.answers.whole),
        "allow_content_types_regex": {"regex": r"(?i)application/json\s*(;.*)?"},
    }
    name = "envoy.filters.http.json_to_metadata"
    small = _header_matches("Response", "content-length", _UNDER_A_MEGABYTE)
    too_large = _header_matches("Response", "content-length", _FROM_100_MEGABYTES)
    generating = _header_matches("Request", ":path", _GENERATING)
    generated = {"and_matcher": {"predicate": [generating, {"not_matcher": too_large}]}}
    skip = extension("skip", "extensions.filters.common.matcher.action.v3.SkipFilter")
    rule = {
        "predicate": {"not_matcher": {"or_matcher": {"predicate": [generated, small]}}},
        "on_match": {"action": skip},
    }
    return extension(
        name,
        "extensions.common.matching.v3.ExtensionWithMatcher",
        extension_config=extension(
            name, "extensions.filters.http.json_to_metadata.v3.JsonToMetadata", response_rules=rules
        ),
        xds_matcher={"matcher_list": {"matchers": [rule]}},
    )


def _header_matches(side: str, name: str, pattern: str) -> Config:
    header = extension(name, f"type.matcher.v3.Http{side}HeaderMatchInput", header_name=name)
    return {"single_predicate": {"input": header, "value_match": {"safe_regex": {"google_re2": {}, "regex": pattern}}}}
