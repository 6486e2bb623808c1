"""Lays out stacked bar charts in percentages, so that one SVG fits any width and its labels keep their size."""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from datetime import datetime
from typing import NamedTuple

# Tiers and classes begin with different colours, so that neighbouring charts suggest no false match.
TIER_COLOURS = ("s0", "s1", "s4", "s5", "s3", "s2")
CLASS_COLOURS = TIER_COLOURS[::-1]

_GAP = 0.2


class Series(NamedTuple):
    label: str
    # A class in the style sheet.
    colour: str
    href: str | None = None


class Bar(NamedTuple):
    x: float
    y: float
    width: float
    height: float
    colour: str
    title: str


class Chart(NamedTuple):
    bars: list[Bar]
    # Each series with its total.
    legend: list[tuple[Series, str]]
    x_labels: list[str]
    y_labels: list[str]


OTHERS = Series("all others", "s-other")


def palette(totals: Mapping[str, float], colours: Sequence[str], href: Callable[[str], str]) -> dict[str, Series]:
    """The largest get a colour each, in order of name so that a reload keeps it. The rest share one."""
    largest = sorted(sorted(totals, key=lambda name: -totals[name])[: len(colours)])
    coloured = {name: Series(name, colour, href(name)) for name, colour in zip(largest, colours, strict=False)}
    return coloured | {name: OTHERS for name in totals if name not in coloured}


def stacked(
    columns: Sequence[tuple[datetime, Mapping[Series, float]]], time_format: str, show: Callable[[float], str]
) -> Chart:
    totals: defaultdict[Series, float] = defaultdict(float)
    for _, values in columns:
        for series, value in values.items():
            totals[series] += value
    order = sorted(
        (series for series in totals if totals[series]), key=lambda each: (each.colour not in TIER_COLOURS, each.label)
    )
    top = _round_up(max(sum(values.values()) for _, values in columns))
    slot, bars = 100 / len(columns), []
    for index, (start, values) in enumerate(columns):
        y = 100.0
        for series in (each for each in order if values.get(each)):
            height = 100 * values[series] / top
            y -= height
            title = f"{start:%d %b %H:%M} UTC, {series.label}: {show(values[series])}"
            bars.append(Bar(slot * (index + _GAP / 2), y, slot * (1 - _GAP), height, series.colour, title))
    marks = (columns[0], columns[len(columns) // 2], columns[-1])
    return Chart(
        bars,
        [(series, show(totals[series])) for series in order],
        [start.strftime(time_format) for start, _ in marks],
        [show(top), show(top / 2), "0"],
    )


def _round_up(highest: float) -> float:
    """A round figure whose half is round too."""
    if not highest:
        return 2
    unit = 10.0 ** math.floor(math.log10(highest))
    return next(step * unit for step in (2, 4, 6, 8, 10) if step * unit >= highest * (1 - 1e-9))
