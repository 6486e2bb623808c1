"""How much Thompson sampling saves when the tier with the best priors turns slow: python -m benchmarks.regret

A seeded simulation on the real engine and posteriors. Regret is the mean latency of the tier that was chosen less that
of the best tier at the time, averaged over requests.
"""

import argparse
import json
import math
from collections import deque
from random import Random
from statistics import fmean
from typing import NamedTuple

from decision.engine import decide
from decision.facts import Facts, Live, RequestFacts
from decision.findings import Findings
from decision.snapshot import Snapshot
from decision.vocabulary import Api, Capability
from routed_extproc.live.conditions import Conditions
from routed_extproc.live.ticket import Ending, Prices, Report, Ticket
from tests.support.resources import resource, snapshot_of

REQUESTS_PER_SECOND = 5
PHASE_REQUESTS = 3000
DECLARED_MS = {"favourite": 300, "second": 600, "third": 1200}
# The true medians.
PHASES = {"as declared": DECLARED_MS, "favourite slow": DECLARED_MS | {"favourite": 2400}, "recovered": DECLARED_MS}
SCATTER = 0.4

_REQUEST = RequestFacts(Api.CHAT, ("/v1/chat/completions",), "auto", needs=(Capability.CHAT,), input_tokens=200)
_FINDINGS = Findings(risk_score=0)


class Result(NamedTuple):
    share_of_best: float
    regret_ms_per_request: float


def snapshot_for(exploration: str) -> Snapshot:
    alike = {
        "capabilities": ["chat"],
        "contextWindow": 100_000,
        "cost": {"inputPerMillion": 1, "outputPerMillion": 4},
        "sovereignty": {"jurisdiction": "EU", "operatorControl": "eu-entity"},
    }
    tiers = [
        resource("ModelTier", name, gatewayModel=name, latency={"p50Ms": ms}, **alike)
        for name, ms in DECLARED_MS.items()
    ]
    objective = {"mode": "balanced", "exploration": exploration}
    policy = resource("RoutingPolicy", "all", match={"modelAliases": ["auto"]}, objective=objective)
    return snapshot_of(json.dumps([*tiers, policy]))


def simulate(snapshot: Snapshot, seed: int, requests: int = PHASE_REQUESTS) -> dict[str, Result]:
    random, conditions, now, results = Random(seed), Conditions(), 0.0, {}
    # An outcome is heard only once its answer has come.
    pending: deque[tuple[float, Report]] = deque()
    for phase, medians in PHASES.items():
        chosen = []
        for _ in range(requests):
            now += 1 / REQUESTS_PER_SECOND
            conditions.hear([report for due, report in pending if due <= now], now)
            pending = deque(each for each in pending if each[0] > now)
            live = Live(draws=conditions.draws(snapshot.tiers.values(), now, random))
            decision = decide(snapshot, Facts(_REQUEST, live=live), _FINDINGS).decision
            tier = snapshot.tiers[decision.selected_tier or ""]
            latency = random.lognormvariate(math.log(medians[tier.name]), SCATTER)
            estimate, output = round((decision.estimated_cost_eur or 0) * 1e6), random.lognormvariate(4.5, 0.8)
            ticket = Ticket("", tier.name, 1, int(now * 1000), estimate, Prices.of(tier))
            report = Report(decision.id, ticket, Ending.SUCCEEDED, 200, latency, latency, 200, round(output))
            pending.append((now + latency / 1000, report))
            chosen.append(medians[tier.name])
        best = min(medians.values())
        results[phase] = Result(chosen.count(best) / requests, (fmean(chosen) - best) * math.exp(SCATTER**2 / 2))
    return results


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=10)
    seeds = range(max(1, parser.parse_args().seeds))
    print("| Phase | Scoring | To the best tier | Worst seed | Regret per request |\n|---|---|---|---|---|")
    snapshots = {"fixed": snapshot_for("none"), "Thompson": snapshot_for("thompson")}
    runs = {name: [simulate(snapshot, seed) for seed in seeds] for name, snapshot in snapshots.items()}
    for phase in PHASES:
        for name, results in runs.items():
            shares, regrets = zip(*(each[phase] for each in results), strict=True)
            print(f"| {phase} | {name} | {fmean(shares):.1%} | {min(shares):.1%} | {fmean(regrets):.0f} ms |")


if __name__ == "__main__":
    main()
