"""The figures as Markdown tables. docs/performance.md quotes their medians."""

from collections.abc import Iterable, Sequence
from math import ceil
from statistics import median, quantiles

from benchmarks.speed.load import Sample, Samples
from benchmarks.speed.processes import peak_megabytes
from benchmarks.speed.subjects import Subject

ENVOY, TWO_HOPS, FLOOR, ROUTER = "Envoy alone", "Envoy with two listeners", "Floor", "Router"
BUSY = 0.6


def cpu(samples: Samples) -> str:
    rows = [
        (workload, name, spread(each.cpu_ms for each in own), "1" if name == FLOOR else _ratio(own, by_name[FLOOR]))
        for workload, by_name in samples.items()
        for name, own in by_name.items()
        if name not in (ENVOY, TWO_HOPS)
    ]
    return table("CPU", ("Body", "Subject", "CPU ms", "Times the floor"), rows)


def latency(samples: Samples) -> str:
    rows = [
        (workload, name, *(number(_percentile(own, rank) - _percentile(by_name[ENVOY], rank)) for rank in (50, 95)))
        for workload, by_name in samples.items()
        for name, own in by_name.items()
        if name not in (ENVOY, TWO_HOPS)
    ]
    return table("Added latency", ("Body", "Subject", "At p50, ms", "At p95, ms"), rows)


def second_hop(samples: Samples) -> str:
    rows = [
        (
            workload,
            *(spread(each.envoy_cpu_ms for each in by_name[name]) for name in (ENVOY, TWO_HOPS)),
            *(number(_percentile(by_name[TWO_HOPS], rank) - _percentile(by_name[ENVOY], rank)) for rank in (50, 95)),
        )
        for workload, by_name in samples.items()
    ]
    headings = ("Body", "Envoy's CPU ms, one listener", "With two", "Added at p50, ms", "At p95, ms")
    return table("The second hop", headings, rows)


def sizing(alone: Samples, crowded: Samples) -> str:
    rows = [
        (
            workload,
            spread(each.per_second for each in crowded[workload][ROUTER]),
            # At 1,000 requests a second, each ms of CPU is a core.
            str(ceil(median(each.cpu_ms for each in by_name[ROUTER]) / BUSY)),
            number(median(each.envoy_cpu_ms for each in by_name[ROUTER])),
        )
        for workload, by_name in alone.items()
    ]
    headings = ("Body", "Requests a second, one full worker", "Workers for 1,000 a second", "Envoy's cores for those")
    return table("Sizing", headings, rows)


def memory(subjects: Sequence[Subject]) -> str:
    rows = [
        (
            each.name,
            number(sum(map(peak_megabytes, each.own.members()))),
            number(peak_megabytes(each.worker)) if each.worker else "",
        )
        for each in subjects
    ]
    return table("Memory", ("Subject", "Peak MB", "Of which the worker"), rows)


def _ratio(own: Sequence[Sample], floor: Sequence[Sample]) -> str:
    """Each round against its own floor."""
    return spread(ours.cpu_ms / its.cpu_ms for ours, its in zip(own, floor, strict=True))


def _percentile(samples: Sequence[Sample], rank: int) -> float:
    return quantiles([ms for each in samples for ms in each.latencies_ms], n=100, method="inclusive")[rank - 1]


def spread(values: Iterable[float]) -> str:
    ordered = sorted(values)
    return f"{number(median(ordered))} ({number(ordered[0])} to {number(ordered[-1])})"


def number(value: float) -> str:
    return f"{value:,.{0 if value >= 100 else 1 if value >= 10 else 2}f}"


def table(title: str, headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    head, *body = (f"| {' | '.join(cells)} |" for cells in (headings, *rows))
    return "\n".join([f"## {title}", "", head, "|---" * len(headings) + "|", *body])
