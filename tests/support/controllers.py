"""Stand-ins for istiod and Envoy Gateway: each turns our manifests into a configuration that real Envoy runs.

They do only what our manifests ask for, in the way that the real controllers' sources say. They are no proof of what
the real ones do.
"""

import copy
import functools
import operator
import re

from ruamel.yaml import YAML

from routed_extproc.gateway.common import extension, set_header, typed
from routed_extproc.gateway.manifests import manager_of
from routed_extproc.ground.addresses import Address
from tests.support.cli import routedctl

MANAGER = "envoy.filters.network.http_connection_manager"
HTTP = "extensions.filters.http"
HTTP_OPTIONS = "extensions.upstreams.http.v3.HttpProtocolOptions"
# The host and port of the routers' Service, by default.
ROUTERS = ("routed.routed.svc.cluster.local", 9002)
# Some of the HTTP filters in istio/proxy's extensions_build_config.bzl. Look a filter up there before adding it.
ISTIOS_FILTERS = {
    f"envoy.filters.http.{name}"
    for name in ("buffer", "ext_proc", "header_mutation", "header_to_metadata", "json_to_metadata", "jwt_authn", "lua")
} | {"envoy.filters.http.router"}
UNDERSCORES = {"Allow": "ALLOW", "DropHeader": "DROP_HEADER", "RejectRequest": "REJECT_REQUEST"}


def manifests_for(target, resources, *flags):
    result = routedctl("envoy-config", "--for", target, "--resources", resources, *flags)
    assert result.exit_code == 0, result.output
    return list(YAML(typ="safe").load_all(result.stdout))


def config_for(target, resources, extproc, *flags, **controller):
    """What Envoy runs for `envoy-config --for TARGET`, with the router on loopback at the address `extproc`."""
    if target == "envoy":
        return manifests_for(target, resources, "--extproc-addr", extproc, *flags)[0]
    services = {ROUTERS: Address.parse(str(extproc)).port}
    return CONTROLLERS[target](manifests_for(target, resources, *flags), services, **controller)


def of_kind(manifests, kind):
    return {each["metadata"]["name"]: each for each in manifests if each["kind"] == kind}


def spec_of(manifests, kind):
    [only] = of_kind(manifests, kind).values()
    return only["spec"]


def _specs(manifests, kind):
    return [each["spec"] for each in of_kind(manifests, kind).values()]


def _cluster(name, port, *, grpc=False, **more):
    endpoint = {"endpoint": {"address": {"socket_address": {"address": "127.0.0.1", "port_value": port}}}}
    if grpc:
        http2 = typed(HTTP_OPTIONS, explicit_http_config={"http2_protocol_options": {}})
        more["typed_extension_protocol_options"] = {f"envoy.{HTTP_OPTIONS}": http2}
    load = {"cluster_name": name, "endpoints": [{"lb_endpoints": [endpoint]}]}
    return {"name": name, "type": "STATIC", "connect_timeout": "5s", "load_assignment": load, **more}


def _base(manifests, clusters, buffer, router_settings, **settings):
    [declared] = spec_of(manifests, "Gateway")["listeners"]
    manager = extension(
        MANAGER,
        "extensions.filters.network.http_connection_manager.v3.HttpConnectionManager",
        stat_prefix="gateway",
        use_remote_address=True,
        normalize_path=True,
        http_filters=[extension("envoy.filters.http.router", f"{HTTP}.router.v3.Router", **router_settings)],
        **settings,
    )
    listener = {
        "address": {"socket_address": {"address": "127.0.0.1", "port_value": declared["port"]}},
        "per_connection_buffer_limit_bytes": buffer,
        "filter_chains": [{"filters": [manager]}],
    }
    runtime = {"layers": [{"name": "base", "static_layer": {"re2.max_program_size.error_level": 32768}}]}
    config = {"static_resources": {"listeners": [listener], "clusters": clusters}, "layered_runtime": runtime}
    return config | {"node": {"id": "gateway", "cluster": "gateway"}}, listener, manager


def _merge(into, patch):
    """As protobuf merges: messages field by field, and lists end to end."""
    for key, value in patch.items():
        if isinstance(value, dict):
            _merge(into.setdefault(key, {}), value)
        elif isinstance(value, list):
            into.setdefault(key, []).extend(value)
        else:
            assert value, f"a merge cannot set {key} to a zero value"
            into[key] = value


def _position(filters, match):
    where = match["listener"]["filterChain"]["filter"]
    assert where["name"] == MANAGER
    return [each["name"] for each in filters].index(where["subFilter"]["name"])


def istio(manifests, services, *, listener_rejected=False):
    """`services` gives the loopback port of each Service's host and port. Every other host name is loopback too."""
    clusters = [_cluster(f"outbound|{port}||{host}", at, grpc=True) for (host, port), at in services.items()]
    stray = {"match": {"prefix": "/stray"}, "direct_response": {"status": 200}}
    table = {"virtual_hosts": [{"name": "*:80", "domains": ["*"], "routes": [stray]}]}
    settings = {"stream_idle_timeout": "0s", "upgrade_configs": [{"upgrade_type": "websocket"}], "route_config": table}
    config, listener, manager = _base(manifests, clusters, 2**20, {}, **settings)
    # As in Istio's envoy_bootstrap.json.
    internal = "extensions.bootstrap.internal_listener.v3.InternalListener"
    config["bootstrap_extensions"] = [extension("envoy.bootstrap.internal_listener", internal, buffer_size_kb=64)]
    filters = manager["typed_config"]["http_filters"]
    mesh = ("x-envoy-peer-metadata", "x-envoy-peer-metadata-id", "x-forwarded-client-cert")
    peer = [{"append": set_header(name, "mesh")} for name in mesh]
    exchange = {"mutations": {"request_mutations": peer}}
    filters.insert(0, extension("istio.metadata_exchange", f"{HTTP}.header_mutation.v3.HeaderMutation", **exchange))

    for each in copy.deepcopy(spec_of(manifests, "EnvoyFilter")["configPatches"]):
        assert each["match"]["context"] == "GATEWAY"
        value = each["patch"].get("value")
        match each["applyTo"], each["patch"]["operation"]:
            case "LISTENER", "ADD":
                assert {one["name"].partition("/")[0] for one in manager_of(value)["http_filters"]} <= ISTIOS_FILTERS
                config["static_resources"]["listeners"].append(value)
            case ("LISTENER" | "NETWORK_FILTER" | "HTTP_FILTER", _) if listener_rejected:
                pass
            case "LISTENER", "MERGE":
                _merge(listener, value)
            case "NETWORK_FILTER", "MERGE":
                _merge(manager, value)
            case "HTTP_FILTER", "INSERT_BEFORE":
                assert value["name"].partition("/")[0] in ISTIOS_FILTERS
                filters.insert(_position(filters, each["match"]), value)
            case "HTTP_FILTER", "MERGE":
                _merge(filters[_position(filters, each["match"])], value)
            case "CLUSTER", "ADD":
                [endpoint] = value["load_assignment"]["endpoints"][0]["lb_endpoints"]
                endpoint["endpoint"]["address"].get("socket_address", {})["address"] = "127.0.0.1"
                clusters.append(value)
            case "VIRTUAL_HOST", "REMOVE":
                table["virtual_hosts"].clear()
            case "VIRTUAL_HOST", "ADD":
                table["virtual_hosts"].append(value)
            case unknown:
                raise NotImplementedError(unknown)
    return config


def proxy_settings(manifests, of_the_class):
    """The Gateway's EnvoyProxy over the class's. No list in ours has a merge key, so each replaces the class's."""

    def over(base, ours):
        if not (isinstance(base, dict) and isinstance(ours, dict)):
            return ours
        return base | {key: over(base.get(key), value) for key, value in ours.items()}

    ours = spec_of(manifests, "EnvoyProxy")
    return ours if ours.get("mergeType", "Replace") == "Replace" else over(of_the_class, ours)


def envoy_gateway(manifests, services, *, patched=True):
    """`services` as for `istio`. `patched` says whether the controller allows an EnvoyPatchPolicy.

    A policy that is missing leaves the controller's defaults, and the routes stay in force.
    """
    [logging] = spec_of(manifests, "EnvoyProxy")["telemetry"]["accessLog"]["settings"]
    clusters = [_cluster(f"{host}:{port}", at, grpc=True) for (host, port), at in services.items()]
    backends = {
        name: _backend(manifests, rule) | {"name": name} for name, rule in _rules(manifests) if "backendRefs" in rule
    }
    clusters += backends.values()
    filters, buffer, settings = _filters(manifests), 32768, {}
    underscores = "RejectRequest"
    # Of several, the controller takes only the oldest.
    for client in _specs(manifests, "ClientTrafficPolicy")[:1]:
        underscores = client["headers"].get("withUnderscoresAction", underscores)
        buffer = client["connection"]["bufferLimit"]
        settings = {
            "http2_protocol_options": {"initial_stream_window_size": client["http2"]["initialStreamWindowSize"]},
            "early_header_mutation_extensions": [_early(client["headers"]["earlyRequestHeaders"])],
        }
    config, _, manager = _base(
        manifests,
        clusters,
        buffer,
        {"suppress_envoy_headers": True},
        merge_slashes=True,
        common_http_protocol_options={"headers_with_underscores_action": UNDERSCORES[underscores]},
        access_log=[_access_log(each["als"]) for each in logging["sinks"]],
        route_config={"virtual_hosts": [{"name": "all", "domains": ["*"], "routes": _routes(manifests, filters)}]},
        **settings,
    )
    manager["typed_config"]["http_filters"][:0] = filters
    resources = {
        "Listener": {"default_filter_chain": {"filters": [manager]}},
        "RouteConfiguration": manager["typed_config"]["route_config"],
    }
    for each in spec_of(manifests, "EnvoyPatchPolicy")["jsonPatches"] if patched else ():
        kind = each["type"].rpartition(".")[2]
        _json_patch(backends[each["name"]] if kind == "Cluster" else resources[kind], each["operation"])
    return config


def _json_patch(document, operation):
    def find(pointer):
        *steps, last = (int(step) if step.isdecimal() else step for step in pointer.split("/")[1:])
        return functools.reduce(operator.getitem, steps, document), last

    if "jsonPath" in operation:
        name = re.fullmatch(r"\$\.\.http_filters\[\?\(@\.name=='(.+)'\)\]", operation["jsonPath"])[1]
        filters = "/default_filter_chain/filters/0/typed_config/http_filters"
        index = [each["name"] for each in operator.getitem(*find(filters))].index(name)
        operation = operation | {"path": f"{filters}/{index}"}
    value = operation["value"] if operation["op"] == "add" else operator.getitem(*find(operation["from"]))
    parent, last = find(operation["path"])
    (parent.insert if isinstance(parent, list) else parent.__setitem__)(last, copy.deepcopy(value))


def _grpc(settings):
    [service] = settings["backendRefs"]
    name = f"{service['name']}.{service['namespace']}.svc.cluster.local:{service['port']}"
    return {"envoy_grpc": {"cluster_name": name}}


def _access_log(sink):
    common = {"log_name": sink["logName"], "grpc_service": _grpc(sink)}
    kind = "extensions.access_loggers.grpc.v3.HttpGrpcAccessLogConfig"
    return extension("envoy.access_loggers.http_grpc", kind, common_config=common)


def _early(headers):
    mutations = [{"append": set_header(**each)} for each in headers["set"]]
    mutations += [{"remove": name} for name in headers["remove"]]
    for each in headers["removeOnMatch"]:
        mutations.append({"remove_on_match": {"key_matcher": {each["type"].lower(): each["value"]}}})
    kind = "extensions.http.early_header_mutation.header_mutation.v3.HeaderMutation"
    return extension("early", kind, mutations=mutations)


def _filters(manifests):
    limit = spec_of(manifests, "BackendTrafficPolicy")["requestBuffer"]["limit"]
    return [
        *(_late(each["headers"]["lateResponseHeaders"]) for each in _specs(manifests, "ClientTrafficPolicy")),
        *(_jwt(each["jwt"]) for each in _specs(manifests, "SecurityPolicy")),
        extension("buffer", f"{HTTP}.buffer.v3.Buffer", max_request_bytes=limit) | {"disabled": True},
        *(_ext_proc(*each["extProc"]) | {"disabled": True} for each in _specs(manifests, "EnvoyExtensionPolicy")),
    ]


def _late(headers):
    late = [{"append": set_header(**each)} for each in headers["set"]]
    return extension("late", f"{HTTP}.header_mutation.v3.HeaderMutation", mutations={"response_mutations": late})


def _ext_proc(processor):
    return extension(
        "envoy.filters.http.ext_proc/0",
        f"{HTTP}.ext_proc.v3.ExternalProcessor",
        grpc_service=_grpc(processor) | {"timeout": "10s"},
        failure_mode_allow=processor["failOpen"],
        status_on_error={"code": processor["statusOnError"]},
        message_timeout=f"{int(processor['messageTimeout'].removesuffix('ms')) / 1000}s",
        processing_mode={
            "request_header_mode": "SEND",
            "request_body_mode": processor["processingMode"]["request"]["body"].upper(),
            "response_header_mode": "SEND",
            "response_body_mode": processor["processingMode"]["response"]["body"].upper(),
        },
        metadata_options={
            "receiving_namespaces": {"untyped": processor["metadata"]["writableNamespaces"]},
            "forwarding_namespaces": {"untyped": processor["metadata"].get("accessibleNamespaces", [])},
        },
    )


def _jwt(settings):
    [given] = settings["providers"]
    headers = given["extractFrom"]["headers"]
    provider = {
        "issuer": given["issuer"],
        "audiences": given["audiences"],
        "local_jwks": {"inline_string": given["localJWKS"]["inline"]},
        "from_headers": [{"name": each["name"], "value_prefix": each.get("valuePrefix", "")} for each in headers],
        "payload_in_metadata": given["name"],
        "forward": True,
    }
    rules = [{"match": {"prefix": "/"}, "requires": {"provider_name": "only"}}]
    kind = f"{HTTP}.jwt_authn.v3.JwtAuthentication"
    return extension("envoy.filters.http.jwt_authn", kind, providers={"only": provider}, rules=rules)


def _rules(manifests):
    """Each with the name of the cluster that it gets."""
    for name, route in of_kind(manifests, "HTTPRoute").items():
        for index, rule in enumerate(route["spec"]["rules"]):
            yield f"httproute/{route['metadata']['namespace']}/{name}/rule/{index}", rule


def _backend(manifests, rule):
    [name] = (each["name"] for each in rule["backendRefs"])
    [endpoint] = of_kind(manifests, "Backend")[name]["spec"]["endpoints"]
    [where] = endpoint.values()
    given = spec_of(manifests, "BackendTrafficPolicy")["tcpKeepalive"]
    keepalive = {
        "keepalive_time": int(given["idleTime"].removesuffix("s")),
        "keepalive_interval": int(given["interval"].removesuffix("s")),
        "keepalive_probes": given["probes"],
    }
    cluster = _cluster(name, where["port"], upstream_connection_options={"tcp_keepalive": keepalive})
    idle = {"idle_timeout": spec_of(manifests, "BackendTrafficPolicy")["timeout"]["http"]["connectionIdleTimeout"]}
    http = typed(HTTP_OPTIONS, explicit_http_config={"http_protocol_options": {}}, common_http_protocol_options=idle)
    cluster["typed_extension_protocol_options"] = {f"envoy.{HTTP_OPTIONS}": http}
    cluster["load_assignment"]["endpoints"][0]["lb_endpoints"][0]["endpoint"]["hostname"] = where.get("hostname", "")
    for policy in of_kind(manifests, "BackendTLSPolicy").values():
        if policy["spec"]["targetRefs"][0]["name"] == name:
            wanted = policy["spec"]["validation"]
            authorities = of_kind(manifests, "ConfigMap")[wanted["caCertificateRefs"][0]["name"]]["data"]["ca.crt"]
            validation = {
                "trusted_ca": {"inline_string": authorities},
                "match_typed_subject_alt_names": [{"san_type": "DNS", "matcher": {"exact": wanted["hostname"]}}],
            }
            cluster["transport_socket"] = extension(
                "envoy.transport_sockets.tls",
                "extensions.transport_sockets.tls.v3.UpstreamTlsContext",
                sni=wanted["hostname"],
                common_tls_context={"validation_context": validation},
            )
    return cluster


def _routes(manifests, filters):
    """Patterns go before prefixes, then longer before shorter, then more headers before fewer. Ties are reversed."""
    enabled = {each["name"]: typed("config.route.v3.FilterConfig", config={}) for each in filters if "disabled" in each}
    pairs = [(match, rule | {"cluster": name}) for name, rule in _rules(manifests) for match in rule["matches"]]

    def rank(pair):
        path = pair[0]["path"]
        return path["type"] == "RegularExpression", len(path["value"]), len(pair[0].get("headers", ()))

    return [
        {"match": _match(match), "typed_per_filter_config": enabled, **_action(manifests, rule)}
        for match, rule in sorted(pairs, key=rank)[::-1]
    ]


def _match(match):
    def text(given, otherwise):
        is_pattern = given.get("type") == "RegularExpression"
        return {"safe_regex": {"regex": given["value"]}} if is_pattern else {otherwise: given["value"]}

    headers = [{"name": each["name"], "string_match": text(each, "exact")} for each in match.get("headers", ())]
    return text(match["path"], "prefix") | {"headers": headers}


def _action(manifests, rule):
    given = {}
    for each in rule["filters"]:
        named = each.get("extensionRef")
        given |= of_kind(manifests, "HTTPRouteFilter")[named["name"]]["spec"] if named else each
    if answer := given.get("directResponse"):
        return {
            "direct_response": {"status": answer["statusCode"], "body": {"inline_string": answer["body"]["inline"]}},
            "response_headers_to_add": [
                set_header("content-type", answer["contentType"]),
                *(set_header(**each) for each in answer.get("header", {}).get("set", ())),
            ],
        }
    rewrite = given["urlRewrite"]
    action = {
        "cluster": rule["cluster"],
        "timeout": rule["timeouts"]["request"],
        "auto_host_rewrite": rewrite["hostname"]["type"] == "Backend",
        "append_x_forwarded_host": rewrite["appendXForwardedHost"],
    }
    if path := rewrite.get("path", {}).get("replaceRegexMatch"):
        action["regex_rewrite"] = {"pattern": {"regex": path["pattern"]}, "substitution": path["substitution"]}
    return {
        "route": action,
        "request_headers_to_remove": given["requestHeaderModifier"]["remove"],
        "request_headers_to_add": [set_header(**each) for each in given["requestHeaderModifier"].get("set", ())],
        "response_headers_to_remove": given["responseHeaderModifier"]["remove"],
    }


CONTROLLERS = {"istio": istio, "envoy-gateway": envoy_gateway}
