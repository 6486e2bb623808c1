"""What a million conversations of one tenant do to memory, and to another tenant: python -m benchmarks.conversations

Each is one first turn through `Signals.gather` and `admit`, and every fourth holds an IBAN. Needs valkey-server.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from contextlib import ExitStack
from pathlib import Path

import psutil

from benchmarks.speed.processes import megabytes
from benchmarks.speed.resources import snapshot
from decision.facts import Live
from routed_extproc.ground.traffic import Incoming
from routed_extproc.live import valkey
from routed_extproc.live.settings import LiveAccess
from routed_extproc.live.signals import Admission, Signals
from routed_extproc.live.store import Store
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.pipeline import Pipeline, Ruling
from tests.support.service import CHAT, PERSONAL, PLAIN, chat
from tests.support.valkey import PASSWORD, Valkey

STORES = ("embedded", "valkey")
REPORTS = 4
CLASSED_EVERY = 4
AT_ONCE = 10
# About as often as a busy worker does it.
TIDIED_EVERY = 500
SAMPLE = 2000


class Tenant:
    """Its prompts are read and classified once, since only the session differs."""

    def __init__(self, signals: Signals, rulings: dict[str, Ruling]) -> None:
        self._signals, self._rulings = signals, rulings

    @classmethod
    async def named(cls, name: str, signals: Signals) -> "Tenant":
        pipeline, rulings = Pipeline(snapshot()), {}
        later = chat(PLAIN)
        later["messages"] += [{"role": "assistant", "content": "The Nile."}, {"role": "user", "content": "Go on."}]
        for kind, body in {"plain": chat(PLAIN), "personal": chat(PERSONAL), "later": later}.items():
            incoming = Incoming("POST", CHAT, (("x-routed-tenant", name),), json.dumps(body).encode())
            rulings[kind] = await pipeline.decide(incoming, Identity("header"))
        return cls(signals, rulings)

    async def send(self, kind: str, session: object) -> Admission:
        asked, headers = self._rulings[kind], (("x-routed-session", str(session)),)
        facts, inputs = await self._signals.gather(asked.snapshot, asked.facts, headers, asked.reading)
        return await self._signals.admit(asked.snapshot, facts, asked.findings, inputs)

    async def recall(self, session: object) -> Live:
        """What a later turn would be told. It refreshes nothing."""
        asked, headers = self._rulings["later"], (("x-routed-session", str(session)),)
        facts, _ = await self._signals.gather(asked.snapshot, asked.facts, headers, asked.reading)
        return facts.live or Live()

    async def with_classes(self, sessions: range) -> int:
        return sum([bool((await self.recall(session)).conversation_classes) for session in sessions])


async def flood(name: str, store: Store, count: int, sizes: Callable[[], str]) -> bool:
    """Prints a row for each quarter. True if nothing was lost that must be kept."""
    await store.reconnect()
    signals, kept, step = Signals(store, "secret"), True, count // REPORTS
    flooder, other = await Tenant.named("flooder", signals), await Tenant.named("other", signals)
    await other.send("personal", "classed")
    await other.send("plain", "clean")
    before = [await other.recall(each) for each in ("classed", "clean")]
    assert [(bool(each.previous_tier), each.conversation_classes) for each in before] == [
        (True, ("personal",)),
        (True, ()),
    ]
    print(f"| {name} | 0 | {sizes()} | | | |", flush=True)
    for end in range(step, count + 1, step):
        for start in range(end - step, end, AT_ONCE):
            sessions = range(start, min(start + AT_ONCE, end))
            sent = await asyncio.gather(
                *(flooder.send("plain" if n % CLASSED_EVERY else "personal", n) for n in sessions)
            )
            await store.settle((), (), [each.slot for each in sent], time.time())
            if start % TIDIED_EVERY == 0:
                await store.tidy(time.time())
        survived = before == [await other.recall(each) for each in ("classed", "clean")]
        oldest = range(0, end, CLASSED_EVERY)[:SAMPLE]
        classed, wrongly = await flooder.with_classes(oldest), await flooder.with_classes(range(-SAMPLE, 0))
        checks = f"{'kept' if survived else 'LOST'} | {classed:,} of {len(oldest):,} | {wrongly} of {SAMPLE:,}"
        print(f"| {name} | {end:,} | {sizes()} | {checks} |", flush=True)
        kept = kept and survived and classed == len(oldest)
    await store.close()
    return kept


def measure(name: str, count: int) -> bool:
    with ExitStack() as held:
        folder, access, client = Path(held.enter_context(tempfile.TemporaryDirectory())), LiveAccess(), None
        if name == "valkey":
            server = held.enter_context(Valkey(folder))
            access, client = LiveAccess(None, server.url, PASSWORD), server.client()
            client.config_set("appendonly", "yes")
            client.config_set("maxmemory-policy", "noeviction")
            # On a busy machine a timeout would spare Valkey some of the writes.
            valkey.TIMEOUT_SECONDS = 60

        def sizes() -> str:
            files = sum(each.stat().st_size for each in (folder / "live").iterdir()) / 1e6
            memory = client and client.info("memory")
            theirs = f"{memory['used_memory'] / 1e6:.0f} ({memory['used_memory_rss'] / 1e6:.0f})" if memory else ""
            return f"{megabytes(psutil.Process()):.0f} | {files:.0f} | {theirs}"

        return asyncio.run(flood(name, access.open(folder / "live"), count, sizes))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--conversations", type=int, default=1_000_000)
    parser.add_argument("--store", choices=STORES, help="only this one")
    given = parser.parse_args()
    if given.conversations < REPORTS:
        parser.error(f"--conversations must be at least {REPORTS}")
    sizes = "Process, MB resident | Files, MB | Valkey, MB used (resident)"
    print(f"| Store | Conversations | {sizes} | Other tenant | Oldest classes kept | New ids with a class |")
    print("|---" * 8 + "|", flush=True)
    # A process for each, so that neither inherits the other's memory.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        runs = [pool.submit(measure, name, given.conversations) for name in STORES if given.store in (None, name)]
        return int(not all(each.result() for each in runs))


if __name__ == "__main__":
    sys.exit(main())
