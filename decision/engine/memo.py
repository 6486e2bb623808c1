"""Remembers results that depend only on a snapshot and a few names, for as long as the snapshot lives."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar, TypeVarTuple

from decision.snapshot import Snapshot

T = TypeVar("T")
Key = TypeVarTuple("Key")

# A request chooses some of the names, such as its path, so the results need a bound.
_MOST_RESULTS = 1024


def per_snapshot(work: Callable[[Snapshot, *Key], T]) -> Callable[[Snapshot, *Key], T]:
    """`work` must be pure, and nobody may change what it returns."""

    @wraps(work)
    def remembering(snapshot: Snapshot, *key: *Key) -> T:
        results: dict[tuple[*Key], T] = snapshot.memos[work]
        if (result := results.get(key)) is None:
            if len(results) >= _MOST_RESULTS:
                results.clear()
            result = results[key] = work(snapshot, *key)
        return result

    return remembering
