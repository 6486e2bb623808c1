"""Makes routes demand the router's mark, for gateways whose routes can be in force without our filters.

Envoy Gateway's policies can be deleted while its routes stay. Envoy can take Istio's routes and reject the listener.
A caller's own routing headers would then be enough to reach an upstream.
"""

from routed_extproc.gateway.common import Config, set_header
from routed_extproc.ground.contract import MARK, WANTS_MARK_HEADER

ASK_FOR_MARK = set_header(WANTS_MARK_HEADER, "1")


def demand_mark(manager: Config) -> None:
    """Changes plain Envoy's connection manager in place."""
    [early] = manager["early_header_mutation_extensions"]
    early["typed_config"]["mutations"].append({"append": ASK_FOR_MARK})
    name, value = MARK
    for route in manager["route_config"]["virtual_hosts"][0]["routes"]:
        if "route" in route:
            route["match"]["headers"].append({"name": name, "string_match": {"exact": value}})
