from routed_extproc.live.health import FAILURES, FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, TRIAL_SECONDS, Health
from routed_extproc.live.ticket import Ending

NOW = 1000.0


def after(*outcomes, health=None, at=NOW):
    health = health or Health()
    for tenant, ending in outcomes:
        health.hear(tenant, ending, at, at)
    return health


def failures(tenant, count=FAILURES):
    return [(tenant, Ending.FAILED)] * count


def down_for(health, *tenants):
    return [bool(health.outages(tenant, NOW)) for tenant in tenants]


def test_no_number_of_one_tenants_failures_marks_a_tier_down_for_others():
    health = after(*failures("a", 500), *failures("b", FAILURES - 1))
    assert down_for(health, "a", "b", "c") == [True, False, False]


def test_failures_of_several_tenants_or_of_connections_mark_it_down_for_all():
    assert down_for(after(*failures("a"), *failures("b")), "c") == [True]
    assert down_for(after(*((str(n), Ending.FAILED) for n in range(FAILURES + 1))), "c") == [True]
    assert down_for(after(*[("a", Ending.UNREACHABLE)] * FAILURES), "c") == [True]


def test_a_success_ends_a_run_but_not_another_tenants():
    assert down_for(after(*failures("a", 2), ("a", Ending.SUCCEEDED), *failures("a", 2)), "a") == [False]
    assert down_for(after(*failures("a"), ("b", Ending.SUCCEEDED), *failures("c")), "a", "b") == [True, False]


def test_a_long_answer_from_before_the_outage_does_not_end_it():
    health = after(*failures("a"))
    health.hear("a", Ending.SUCCEEDED, NOW - 60, NOW + 1)
    assert down_for(health, "a") == [True]
    health.hear("a", Ending.SUCCEEDED, NOW + 4, NOW + 5)
    assert down_for(health, "a") == [False]


def test_trials_go_one_at_a_time_after_pauses_that_grow():
    health, now = after(*failures("a")), NOW
    for pause in (FIRST_PAUSE_SECONDS, 2 * FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS):
        assert not health.take_trial("a", now + pause - 0.1)
        now += pause
        assert [health.take_trial("a", now + wait) for wait in (0, 0, TRIAL_SECONDS)] == [True, False, True]
        after(*failures("a", 1), health=health, at=now)


def test_any_number_of_tenants_takes_bounded_room():
    health = after(*((str(n), Ending.FAILED) for n in range(1000)))
    assert max(len(health.tenants), len(health.blame)) <= 64
