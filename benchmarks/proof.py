"""Times `routedctl prove` on 50 tiers, 20 policies and 6 classes: `python -m benchmarks.proof`."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from decision.vocabulary import Entity
from tests.support.resources import resource

TIERS, POLICIES, CLASSES = 50, 20, 6


def fleet() -> list[dict]:
    """Every claim holds, so no search stops early. All tiers compete under every policy."""
    classes = [
        resource(
            "DataClass",
            f"class-{index}",
            rank=index,
            detection={"piiEntities": list(Entity)[index : index + 2]},
            constraints={"requireJurisdiction": ["EU"], "forbidCloudActExposed": index > 2},
        )
        for index in range(CLASSES)
    ]
    tiers = [
        resource(
            "ModelTier",
            f"tier-{index}",
            gatewayModel=f"model-{index}",
            capabilities=["chat", "tools", "vision"] if index % 10 else ["embeddings"],
            embeddingSpace="shared",
            contextWindow=100_000,
            cost={"inputPerMillion": 1 + index, "outputPerMillion": 2 + index},
            security={"maxRiskScore": 0.5 + index % 5 / 10},
            sovereignty={"jurisdiction": "US", "operatorControl": "us-entity"}
            if index % 3 == 2
            else {
                "jurisdiction": "EU",
                "operatorControl": "eu-entity",
                "allowedDataClasses": [f"class-{each}" for each in range(CLASSES - index % 2)],
            },
        )
        for index in range(TIERS)
    ]
    policies = [
        resource(
            "RoutingPolicy",
            f"policy-{index}",
            priority=index,
            overridable=index == 0,
            match={"tenants": [f"team-{index}-*"] if index else [], "modelAliases": ["auto"]},
            hardConstraints={"denyIfRiskScoreAbove": 0.9},
            fallbackDecision={"tier": "tier-4"},
        )
        for index in range(POLICIES)
    ]
    return classes + tiers + policies


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "fleet.json")
        file.write_text(json.dumps(fleet()))
        started = time.perf_counter()
        command = [Path(sys.executable).with_name("routedctl"), "prove", "--json", file]
        report = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
        seconds = time.perf_counter() - started
    print(
        f"prove: {TIERS} tiers, {POLICIES} policies, {CLASSES} classes; {len(report['claims'])} claims, "
        f"{report['decisions']:,} decisions, {seconds:.1f} s as a whole process"
    )


if __name__ == "__main__":
    main()
