"""The figures against their targets, and as tables."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from rich import box
from rich.console import Console
from rich.table import Table

from benchmarks.speed.bodies import WORKLOADS
from benchmarks.speed.load import LIGHT, MIXED

# "About ten times", with room for noise and for caches that the larger case outgrows.
_ABOUT_TEN = 12
_COLUMNS = {
    "cpuMs": "CPU ms",
    "envoyCpuMs": "Envoy CPU ms",
    "perSecond": "req/s",
    "p50Ms": "p50 ms",
    "p95Ms": "p95 ms",
    "p99Ms": "p99 ms",
    "memoryMB": "MB",
    "workerMB": "worker MB",
}
_NOTES = """\
CPU is user and system time for each request. "CPU ms" covers all of a subject's processes, for the router until its
records are in the database, and leaves Envoy out; so do the targets. "Envoy CPU ms" is the Envoy in front. wrk and the
upstream are in neither, but share the machine. MB is peak resident memory, of Envoy only where it is alone. Latency is
wrk's, which corrects for coordinated omission. In "mixed", it is that of the 1 KB requests. "light" is 1 KB again.
"stateless" is the router without live state and outcomes. "paced" is the floor, held to four large bodies a second."""


@dataclass(frozen=True)
class Target:
    measure: str
    limit: float
    # Raises `KeyError` if its row or its subjects were not run.
    read: Callable[[dict], float]
    at_least: bool = False


def _cpu_ratio(row: str, subject: str, other: str) -> Callable[[dict], float]:
    return lambda rows: rows[row][subject]["cpuMs"] / rows[row][other]["cpuMs"]


def _live_state(rows: dict) -> float:
    router, stateless, floor = (rows["1kb"][subject]["cpuMs"] for subject in ("router", "stateless", "floor"))
    return (router - stateless) / floor


def _scaling(what: str, figure: str) -> Target:
    def read(rows: dict) -> float:
        return max(found[figure] for name, found in rows["scaling"].items() if name.startswith(what))

    return Target(f"Ten times the {what}: times the {figure}", _ABOUT_TEN, read)


TARGETS = (
    Target("CPU at 1 KB: times the floor", 2, _cpu_ratio("1kb", "router", "floor")),
    Target("CPU at 400 KB: times the floor", 6, _cpu_ratio("400kb", "router", "floor")),
    Target("LiteLLM's CPU at 1 KB: times ours", 30, _cpu_ratio("1kb", "litellm", "router"), at_least=True),
    Target("LiteLLM's CPU at 400 KB: times ours", 20, _cpu_ratio("400kb", "litellm", "router"), at_least=True),
    Target("Live state at 1 KB: floors added", 0.5, _live_state),
    Target("Engine alone: p95 in µs", 200, lambda rows: rows["engine"]["p95Us"]),
    *(_scaling(what, figure) for what in ("body", "tiers", "policies") for figure in ("time", "memory")),
    Target("1 KB beside 4 MB: p99 in ms", 25, lambda rows: rows["mixed"]["router"]["p99Ms"]),
    Target("Worker in the soak: peak MB", 150, lambda rows: rows["soak"]["workerMB"]),
    Target("Worker in the soak: growth in %", 5, lambda rows: rows["soak"]["growthPercent"]),
    Target("routedctl explain: seconds", 0.5, lambda rows: rows["explain"]["seconds"]),
)


def verdicts(rows: dict) -> list[dict]:
    found = []
    for target in TARGETS:
        value = reached = None
        with suppress(KeyError):
            value = target.read(rows)
            reached = value >= target.limit if target.at_least else value <= target.limit
        reach = f"at {'least' if target.at_least else 'most'} {target.limit:g}"
        found.append({"measure": target.measure, "target": reach, "value": value, "reached": reached})
    return found


def show(result: dict) -> None:
    console, rows = Console(width=120, highlight=False, markup=False), result["rows"]
    console.print(", ".join(f"{key}: {value}" for key, value in result["run"].items()))
    connections = {name: each.connections for name, each in WORKLOADS.items()}
    connections |= {"light": sum(LIGHT.values()), "mixed": sum(MIXED.values())}
    loads = [
        (f"{row} ({connections[row]})", subject, *(_number(figures.get(key)) for key in _COLUMNS))
        for row in rows
        if row in connections
        for subject, figures in rows[row].items()
    ]
    if loads:
        console.print(_table(("Row (connections)", "Subject", *_COLUMNS.values()), loads), _NOTES)
    words = {True: "reached", False: "MISSED", None: "not run"}
    lines = [(v["measure"], v["target"], _number(v["value"]), words[v["reached"]]) for v in result["targets"]]
    console.print(_table(("Measure", "Target", "Found", ""), lines))


def _table(headings: tuple[str, ...], lines: list[tuple[str, ...]]) -> Table:
    table = Table(*headings, box=box.MARKDOWN)
    for line in lines:
        table.add_row(*line)
    return table


def _number(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
