import asyncio
from datetime import UTC, datetime
from itertools import pairwise

from routed_extproc.runtime import widenings
from tests.support.resources import snapshot_of
from tests.support.service import PATIENCE, as_yaml, rules, tier


def snapshot(*eu_tiers):
    return snapshot_of(as_yaml([*(tier(name, eu=True) for name in eu_tiers), *rules()]))


def shown(snapshots, until):
    """Every reload has happened before the first is judged."""

    async def scenario():
        updates = asyncio.Queue()
        judge = widenings.Widenings(updates.put_nowait)
        for before, after in pairwise(snapshots):
            judge.reloaded(datetime.now(UTC), before, after)
        async with asyncio.timeout(PATIENCE), asyncio.TaskGroup() as tasks:
            judging = tasks.create_task(judge.keep_judging())
            while len(found := await updates.get()) < until:
                pass
            judging.cancel()
        return [each.comparison for each in found]

    return asyncio.run(scenario())


def test_a_widening_that_was_undone_at_once_is_still_told():
    last, first = shown([snapshot("a"), snapshot("a", "b"), snapshot("a"), snapshot("a", "c")], until=2)
    assert ["reaches b" in each for each in first.gains] == [True]
    assert ["reaches c" in each for each in last.gains] == [True]


def test_reloads_do_not_pile_up(monkeypatch):
    monkeypatch.setattr(widenings, "_MOST_WAITING", 1)
    newest, skipped = shown([snapshot("a"), snapshot("b"), snapshot("c")], until=2)
    assert "reaches c" in newest.gains[0]
    assert "too many reloads" in skipped.undecided


def test_what_cannot_be_judged_is_said(caplog):
    (verdict,) = shown([snapshot("a"), snapshot(*(f"t{n}" for n in range(501)))], until=1)
    assert "past the limit" in verdict.undecided
    assert "reload not judged" in caplog.messages


def test_a_comparison_that_dies_stops_nothing(monkeypatch):
    monkeypatch.setattr(widenings.sys, "executable", "/bin/false")
    assert all(each.undecided for each in shown([snapshot("a"), snapshot("b"), snapshot("c")], until=2))
