"""The rows that go through Envoy."""

import sys
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.speed import BenchmarkError
from benchmarks.speed.bodies import WORKLOADS
from benchmarks.speed.processes import megabytes
from benchmarks.speed.subjects import Subject
from benchmarks.speed.wrk import post_all

Figures = dict[str, float]
# Connections for each workload. Latency is that of the first.
Mix = Mapping[str, int]

# Few small ones, so that they wait for the large ones and not for each other.
MIXED: Mix = {"1kb": 4, "4mb": 2}
# Too few for a queue to form, as on a worker that has room to spare.
LIGHT: Mix = {"1kb": 4}
SOAK: Mix = {"1kb": 20, "40kb": 6, "400kb": 5, "4mb": 1}
_SOAK_SLICES = 20
_WARM_SECONDS = 1


@dataclass(frozen=True)
class Load:
    folder: Path
    rounds: int
    seconds: float

    def compare(self, subjects: Sequence[Subject], mix: Mix) -> dict[str, Figures]:
        """Medians by subject. Subjects take turns within a round, so that a slow minute falls on all of them."""
        for subject in subjects:
            self._measure(subject, mix, _WARM_SECONDS)
        rounds: dict[str, list[Figures]] = {subject.name: [] for subject in subjects}
        for number in range(self.rounds):
            for subject in reversed(subjects) if number % 2 else subjects:
                rounds[subject.name].append(self._measure(subject, mix, self.seconds))
        return {name: {key: median(run[key] for run in runs) for key in runs[0]} for name, runs in rounds.items()}

    def soak(self, router: Subject) -> Figures:
        """The first quarter is for warming up. Growth is that of the last quarter's peaks over the second's."""
        slices = [self._measure(router, SOAK, self.seconds / _SOAK_SLICES) for _ in range(_SOAK_SLICES)]
        peaks, quarter = [each["workerMB"] for each in slices], _SOAK_SLICES // 4
        return {
            "seconds": self.seconds,
            "requests": sum(each["requests"] for each in slices),
            "workerMB": max(peaks),
            "growthPercent": 100 * (median(peaks[-quarter:]) / median(peaks[quarter : 2 * quarter]) - 1),
        }

    def _measure(self, subject: Subject, mix: Mix, seconds: float) -> Figures:
        print(f"{subject.name}: {' + '.join(mix)} for {seconds:g} s", file=sys.stderr)
        try:
            return _measure(subject, {self._file(name): count for name, count in mix.items()}, seconds)
        except BenchmarkError as error:
            raise BenchmarkError(f"{subject.name}, {' + '.join(mix)}: {error}") from None

    def _file(self, name: str) -> Path:
        file = self.folder / f"{name}.jsonl"
        if not file.exists():
            file.write_bytes(b"\n".join(WORKLOADS[name].bodies()))
        return file


def _measure(subject: Subject, connections: Mapping[Path, int], seconds: float) -> Figures:
    families = {"envoyCpuMs": subject.envoy} | ({"cpuMs": subject.own} if subject.own else {})
    watched = {"memoryMB": (subject.own or subject.envoy).members()}
    watched |= {"workerMB": [subject.worker]} if subject.worker else {}
    peaks = dict.fromkeys(watched, 0.0)
    before = {key: family.cpu_seconds() for key, family in families.items()}
    with ThreadPoolExecutor() as threads:
        runs = [threads.submit(post_all, subject.url, file, count, seconds) for file, count in connections.items()]
        while wait(runs, timeout=0.05).not_done:
            peaks = {key: max(peaks[key], megabytes(*processes)) for key, processes in watched.items()}
    first, requests = runs[0].result(), sum(run.result().count for run in runs)
    subject.finish(requests)
    return {
        "requests": requests,
        **{key: (family.cpu_seconds() - before[key]) * 1000 / requests for key, family in families.items()},
        "perSecond": requests / first.seconds,
        **{f"{key}Ms": value for key, value in first.latency_ms.items()},
        **peaks,
    }
