"""Measures the router through real Envoy. It exits with 1 if a request fails; a missed target is only reported.

One row, quickly: python -m benchmarks.speed --rows 1kb --subjects floor router --rounds 2 --seconds 2
"""

import argparse
import json
import os
import platform
import signal
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from benchmarks.speed import BenchmarkError, offline, report
from benchmarks.speed.bodies import WORKLOADS
from benchmarks.speed.load import LIGHT, MIXED, Load
from benchmarks.speed.subjects import NAMES, Stage
from routed_extproc.demo.process import StartError

ROWS = (*WORKLOADS, "light", "mixed", "engine", "scaling", "explain")


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--rows", nargs="*", choices=ROWS, default=ROWS, help="default: all")
    parser.add_argument("--subjects", nargs="+", choices=NAMES, help="default: all that can run")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--seconds", type=float, default=5, help="for each subject in each round")
    parser.add_argument("--litellm", type=Path, metavar="VENV", help="an environment that holds litellm[proxy]")
    parser.add_argument("--soak", type=float, nargs="?", const=600, metavar="SECONDS", help="add the soak (600 s)")
    parser.add_argument("--json", action="store_true")
    given = parser.parse_args()
    given.subjects = given.subjects or [name for name in NAMES if name != "litellm" or given.litellm]
    if "litellm" in given.subjects and not (given.litellm and (given.litellm / "bin" / "litellm").exists()):
        parser.error("--litellm must name a virtual environment in which litellm[proxy] is installed")
    if given.rounds < 1 or given.seconds <= 0 or (given.soak is not None and given.soak <= 0):
        parser.error("--rounds, --seconds and --soak must be above 0")
    return given


def _through_envoy(given: argparse.Namespace, folder: Path) -> dict:
    sizes = [row for row in WORKLOADS if row in given.rows]
    names = {
        *(given.subjects if sizes or "light" in given.rows else ()),
        *(["router"] if "mixed" in given.rows else ()),
    }
    if not names:
        return {}
    with ExitStack() as held:
        stage, load = Stage(folder, held, given.litellm), Load(folder, given.rounds, given.seconds)
        started = {name: stage.start(name) for name in NAMES if name in names}
        subjects = [subject for name, subject in started.items() if name in given.subjects]
        # Live state costs the same at every size, and shows only at the smallest.
        whole = [subject for subject in subjects if subject.name != "stateless"]
        rows = {
            row: load.compare(subjects if row == "1kb" else whole, {row: WORKLOADS[row].connections}) for row in sizes
        }
        if "light" in given.rows:
            rows["light"] = load.compare([each for each in whole if each.name != "litellm"], LIGHT)
        if "mixed" in given.rows:
            rows["mixed"] = load.compare([stage.start("paced"), started["router"]], MIXED)
    return rows


def _soak(seconds: float, folder: Path) -> dict:
    """On a router of its own, whose memory no other row has touched."""
    folder.mkdir()
    with ExitStack() as held:
        return Load(folder, 1, seconds).soak(Stage(folder, held, None).start("router"))


def _measure(given: argparse.Namespace, folder: Path) -> dict:
    rows = _through_envoy(given, folder)
    if given.soak:
        rows["soak"] = _soak(given.soak, folder / "soak")
    if "engine" in given.rows:
        rows["engine"] = offline.engine(given.rounds)
    if "scaling" in given.rows:
        rows["scaling"] = offline.scaling(given.rounds)
    if "explain" in given.rows:
        rows["explain"] = offline.explain(folder, given.rounds)
    return rows


def main() -> None:
    given = _arguments()
    # So that the servers are stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    run = {
        "machine": f"{platform.system()} {platform.machine()}",
        "cores": os.cpu_count(),
        "loadAtStart": round(os.getloadavg()[0], 1),
        "python": platform.python_version(),
        "rounds": given.rounds,
        "seconds": given.seconds,
    }
    with tempfile.TemporaryDirectory(prefix="routed-bench-") as folder:
        try:
            rows = _measure(given, Path(folder))
        except (BenchmarkError, StartError) as error:
            sys.exit(f"error: {error}")
    result = {"run": run, "rows": rows, "targets": report.verdicts(rows)}
    if given.json:
        print(json.dumps(result, indent=2))
    else:
        report.show(result)


if __name__ == "__main__":
    main()
