"""Counters in shared memory. Each process adds to a row of its own, without locks, and a scrape sums the rows.

The supervisor holds the memory, so a worker's replacement counts on from where the dead one stopped.

A row is an array of doubles and a directory, which has a JSON line for each series: its metric, its label values and
its cells. The first double is the directory's length. It is written last, so that half a line is never read.

prometheus-client's multiprocess mode does not serve here. It maps files in a folder, so a full disk kills a worker
with SIGBUS, a read-only one keeps it from starting, and `kill -9` leaves them behind. It does not bound the series.
"""

import mmap
import os
import tempfile
from bisect import bisect_left
from collections.abc import Iterator
from typing import Self

import msgspec

from routed_extproc.telemetry.catalogue import DROPPED, Metric

# Only the pages that are written take memory.
_CELLS = 2**16
_DIRECTORY_START = _CELLS * 8
_ROW_BYTES = 2**24

Labels = tuple[str, ...]
# Metric name -> label values -> a counter's value, or a histogram's count for each bucket and +Inf, then its sum.
Totals = dict[str, dict[Labels, list[float]]]


class _Series(msgspec.Struct, frozen=True, array_like=True):
    name: str
    labels: Labels
    start: int
    end: int


_DIRECTORY = msgspec.json.Decoder(_Series)


class _Row:
    def __init__(self, descriptor: int, index: int) -> None:
        self._memory = mmap.mmap(descriptor, _ROW_BYTES, offset=index * _ROW_BYTES)
        self.cells = memoryview(self._memory)[:_DIRECTORY_START].cast("d")

    def __iter__(self) -> Iterator[_Series]:
        return iter(_DIRECTORY.decode_lines(self._memory[_DIRECTORY_START : _DIRECTORY_START + int(self.cells[0])]))

    def append(self, series: _Series) -> bool:
        line = msgspec.json.encode(series) + b"\n"
        offset = _DIRECTORY_START + int(self.cells[0])
        if series.end > _CELLS or offset + len(line) > _ROW_BYTES:
            return False
        self._memory[offset : offset + len(line)] = line
        self.cells[0] += len(line)
        return True


class SharedMetrics:
    def __init__(self, descriptor: int, rows: int) -> None:
        self.descriptor = descriptor
        self._rows = [_Row(descriptor, index) for index in range(rows)]

    @classmethod
    def create(cls, rows: int) -> Self:
        descriptor = _nameless_file()
        os.ftruncate(descriptor, rows * _ROW_BYTES)
        return cls(descriptor, rows)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        os.close(self.descriptor)

    def totals(self) -> Totals:
        totals: Totals = {}
        for row in self._rows:
            for series in row:
                cells = row.cells[series.start : series.end]
                sums = totals.setdefault(series.name, {}).setdefault(series.labels, [0.0] * len(cells))
                for index, value in enumerate(cells):
                    sums[index] += value
        return totals


class Tally:
    """Adds to one worker's row of the shared metrics. There are no locks, so use it from the event loop only."""

    def __init__(self, descriptor: int, row: int) -> None:
        self._row = _Row(descriptor, row)
        self._cells = self._row.cells
        known = list(self._row)
        self._starts = {(series.name, series.labels): series.start for series in known}
        self._free = known[-1].end if known else 1
        self.add(DROPPED, amount=0)

    def add(self, metric: Metric, labels: Labels = (), amount: float = 1) -> None:
        if start := self._starts.get((metric.name, labels)) or self._open(metric, labels, 1):
            self._cells[start] += amount

    def observe(self, metric: Metric, value: float, labels: Labels = ()) -> None:
        width = len(metric.buckets) + 2
        if start := self._starts.get((metric.name, labels)) or self._open(metric, labels, width):
            self._cells[start + bisect_left(metric.buckets, value)] += 1
            self._cells[start + width - 1] += value

    def _open(self, metric: Metric, labels: Labels, width: int) -> int | None:
        series = _Series(metric.name, labels, self._free, self._free + width)
        if not self._row.append(series):
            self.add(DROPPED)
            return None
        self._starts[metric.name, labels], self._free = series.start, series.end
        return series.start


def _nameless_file() -> int:
    """An unnamed file, which `kill -9` cannot leave behind. It is in memory where possible, as disks fill up."""
    if hasattr(os, "memfd_create"):
        return os.memfd_create("routed-metrics")
    with tempfile.TemporaryFile() as file:
        return os.dup(file.fileno())
