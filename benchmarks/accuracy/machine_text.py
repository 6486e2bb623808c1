"""Logs, stack traces and source code, collected from the machine that runs the measurement, in ten-line chunks."""

import os
import pkgutil
import random
import sysconfig
import traceback
from collections.abc import Iterable, Iterator
from functools import cache
from itertools import product
from pathlib import Path

from classifiers.heuristic.names.fitting.corpus import is_fitted_on

CHUNK_LINES = 10
MAX_CHUNKS = 20_000
MAX_CHUNKS_PER_FILE = 10

# Given nonsense, these fail at many depths.
_FRAGILE = (
    "ast.literal_eval", "base64.b32decode", "datetime.datetime.fromisoformat", "decimal.Decimal", "fractions.Fraction",
    "gzip.decompress", "ipaddress.IPv4Network", "ipaddress.IPv6Interface", "json.loads", "plistlib.loads", "re.compile",
    "shlex.split", "statistics.mean", "tomllib.loads", "uuid.UUID", "xml.dom.minidom.parseString", "zoneinfo.ZoneInfo",
)  # fmt: skip


def system_logs() -> list[str]:
    files = [file for file in sorted(Path("/var/log").rglob("*")) if file.suffix in (".log", "")]
    return _sample(chunk for file in files for chunk in _chunks(_read(file)))


def stack_traces() -> list[str]:
    chance = random.Random(0)
    traces = []
    for name, _ in product(_FRAGILE, range(10)):
        for argument in (
            f"[{chance.getrandbits(63)}, '{chance.getrandbits(160):x}",
            f"{chance.randrange(10**12, 2 * 10**12)}/{object!r} at {chance.getrandbits(47):#x}(",
            ".".join(str(chance.randrange(300)) for _ in range(5)).encode(),
        ):
            try:
                pkgutil.resolve_name(name)(argument)
            except Exception:
                traces.append(traceback.format_exc())
    return _sample(chunk for trace in traces for chunk in _chunks(trace))


@cache
def source_code() -> list[str]:
    """The standard library's tests, the installed packages, and the system's C headers and scripts."""
    roots = (sysconfig.get_path("stdlib"), sysconfig.get_path("purelib"), "/usr/include", "/usr/share")
    suffixes = (".py", ".c", ".h", ".js", ".ts", ".go", ".rs", ".java", ".sh", ".pm", ".sql", ".proto")
    files = sorted(
        {
            Path(folder, name)
            for root in roots
            for folder, _, names in os.walk(root)
            for name in names
            if name.endswith(suffixes) and not is_fitted_on(Path(folder, name))
        }
    )
    chance = random.Random(0)
    chosen = chance.sample(files, min(len(files), 4000))
    return _sample(chunk for file in chosen for chunk in _sample(_chunks(_read(file)), MAX_CHUNKS_PER_FILE, chance))


def _read(file: Path) -> str:
    readable = file.is_file() and os.access(file, os.R_OK)
    text = file.read_text(encoding="utf-8", errors="replace") if readable else ""
    return "" if "\0" in text else text


def _chunks(text: str) -> Iterator[str]:
    lines = text.splitlines()
    for start in range(0, len(lines), CHUNK_LINES):
        yield "\n".join(lines[start : start + CHUNK_LINES])


def _sample(chunks: Iterable[str], limit: int = MAX_CHUNKS, chance: random.Random | None = None) -> list[str]:
    filled = [chunk for chunk in chunks if chunk.strip()]
    return (chance or random.Random(0)).sample(filled, min(len(filled), limit))
