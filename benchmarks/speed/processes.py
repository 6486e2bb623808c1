"""Child processes, and what they use."""

import re
import subprocess
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psutil

from benchmarks.speed import BenchmarkError

_START_SECONDS = 240


class Family:
    """A process and all that it started."""

    def __init__(self, pid: int) -> None:
        self._head = psutil.Process(pid)

    def members(self) -> list[psutil.Process]:
        return [self._head, *self._head.children(recursive=True)]

    def cpu_seconds(self) -> float:
        """User and system time, by each process's own clock. psutil counts in hundredths of a second."""
        return sum(time.clock_gettime(_cpu_clock(member.pid)) for member in self.members())


def _cpu_clock(pid: int) -> int:
    """What clock_getcpuclockid(3) gives on Linux. Python does not wrap it."""
    return ~pid << 3 | 2


def peak_megabytes(process: psutil.Process) -> float:
    return int(re.search(r"VmHWM:\s*(\d+) kB", Path(f"/proc/{process.pid}/status").read_text())[1]) * 1024 / 1e6


def megabytes(*processes: psutil.Process) -> float:
    return sum(process.memory_info().rss for process in processes) / 1e6


@contextmanager
def running(
    command: Sequence[str | Path], log: Path, url: str | None = None, environment: Mapping[str, str] | None = None
) -> Iterator[Family]:
    """Entered once `url` answers with 200. An `environment` replaces ours."""
    with log.open("wb") as output:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=environment)
    try:
        deadline = time.monotonic() + _START_SECONDS
        while url and not _answers(url):
            if process.poll() is not None or time.monotonic() > deadline:
                raise BenchmarkError(f"{log.stem} did not start:\n{log.read_text()[-2000:]}")
            time.sleep(0.1)
        yield Family(process.pid)
    finally:
        process.terminate()
        with suppress(subprocess.TimeoutExpired):
            process.wait(10)
        process.kill()
        process.wait()


def _answers(url: str) -> bool:
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False, verify=False).is_success
    return False
