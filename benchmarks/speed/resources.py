"""Resources of any size, under which every detector runs and every policy has to be looked at."""

import json
from random import Random

from decision.snapshot import Snapshot
from decision.vocabulary import Entity
from tests.support.resources import resource, snapshot_of


def resources(tiers: int = 6, policies: int = 1) -> str:
    random = Random(0)
    personal = resource(
        "DataClass",
        "personal",
        rank=3,
        detection={"piiEntities": list(Entity)},
        constraints={"requireJurisdiction": ["EU"], "forbidCloudActExposed": True},
    )
    documents = [personal, *(_tier(number, random) for number in range(tiers)), *map(_policy, range(policies))]
    return "\n---\n".join(map(json.dumps, documents))


def snapshot(tiers: int = 6, policies: int = 1) -> Snapshot:
    return snapshot_of(resources(tiers, policies))


def _tier(number: int, random: Random) -> dict:
    in_eu = {"jurisdiction": "EU", "operatorControl": "eu-entity", "allowedDataClasses": ["personal"]}
    price = round(random.uniform(0.1, 5), 2)
    return resource(
        "ModelTier",
        f"tier-{number}",
        gatewayModel=f"model-{number}",
        capabilities=["chat", "tools", "json"],
        contextWindow=4_000_000,
        cost={"inputPerMillion": price, "outputPerMillion": price * 4},
        quality={"baseline": round(random.uniform(0.65, 0.95), 2)},
        latency={"p50Ms": random.randrange(200, 2000)},
        sovereignty={"jurisdiction": "US", "operatorControl": "us-entity"} if number % 2 else in_eu,
    )


def _policy(number: int) -> dict:
    """Only the last in priority matches."""
    return resource(
        "RoutingPolicy",
        f"policy-{number}",
        priority=number,
        match={"modelAliases": ["auto"], **({"tenants": [f"team-{number}-*"]} if number else {})},
        hardConstraints={"denyIfRiskScoreAbove": 0.95},
        objective={"mode": "balanced", "qualityFloor": 0.7},
    )
