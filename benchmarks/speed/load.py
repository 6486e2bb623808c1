"""Sends the bodies, and notes what they cost. A subject never gets the same body twice."""

import sys
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from math import inf
from random import Random

from benchmarks.speed import BenchmarkError
from benchmarks.speed.bodies import HEADERS, PATH, WORKLOADS, Batch
from benchmarks.speed.subjects import Subject

_CROWD = 8
# A slow subject leaves the rest of its batch unsent.
_LONGEST_SECONDS = 4
_PATIENCE_SECONDS = 60


@dataclass(frozen=True)
class Sample:
    """One subject on one batch. CPU is for each request."""

    cpu_ms: float
    envoy_cpu_ms: float
    latencies_ms: list[float]
    per_second: float


# By workload and subject, with one sample for each round.
Samples = dict[str, dict[str, list[Sample]]]


def compare(subjects: Sequence[Subject], rounds: int) -> Samples:
    """One request at a time. Subjects get a batch one after another, so that a slow minute falls on all of them."""
    samples: Samples = {workload: {subject.name: [] for subject in subjects} for workload in WORKLOADS}
    for number, workload, batch in _batches("alone", range(rounds + 1)):
        for subject in reversed(subjects) if number % 2 else subjects:
            sample = _sample(subject, batch, connections=1)
            # Round 0 warms up.
            if number:
                samples[workload][subject.name].append(sample)
    return samples


def saturate(subject: Subject, rounds: int) -> Samples:
    """With enough connections that the subject always has a request waiting."""
    samples: Samples = {workload: {subject.name: []} for workload in WORKLOADS}
    for _, workload, batch in _batches("crowded", range(1, rounds + 1)):
        samples[workload][subject.name].append(_sample(subject, batch, _CROWD))
    return samples


def _batches(phase: str, rounds: range) -> Iterator[tuple[int, str, Batch]]:
    for number in rounds:
        for workload, make in WORKLOADS.items():
            print(seed := f"{phase}, round {number}: {workload}", file=sys.stderr)
            yield number, workload, make(Random(seed))


def _sample(subject: Subject, batch: Batch, connections: int) -> Sample:
    _post(subject, batch.openings, until=inf)
    own, envoy, began = subject.own.cpu_seconds(), subject.envoy.cpu_seconds(), time.perf_counter()
    shares = [batch.bodies[first::connections] for first in range(connections)]
    with ThreadPoolExecutor(connections) as threads:
        posted = threads.map(lambda share: _post(subject, share, began + _LONGEST_SECONDS), shares)
        latencies = [latency for share in posted for latency in share]
    count, seconds = len(latencies), time.perf_counter() - began
    own = subject.settled_cpu_seconds(len(batch.openings) + count) - own
    envoy = subject.envoy.cpu_seconds() - envoy
    return Sample(own * 1000 / count, envoy * 1000 / count, latencies, count / seconds)


def _post(subject: Subject, bodies: Sequence[bytes], until: float) -> list[float]:
    """The latencies, in ms. With `http.client`, which takes far less of the shared cores than httpx."""
    latencies = []
    with closing(HTTPConnection(subject.address.host, subject.address.port, _PATIENCE_SECONDS)) as connection:
        for body in bodies:
            if (began := time.perf_counter()) > until:
                break
            try:
                connection.request("POST", PATH, body, HEADERS)
                answer = connection.getresponse()
                text = answer.read()
            except (OSError, HTTPException) as error:
                raise BenchmarkError(f"{subject.name} did not answer: {error!r}") from None
            if answer.status != 200:
                raise BenchmarkError(f"{subject.name} answered {answer.status}: {text[:500]!r}")
            latencies.append((time.perf_counter() - began) * 1000)
    return latencies
