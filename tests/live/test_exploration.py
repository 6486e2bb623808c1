from benchmarks.regret import simulate, snapshot_for
from routed_extproc.live.conditions import Conditions
from routed_extproc.live.ticket import Ending, Report, Ticket


def test_traffic_leaves_a_tier_that_turns_slow_and_returns():
    fixed, sampled = (simulate(snapshot_for(exploration), 1, 2000) for exploration in ("none", "thompson"))
    assert fixed["favourite slow"].share_of_best == 0
    assert sampled["as declared"].share_of_best > 0.9
    assert sampled["favourite slow"].share_of_best > 0.8
    assert sampled["recovered"].share_of_best > 0.5


def test_a_burst_of_one_tenants_failures_counts_once():
    conditions = Conditions()
    conditions.hear([Report("", Ticket("acme", "us", 1, 0), Ending.FAILED)] * 500, 1)
    assert conditions.posterior("us", 1).failures == 1


def test_a_seed_gives_one_result():
    snapshot = snapshot_for("thompson")
    assert simulate(snapshot, 7, 100) == simulate(snapshot, 7, 100) != simulate(snapshot, 8, 100)
