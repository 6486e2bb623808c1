"""The faults. Each takes an arrangement, one of its routers and a source of chance, and undoes what it must.

Some losses are no fault of the service, and these are never brought about:

- A database does not lose records whose loaded spool files are gone, as they are after a full disk or a deleted spool.
- The spool is not deleted while it holds a closed file that is not loaded.
- No process is killed in the two seconds after its open spool file is deleted, or all of a router's before they have
  put `live/` back.
- Valkey does not come back while a router that owes it classes is down: the others cannot know of those.
- The clock never goes further ahead than records and classes last, until `days_later`.
"""

import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from random import Random
from typing import NamedTuple

import psutil

from benchmarks.faults import expect
from benchmarks.faults.arrangement import FLEET, HOST, RETENTION_DAYS, Arrangement
from benchmarks.faults.router import Router, is_alive
from routed_extproc.records.segments import is_finished

DECISIONS = "/api/org/-/routing/decisions"


def a_while(random: Random) -> None:
    time.sleep(random.uniform(1.5, 4))


def kill_worker(_: Arrangement, router: Router, random: Random) -> None:
    with router.turn, suppress(psutil.NoSuchProcess):
        _a_worker(router, random).kill()


def kill_router(_: Arrangement, router: Router, __: Random) -> None:
    with router.turn:
        router.kill()
        router.start()


def restart_router(_: Arrangement, router: Router, __: Random) -> None:
    with router.turn:
        try:
            router.stop()
        finally:
            router.start()


def stop_lock_holder(_: Arrangement, router: Router, random: Random) -> None:
    def caught() -> bool:
        for _ in range(200):
            worker.suspend()
            while worker.status() != psutil.STATUS_STOPPED:
                time.sleep(0)
            if _holds_live_lock(worker, router):
                return True
            worker.resume()
            time.sleep(0.001)
        return False

    with router.turn:
        worker = _a_worker(router, random)
        expect("a worker is caught with the live lock", caught, 60)
        try:
            expect("the metrics answer beside a stopped worker", lambda: router.answers("/metrics"), 10)
            expect("a stopped worker is replaced", lambda: not is_alive(worker), 20)
        finally:
            with suppress(psutil.NoSuchProcess):
                worker.resume()


def move_live_state(arrangement: Arrangement, router: Router, random: Random) -> None:
    live = router.state / "live"
    with router.turn:
        moved = live.rename(router.state / f"moved-{random.getrandbits(32)}")
        kill_worker(arrangement, router, random)
        a_while(random)
        expect("live state is put back", lambda: any(live.glob("live.*")))
    shutil.rmtree(moved)


def delete_database(_: Arrangement, router: Router, __: Random) -> None:
    for file in router.state.glob("records.db*"):
        file.unlink(missing_ok=True)


def delete_spool(_: Arrangement, router: Router, __: Random) -> None:
    spool = router.state / "spool"
    with router.turn:
        expect("closed spool files are loaded", lambda: not any(map(_is_closed, spool.glob("*.spool"))))
        shutil.rmtree(spool, ignore_errors=True)  # it may be made again meanwhile
        time.sleep(2)


def lock_spool(_: Arrangement, router: Router, random: Random) -> None:
    spool = router.state / "spool"
    subprocess.run(["mount", "--bind", "-o", "ro", spool, spool], check=True)
    try:
        # Files that are open stay writable, but a new worker has none. Never waits, since a start may wait for us.
        for worker in router.workers()[:1]:
            with suppress(psutil.NoSuchProcess):
                worker.kill()
        time.sleep(2)
        a_while(random)
    finally:
        subprocess.run(["umount", "--lazy", spool], check=True)


def fill_disk(_: Arrangement, router: Router, random: Random) -> None:
    try:
        for _ in range(random.randint(3, 8)):  # again and again, since the service makes room
            router.disk.fill()
            time.sleep(0.5)
    finally:
        router.disk.free()


def stall_stderr(arrangement: Arrangement, router: Router, random: Random) -> None:
    with router.turn:
        router.log_is_read.clear()
        pipe = os.open(router.stderr, os.O_WRONLY | os.O_NONBLOCK)
        try:
            for _ in range(2):  # the reader's last read makes room once
                with suppress(BlockingIOError):
                    while True:
                        os.write(pipe, bytes(4096))
                time.sleep(0.1)
            arrangement.resources.touch()  # something to log
            kill_worker(arrangement, router, random)
            time.sleep(2)
            a_while(random)
            expect("/healthz answers while nobody reads the log", lambda: router.answers("/healthz"), 5)
        finally:
            os.close(pipe)
            router.log_is_read.set()


def clock_back(arrangement: Arrangement, _: Router, random: Random) -> None:
    _fail_a_tier(arrangement, random)
    arrangement.step_clock(hours=-1)


def clock_ahead(arrangement: Arrangement, _: Router, random: Random) -> None:
    hours = (RETENTION_DAYS - 2) * 24
    arrangement.step_clock(hours)
    _fail_a_tier(arrangement, random)
    arrangement.step_clock(-hours)


def freeze_valkey(arrangement: Arrangement, _: Router, random: Random) -> None:
    with _valkey_away(arrangement, arrangement.valkey.freeze, arrangement.valkey.thaw):
        a_while(random)


def restart_without_valkey(arrangement: Arrangement, router: Router, random: Random) -> None:
    with _valkey_away(arrangement, arrangement.valkey.freeze, arrangement.valkey.thaw):
        # Either within the first call that hangs, or when much is owed.
        time.sleep(random.choice([0.2, 3]))
        restart_router(arrangement, router, random)


def kill_valkey(arrangement: Arrangement, _: Router, random: Random) -> None:
    with _valkey_away(arrangement, arrangement.valkey.stop, arrangement.valkey.start):
        a_while(random)


def crash_postgres(arrangement: Arrangement, _: Router, random: Random) -> None:
    arrangement.postgres.stop()
    a_while(random)
    arrangement.postgres.start()


def fail_postgres_over(arrangement: Arrangement, _: Router, random: Random) -> None:
    with arrangement.postgres.failing_over():
        a_while(random)


def freeze_postgres(arrangement: Arrangement, router: Router, _: Random) -> None:
    with router.turn, ThreadPoolExecutor(60) as readers, arrangement.postgres.frozen():
        for _ in range(60):
            readers.submit(router.get, DECISIONS)
        expect("the metrics say that records are not loading", lambda: router.loads_records() is False, 20)


def days_later(arrangement: Arrangement, router: Router) -> None:
    """It ends a run, since every record expires. The disk is never freed."""
    router.disk.fill()
    time.sleep(2)
    router.stop()
    router.disk.fill()  # again, since the service has made room
    arrangement.step_clock(hours=2 * RETENTION_DAYS * 24)
    router.start()


class Fault(NamedTuple):
    name: str
    inject: Callable[[Arrangement, Router, Random], None]
    where: set[str]
    # Two faults with a word in common do not share a round.
    takes: str = ""


AT_ONCE = 3
BOTH = {HOST, FLEET}
_DROP_LOADED_FILES = {delete_spool, fill_disk}
FAULTS = [
    Fault("kill -9 of a worker", kill_worker, BOTH),
    Fault("kill -9 of a router", kill_router, BOTH),
    Fault("SIGTERM and restart", restart_router, BOTH),
    Fault("SIGSTOP with the live lock", stop_lock_holder, BOTH, "writes"),
    Fault("live/ moved, a worker killed", move_live_state, BOTH),
    Fault("records.db deleted", delete_database, {HOST}, "database loaded-files"),
    Fault("spool deleted", delete_spool, BOTH, "database spool loaded-files writes"),
    Fault("spool read-only", lock_spool, BOTH, "spool writes"),
    Fault("disk full", fill_disk, BOTH, "loaded-files"),
    Fault("stderr not read", stall_stderr, BOTH),
    Fault("clock back an hour", clock_back, BOTH, "clock"),
    Fault("clock briefly days ahead", clock_ahead, BOTH, "clock"),
    Fault("Valkey frozen", freeze_valkey, {FLEET}, "valkey"),
    Fault("Valkey frozen, a router restarted", restart_without_valkey, {FLEET}, "valkey"),
    Fault("kill -9 of Valkey", kill_valkey, {FLEET}, "valkey"),
    Fault("PostgreSQL crashed", crash_postgres, {FLEET}, "database"),
    Fault("PostgreSQL failed over to a copy", fail_postgres_over, {FLEET}, "database loaded-files"),
    Fault("PostgreSQL frozen, 60 readers", freeze_postgres, {FLEET}, "database"),
]


def rounds(faults: list[Fault], random: Random) -> Iterator[tuple[list[Fault], bool]]:
    """Deals from a deck that is shuffled again when it is empty. The flag is set once every kind has been dealt."""
    deck, dealt = [], set()
    while True:
        spent = delete_database if dealt & _DROP_LOADED_FILES else None
        deck = deck or [each for each in random.sample(faults, len(faults)) if each.inject is not spent]
        hand: list[Fault] = []
        for fault in deck:
            clashes = any(set(fault.takes.split()) & set(each.takes.split()) for each in hand)
            too_soon = fault.inject in _DROP_LOADED_FILES and any(each.inject is delete_database for each in deck)
            if len(hand) < AT_ONCE and not clashes and not too_soon:
                hand.append(fault)
        deck = [each for each in deck if each not in hand]
        dealt |= {each.inject for each in hand}
        yield hand, len(dealt) == len(faults)


def _a_worker(router: Router, random: Random) -> psutil.Process:
    expect(f"{router.name} has its workers", lambda: len(router.workers()) == router.worker_count)
    return random.choice(router.workers())


def _holds_live_lock(worker: psutil.Process, router: Router) -> bool:
    inodes = {str(each.inode()) for each in os.scandir(router.state / "live")}
    # As in "1: POSIX ADVISORY WRITE pid major:minor:inode start end".
    locks = (line.split() for line in Path("/proc/locks").read_text().splitlines())
    return any(each[3:5] == ["WRITE", str(worker.pid)] and each[5].rpartition(":")[2] in inodes for each in locks)


def _is_closed(segment: Path) -> bool:
    with suppress(FileNotFoundError), segment.open("rb") as file:
        return is_finished(file)
    return False


def _fail_a_tier(arrangement: Arrangement, random: Random) -> None:
    mock = random.choice(arrangement.mocks)
    mock.fail_with = 500
    time.sleep(1.5)
    mock.fail_with = None


@contextmanager
def _valkey_away(arrangement: Arrangement, take: Callable[[], None], bring_back: Callable[[], None]) -> Iterator[None]:
    take()
    try:
        yield
    finally:
        with ExitStack() as all_running:
            for each in arrangement.routers:
                all_running.enter_context(each.turn)
            bring_back()
            time.sleep(2)
