"""Draws a report's cost against quality as an SVG file."""

import math
from collections.abc import Iterator, Sequence
from html import escape
from typing import NamedTuple

from classifiers.learned.training.report import Point, Report

_LEFT, _RIGHT, _TOP, _BOTTOM = 72, 696, 88, 400
_ROUTER, _PRIORS, _INK, _GRID = "#1d5fc2", "#b45309", "#1f2937", "#e5e7eb"
_LABEL_GAP = 70


class _Axis(NamedTuple):
    ticks: list[float]
    start: int
    end: int

    @classmethod
    def spanning(cls, values: Sequence[float], start: int, end: int) -> "_Axis":
        low, high = min(values), max(values)
        margin = (high - low) * 0.08 or high * 0.1 or 0.1
        rough = (high - low + 2 * margin) / 8
        step = next(size for factor in (1, 2, 5, 10) if (size := factor * 10 ** math.floor(math.log10(rough))) >= rough)
        first, last = max(0, math.floor((low - margin) / step)), math.ceil((high + margin) / step)
        return cls([count * step for count in range(first, last + 1)], start, end)

    def at(self, value: float) -> float:
        share = (value - self.ticks[0]) / (self.ticks[-1] - self.ticks[0])
        return round(self.start + share * (self.end - self.start), 1)


def plot(report: Report) -> str:
    points = [*report.curve, *report.prior_curve, *report.tiers.values()]
    x = _Axis.spanning([point.cost_eur for point in points], _LEFT, _RIGHT)
    y = _Axis.spanning([point.quality for point in points], _BOTTOM, _TOP)
    title = f"Cost against quality on {report.held_out:,} held-out requests"
    parts = [
        '<svg xmlns="http://www.w3.org/2000/svg" width="720" height="456" viewBox="0 0 720 456" role="img" '
        f'font-family="sans-serif" font-size="12" fill="{_INK}">',
        f'<title>{title}</title><rect width="720" height="456" fill="#fff"/>',
        _text(_LEFT, 30, title, 'font-size="16" font-weight="bold"'),
        *_legend(),
        *_grid(x, y, "Measured quality" if report.measured else "Predicted quality (not measured)"),
        _line([(x.at(each.cost_eur), y.at(each.quality)) for each in report.prior_curve], _PRIORS, dashed=True),
        _line([(x.at(each.cost_eur), y.at(each.quality)) for each in report.curve], _ROUTER),
        *_floors(report.curve, x, y, list(report.tiers.values())),
        *_tiers(report.tiers, x, y),
        "</svg>\n",
    ]
    return "\n".join(parts)


def _legend() -> Iterator[str]:
    yield _line([(_LEFT, 56), (_LEFT + 24, 56)], _ROUTER)
    yield _text(_LEFT + 30, 60, "Learned router, with its qualityFloor")
    yield _line([(350, 56), (374, 56)], _PRIORS, dashed=True)
    yield _text(380, 60, "Tier priors, mixed at random")
    yield f'<rect x="580" y="52" width="8" height="8"/>{_text(594, 60, "One tier alone")}'


def _grid(x: _Axis, y: _Axis, quality: str) -> Iterator[str]:
    for tick in x.ticks:
        yield f'<path d="M{x.at(tick)} {_TOP}V{_BOTTOM}" stroke="{_GRID}"/>'
        yield _text(x.at(tick), _BOTTOM + 18, f"{tick:g}", 'text-anchor="middle"')
    for tick in (tick for tick in y.ticks if tick <= 1 + 1e-9):
        yield f'<path d="M{_LEFT} {y.at(tick)}H{_RIGHT}" stroke="{_GRID}"/>'
        yield _text(_LEFT - 8, y.at(tick) + 4, f"{tick:g}", 'text-anchor="end"')
    yield _text((_LEFT + _RIGHT) / 2, _BOTTOM + 42, "Estimated EUR per 1,000 requests", 'text-anchor="middle"')
    yield _text(-(_TOP + _BOTTOM) / 2, 22, quality, 'text-anchor="middle" transform="rotate(-90)"')


def _floors(curve: Sequence[Point], x: _Axis, y: _Axis, tiers: Sequence[Point]) -> Iterator[str]:
    taken = [(x.at(point.cost_eur), y.at(point.quality)) for point in tiers]
    for point in curve:
        left, top = x.at(point.cost_eur), y.at(point.quality)
        if all(math.dist((left, top), other) > _LABEL_GAP for other in taken):
            taken.append((left, top))
            yield f'<circle cx="{left}" cy="{top}" r="3.5" fill="{_ROUTER}"/>'
            yield _text(left - 4, top - 8, f"{point.floor:.2f}", f'text-anchor="end" fill="{_ROUTER}"')


def _tiers(tiers: dict[str, Point], x: _Axis, y: _Axis) -> Iterator[str]:
    for name, point in tiers.items():
        left, top = x.at(point.cost_eur), y.at(point.quality)
        yield f'<rect x="{left - 4:g}" y="{top - 4:g}" width="8" height="8"/>'
        on_the_right = left > (_LEFT + _RIGHT) / 2
        yield _text(left + 4, top - 10, name, 'text-anchor="end"') if on_the_right else _text(left + 8, top + 15, name)


def _line(points: Sequence[tuple[float, float]], colour: str, *, dashed: bool = False) -> str:
    path, dashes = " ".join(f"{left},{top}" for left, top in points), ' stroke-dasharray="6 4"' if dashed else ""
    return f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="2"{dashes}/>'


def _text(left: float, top: float, text: str, attributes: str = "") -> str:
    return f'<text x="{left:g}" y="{top:g}" {attributes}>{escape(text)}</text>'
