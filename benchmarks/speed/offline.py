"""The engine alone, with no Envoy and no body."""

import time
from statistics import quantiles

from benchmarks.speed import BenchmarkError, resources
from benchmarks.speed.bodies import PATH
from decision.engine import decide
from decision.facts import Caller, Facts, RequestFacts
from decision.findings import Findings
from decision.vocabulary import TASKS, Api, Capability, Complexity, Entity, Outcome

_DECISIONS_A_ROUND = 2000


def engine(rounds: int) -> dict[str, float]:
    """50 tiers, 5 policies, a class active. In CPU time: the engine never waits, except for a busy machine."""
    snapshot, seconds = resources.snapshot(50, 5), []
    for number in range(rounds * _DECISIONS_A_ROUND):
        request = RequestFacts(Api.CHAT, (PATH,), "auto", needs=(Capability.CHAT,), input_tokens=20 + number)
        facts = Facts(request, Caller(f"tenant-{number}"))
        findings = Findings(TASKS[number % len(TASKS)], Complexity.MEDIUM, number % 5000 / 10_000, (Entity.IBAN,))
        began = time.process_time()
        decision = decide(snapshot, facts, findings).decision
        seconds.append(time.process_time() - began)
        if (decision.outcome, decision.data_class) != (Outcome.ROUTE, "personal"):
            raise BenchmarkError(f"the engine's case is not routed under a data class: {decision.reason}")
    return {"p95Us": quantiles(seconds, n=100)[94] * 1e6}
