"""Runs rounds of overlapping faults under traffic, on one host and in a fleet. Exits 1 on any miss.

A seed fixes the faults, their order, their routers and their times. Which request meets which is up to the machine.
"""

import argparse
import os
import secrets
import shutil
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path
from random import Random

from benchmarks.faults import MissError, reconcile
from benchmarks.faults.arrangement import FLEET, HOST, Arrangement
from benchmarks.faults.kinds import AT_ONCE, FAULTS, Fault, days_later, kill_router, rounds

_DAYS_LATER = "disk full, restarted days later"


class Run:
    def __init__(self, arrangement: Arrangement, seed: int) -> None:
        self.arrangement = arrangement
        self.injected: Counter[str] = Counter()
        self.misses: list[str] = []
        self._seed = seed

    def play(self, faults: list[Fault], requests: int) -> None:
        arrangement, traffic, random = self.arrangement, self.arrangement.traffic, Random(self._seed)
        with traffic.flowing(Random(self._seed)):
            time.sleep(2)
            for number, (hand, all_dealt) in enumerate(rounds(faults, random), 1):
                traffic.during = f"round {number} ({'; '.join(each.name for each in hand)})"
                print(f"{arrangement.name}: {len(traffic.sent)} sent, {traffic.during}", file=sys.stderr)
                with ThreadPoolExecutor(AT_ONCE) as threads:
                    list(threads.map(self._inject, hand, [Random(random.random()) for _ in hand]))
                answered = sum(each.status is not None for each in traffic.sent)
                if not self._recovers() or (all_dealt and answered >= requests):
                    break
                time.sleep(1)
            traffic.during = "the time after the faults"
            time.sleep(2)
        unrecorded = list(reconcile.check_records(arrangement))
        # A router may be reading from a deleted file, so look again after a kill.
        with self._noting_misses():
            for router in arrangement.routers:
                kill_router(arrangement, router, random)
        self.misses += dict.fromkeys([*unrecorded, *reconcile.check_records(arrangement)])
        self.misses += reconcile.check_history(arrangement, len(traffic.arrivals()))

    def play_days_later(self) -> None:
        arrangement, traffic = self.arrangement, self.arrangement.traffic
        self.injected[_DAYS_LATER] += 1
        traffic.during = _DAYS_LATER
        expiring = set(traffic.arrivals())
        with self._noting_misses():
            days_later(arrangement, arrangement.routers[0])
            with traffic.flowing(Random(self._seed)):
                reconcile.expect_expiry(arrangement.routers[0])
                self._recovers()
                time.sleep(2)
        self.misses += reconcile.check_records(arrangement, expiring)
        self.misses += reconcile.check_history(arrangement, 1)

    def figures(self) -> dict[str, int]:
        sent, forwarded = self.arrangement.traffic.sent, dict(self.arrangement.traffic.arrivals())
        rest = [each.status for each in sent if each.tag not in forwarded]
        return {
            **self.injected,
            "requests": len(sent),
            "forwarded": len(forwarded),
            "refused": len(rest) - rest.count(None),
            "unanswered": rest.count(None),
            "misses": len(self.misses),
        }

    def _inject(self, fault: Fault, random: Random) -> None:
        time.sleep(random.uniform(0, 1.5))
        self.injected[fault.name] += 1
        with self._noting_misses():
            fault.inject(self.arrangement, random.choice(self.arrangement.routers), random)

    def _recovers(self) -> bool:
        with self._noting_misses():
            for router in self.arrangement.routers:
                reconcile.expect_recovery(self.arrangement, router)
            return True
        return False

    @contextmanager
    def _noting_misses(self) -> Iterator[None]:
        try:
            yield
        except MissError as miss:
            self.misses.append(f"{self.arrangement.traffic.during}: {miss}")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.faults", description=__doc__)
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--short", action="store_true", help="each kind of fault once, however few requests that is")
    parser.add_argument("--only", choices=[HOST, FLEET], help="one arrangement")
    parser.add_argument("--fault", action="append", choices=[each.name for each in FAULTS], help="only these")
    parser.add_argument("--source", type=Path, default=Path(__file__).parents[2], help="the tree that routers run from")
    return parser.parse_args()


def main() -> int:
    options = parse_arguments()
    if os.geteuid():
        sys.exit("It mounts disks, so run it as root.")
    print(f"seed {options.seed}", flush=True)
    folder, began = Path(tempfile.mkdtemp(prefix="routed-faults-")), time.monotonic()
    columns, misses = {}, []
    for name in [options.only] if options.only else [HOST, FLEET]:
        faults = [each for each in FAULTS if name in each.where and each.name in (options.fault or [each.name])]
        (own := folder / name.replace(" ", "-")).mkdir()
        with ExitStack() as held:
            run = Run(Arrangement(name, own, options.source.resolve(), held), options.seed)
            run.play(faults, 0 if options.short else 10_000)
            if name == HOST and not options.fault:
                run.play_days_later()
            run.misses += reconcile.check_routes(run.arrangement)
        columns[name] = run.figures()
        misses += [f"MISS, {name}: {each}" for each in run.misses]

    print(f"\n{'':34}", *(f"{name:>9}" for name in columns))
    totals = ["requests", "forwarded", "refused", "unanswered", "misses"]
    for row in [*(each.name for each in FAULTS), _DAYS_LATER, *totals]:
        print(f"{row:34}", *(f"{column.get(row, '-'):>9}" for column in columns.values()))
    print(f"\nseed {options.seed}, {time.monotonic() - began:.0f} s", *misses, sep="\n")
    if misses:
        print(f"The logs are in {folder}")
    else:
        shutil.rmtree(folder)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
