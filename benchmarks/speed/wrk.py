"""One run of wrk."""

import json
import signal
import subprocess
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed import BenchmarkError
from benchmarks.speed.bodies import HEADERS

_PATIENCE = 60


@dataclass(frozen=True)
class Answers:
    count: int
    seconds: float
    # p50, p95 and p99, which wrk corrects for coordinated omission.
    latency_ms: dict[str, float]


def post_all(url: str, bodies: Path, connections: int, seconds: float) -> Answers:
    """Raises `BenchmarkError` unless every request is answered with 200."""
    limits = ["--duration", f"{int(seconds) + _PATIENCE}s", "--timeout", f"{_PATIENCE}s"]
    script = ["--script", Path(__file__).with_name("cycle.lua"), url, "--", bodies, str(seconds)]
    headers = [f"--header={name}: {value}" for name, value in HEADERS.items()]
    command = ["wrk", "--threads", "1", "--connections", str(connections), *limits, *headers, *script]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        lines = []
        for line in process.stdout:
            lines.append(line)
            if line == "drained\n":
                process.send_signal(signal.SIGINT)
    if process.returncode:
        raise BenchmarkError(f"wrk failed: {''.join(lines)}")
    found = json.loads(lines[-1])
    if found["failed"]:
        raise BenchmarkError(f"{found['failed']} of {found['answered']} answers had a status such as {found['status']}")
    if found["lost"] or not found["seconds"]:
        raise BenchmarkError(f"requests were left unanswered ({found['lost']} errors, {found['answered']} answers)")
    return Answers(found["answered"], found["seconds"], {key: found[key] / 1000 for key in ("p50", "p95", "p99")})
