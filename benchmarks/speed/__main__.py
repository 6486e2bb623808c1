"""Measures the router through real Envoy, for the figures of docs/performance.md. Any failed request ends it."""

import argparse
import os
import platform
import signal
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import BenchmarkError, load, masking, offline, report
from benchmarks.speed.subjects import Stage
from routed_extproc.demo.process import StartError

_THIS_TREE = Path(__file__).parents[2]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--ratios", action="store_true", help="only the CPU against the floor")
    parser.add_argument("--masking", action="store_true", help="only what masking costs")
    parser.add_argument("--rounds", type=int, default=5, help="after one that warms up (default: 5)")
    parser.add_argument("--baseline", type=Path, metavar="TREE", help="also measure the router of this source tree")
    parser.add_argument("--litellm", type=Path, metavar="VENV", help="also measure the litellm[proxy] installed there")
    given = parser.parse_args()
    if given.rounds < 1:
        parser.error("--rounds must be above 0")
    # Python would fall back on the installed router, and compare it with itself.
    if given.baseline and not (given.baseline / "routed_extproc" / "cli" / "routed.py").exists():
        parser.error("--baseline must name a source tree of routed-extproc")
    if given.litellm and not (given.litellm / "bin" / "litellm").exists():
        parser.error("--litellm must name a virtual environment in which litellm[proxy] is installed")
    if given.litellm and [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("LiteLLM runs only where there is no network but loopback: make bench LITELLM=VENV")
    return given


def _measure(given: argparse.Namespace, stage: Stage) -> list[str]:
    if given.masking:
        return masking.measure(stage, _THIS_TREE, given.rounds)
    router = stage.router(report.ROUTER, _THIS_TREE)
    subjects = [stage.floor(report.FLOOR), router]
    if given.baseline:
        subjects.append(stage.router("Baseline", given.baseline.resolve()))
    if given.litellm:
        subjects.append(stage.litellm("LiteLLM", given.litellm))
    if given.ratios:
        return [report.cpu(load.compare(subjects, given.rounds))]
    envoys = [stage.envoy(report.ENVOY), stage.envoy(report.TWO_HOPS, second_hop=True)]
    alone = load.compare([*envoys, *subjects], given.rounds)
    crowded = load.saturate(router, given.rounds)
    return [
        report.cpu(alone),
        report.latency(alone),
        report.second_hop(alone),
        report.sizing(alone, crowded),
        report.memory(subjects),
        f"The engine alone: p95 of {offline.engine(given.rounds)['p95Us']:.0f} µs",
        *masking.measure(stage, _THIS_TREE, given.rounds),
    ]


def main() -> None:
    given = _arguments()
    # So that the servers are stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    machine = f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, Python {platform.python_version()}"
    heading = f"{machine}, load {os.getloadavg()[0]:.1f} at the start, {given.rounds} rounds"
    try:
        with tempfile.TemporaryDirectory(prefix="routed-bench-") as folder, ExitStack() as held:
            print(heading, *_measure(given, Stage(Path(folder), held)), sep="\n\n")
    except (BenchmarkError, StartError) as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
