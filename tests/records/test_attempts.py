"""A request that failed over, as its records tell it."""

from collections import Counter
from datetime import UTC, datetime, timedelta

import pytest
from msgspec.structs import replace

from routed_extproc.offline.rated import rated_examples
from routed_extproc.records.archive import open_archive
from routed_extproc.records.views import Reported
from tests.support.records import answer_to
from tests.support.resources import resource, snapshot_of
from tests.support.service import as_yaml, rules, tier


def priced(**policy):
    tiers = [tier(name, eu=True) for name in "abcd"]
    for price, each in enumerate(tiers, 1):
        each["spec"]["cost"] = {"inputPerMillion": price, "outputPerMillion": price}
    tiers[-1]["spec"]["quality"] = {"baseline": 1}
    return as_yaml([*tiers, rules()[0], resource("RoutingPolicy", "all", match={"modelAliases": ["auto"]}, **policy)])


@pytest.fixture
def chain(store):
    """It begins in one minute and ends in the next."""
    store.use(snapshot_of(priced()))
    start, chain = datetime.now(UTC).replace(second=59) - timedelta(minutes=3), [None]
    for n, status in enumerate((429, 500, 200)):
        chain.append(store.decide(tenant="acme", session="s", after=chain[-1], at=start + timedelta(seconds=n)))
        store.spool.append_outcomes([replace(answer_to(chain[-1]), status=status)])
    store.loader.drain()
    return chain[1:]


def test_each_id_leads_to_the_whole_chain(store, chain):
    for record in chain:
        attempts = store.reader.trace("acme", record.id).attempts
        assert [(each.tier.name, each.actual.status) for each in attempts] == [
            ("a", 429),
            ("b", 500),
            ("c", 200),
        ]
        assert store.reader.trace("acme", record.id).summary.failed_over == (record is not chain[-1])
    alone = store.decide(tenant="acme", session="s")
    assert store.reader.trace("acme", alone.id).attempts == ()
    assert [each.failed_over for each in store.reader.list("acme").decisions] == [False, False, True, True]
    assert [each.summary.failed_over for each in store.reader.steps("acme", "session", "s", limit=2).steps] == [
        True,
        True,
    ]
    assert store.command("audit", "verify")[0] == 0
    store.sql("UPDATE decisions SET first_attempt = NULL")
    assert store.command("audit", "verify")[1]["broken"] == 2


def test_it_counts_once_and_costs_what_its_last_attempt_does(store, chain):
    overview = store.reader.overview("acme", datetime.now(UTC) - timedelta(minutes=10))
    total, last = overview.total, chain[-1].decision
    assert (total.requests, total.by_outcome, total.failovers_by_tier) == (1, {"ROUTE": 1}, {"a": 1, "b": 1})
    assert total.by_tier == {"a": 1, "b": 1, "c": 1}
    assert total.cost_eur == total.cost_by_tier["c"] == last.estimated_cost_eur
    assert total.savings_eur == last.estimated_savings_eur
    assert sum(each.cost_eur for each in overview.buckets) == total.cost_eur

    for record in chain:
        store.reader.add_feedback("acme", record.id, Reported(success=True))
    with open_archive(store.state, store.url) as archive:
        assert len(list(rated_examples(archive, store.snapshot, None, Counter()))) == 1


def test_later_attempts_replay(store, chain, tmp_path):
    code, result = store.command("replay")
    assert (code, result["replayed"]) == (0, 3)
    for attempts, blocks in ((3, {}), (2, {"attempts": 1})):
        (tmp_path / "proposed.yaml").write_text(priced(attempts=attempts))
        _, result = store.command("replay", "--policy", tmp_path / "proposed.yaml")
        assert (result["laterAttempts"], result["changed"], result["newBlocksByCause"]) == (2, len(blocks), blocks)
        assert result["costAfterEUR"] == chain[0].decision.estimated_cost_eur


@pytest.mark.parametrize(
    ("attempts", "then_blocked", "dearest_first"),
    [(1, False, False), (3, False, False), (2, True, False), (2, False, True)],
)
def test_a_request_that_failed_for_good_neither_costs_nor_saves(store, attempts, then_blocked, dearest_first):
    store.use(snapshot_of(priced(attempts=attempts, objective={"mode": "quality-first"} if dearest_first else {})))
    running, answered, left, record = store.decide(), store.decide(), store.decide(), None
    store.spool.append_outcomes([answer_to(answered), replace(answer_to(left), ending="abandoned", cost=None)])
    for ending in ("unreachable", "failed", "refused")[:attempts]:
        record = store.decide(after=record)
        store.spool.append_outcomes([replace(answer_to(record), ending=ending, cost=0)])
    if then_blocked:
        assert store.decide(after=record).decision.outcome == "BLOCK"
    overview = store.reader.overview(None, datetime.now(UTC) - timedelta(minutes=10))
    assert overview.total.cost_eur == pytest.approx(3 * running.decision.estimated_cost_eur)
    assert overview.total.savings_eur == pytest.approx(3 * running.decision.estimated_savings_eur)
    assert sum(each.cost_eur for each in overview.buckets) == pytest.approx(overview.total.cost_eur)
