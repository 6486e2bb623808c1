"""The rows that need no Envoy."""

import asyncio
import os
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import cycle, islice
from pathlib import Path
from statistics import median, quantiles

from benchmarks.speed import BenchmarkError, resources
from benchmarks.speed.bodies import PATH, WORKLOADS
from decision.engine import decide
from decision.facts import Caller, Facts, RequestFacts
from decision.findings import Findings
from decision.snapshot import Snapshot
from decision.vocabulary import TASKS, Api, Capability, Complexity, Entity, Outcome
from routed_extproc.ground.traffic import Incoming
from routed_extproc.offline.scaffold import write_starter
from routed_extproc.serving.answers import answer
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.pipeline import Pipeline

Step = Callable[[], object]


def engine(rounds: int) -> dict[str, float]:
    """50 tiers, 5 policies, a class active. In CPU time: the engine never waits, except for a busy machine."""
    step = _decisions(resources.snapshot(50, 5))
    cuts = [quantiles([_cpu_seconds(step, 1) for _ in range(5000)], n=100) for _ in range(rounds)]
    return {f"p{rank}Us": median(each[rank - 1] for each in cuts) * 1e6 for rank in (50, 95, 99)}


def scaling(rounds: int) -> dict[str, dict[str, float]]:
    """What ten times as much multiplies CPU time and peak memory by. Memory is what Python allocates."""
    with asyncio.Runner() as runner:
        found = {"body": _ratios(_requests(runner, "400kb"), _requests(runner, "4mb"), rounds, 8)}
    for name, larger in (("tiers", (500, 5)), ("policies", (50, 50))):
        snapshots = resources.snapshot(50, 5), resources.snapshot(*larger)
        found[name] = _ratios(*map(_decisions, snapshots), rounds, 300)
        found[f"{name}, loading"] = _ratios(
            *(partial(Snapshot.restore, each.canonical) for each in snapshots), rounds, 5
        )
    return found


def explain(folder: Path, rounds: int) -> dict[str, float]:
    """The whole process, on the starter resources. Its modules are compiled already, as pip leaves them."""
    write_starter(folder / "starter")
    (request := folder / "request.json").write_bytes(next(WORKLOADS["1kb"].bodies()))
    routedctl = Path(sys.executable).with_name("routedctl")
    command = [routedctl, "explain", "--policy", folder / "starter", "--request", request]
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": "", "PYTHONPYCACHEPREFIX": str(folder / "bytecode")}
    step = partial(subprocess.run, command, stdout=subprocess.DEVNULL, env=environment, check=True)
    step()
    return {"seconds": median(_wall_seconds(step) for _ in range(2 * rounds + 1))}


def _decisions(snapshot: Snapshot) -> Step:
    """Each call decides another request."""
    cases = [
        (
            Facts(
                RequestFacts(Api.CHAT, (PATH,), "auto", needs=(Capability.CHAT,), input_tokens=20 + 7 * number),
                Caller(f"tenant-{number}"),
            ),
            Findings(TASKS[number % len(TASKS)], Complexity.MEDIUM, number / 10_000, (Entity.IBAN,)),
        )
        for number in range(5000)
    ]
    decision = decide(snapshot, *cases[0]).decision
    if (decision.outcome, decision.data_class) != (Outcome.ROUTE, "personal"):
        raise BenchmarkError(f"the engine's case is not routed under a data class: {decision.reason}")
    turns = cycle(cases)
    return lambda: decide(snapshot, *next(turns))


def _requests(runner: asyncio.Runner, workload: str) -> Step:
    """Each call reads, classifies, decides and rewrites another body."""
    pipeline, bodies = Pipeline(resources.snapshot()), cycle(list(islice(WORKLOADS[workload].bodies(), 8)))

    async def handle() -> None:
        answer(await pipeline.decide(Incoming("POST", PATH, body=next(bodies)), Identity()))

    return lambda: runner.run(handle())


def _ratios(small: Step, large: Step, rounds: int, calls: int) -> dict[str, float]:
    small(), large()
    times = [_cpu_seconds(large, calls) / _cpu_seconds(small, calls) for _ in range(rounds)]
    return {"time": median(times), "memory": _peak_bytes(large) / _peak_bytes(small)}


def _wall_seconds(step: Step) -> float:
    began = time.perf_counter()
    step()
    return time.perf_counter() - began


def _cpu_seconds(step: Step, calls: int) -> float:
    began = time.process_time()
    for _ in range(calls):
        step()
    return time.process_time() - began


def _peak_bytes(step: Step) -> int:
    tracemalloc.start()
    try:
        for _ in range(4):
            step()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
