"""Requests wait for each other only when it pays, and never for long."""

import asyncio

import pytest

from routed_extproc import convoy as module
from routed_extproc.serving.convoy import Convoy, keep_in_step
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.router import Router
from tests.support.envoy import PATIENCE
from tests.support.resources import resource, snapshot_of
from tests.support.service import as_yaml, rules, tier


@pytest.fixture(autouse=True)
def no_giving_up(monkeypatch):
    monkeypatch.setattr(module, "_LONGEST_WAIT_SECONDS", 10 * PATIENCE)


def run(scenario):
    return asyncio.run(asyncio.wait_for(scenario, PATIENCE))


async def request(convoy, name, steps):
    await convoy.join(name)
    steps.append(("read", name))
    await keep_in_step()
    steps.append(("decide", name))


async def together(convoy, names):
    steps = []
    for name in names:
        convoy.expect(name)
    await asyncio.gather(*(request(convoy, name, steps) for name in names))
    return [step for step, _ in steps]


def test_a_lone_request_never_gives_up_the_loop():
    convoy, steps = Convoy(), []
    convoy.expect("a")
    with pytest.raises(StopIteration):
        request(convoy, "a", steps).send(None)
    assert steps == [("read", "a"), ("decide", "a")]


def test_requests_that_come_in_together_take_each_step_together():
    assert run(together(Convoy(), range(10))) == ["read"] * 10 + ["decide"] * 10


def test_a_full_convoy_leaves_although_more_are_expected():
    convoy = Convoy()
    convoy.expect("never comes")
    assert len(run(together(convoy, range(module._MOST_REQUESTS)))) == 2 * module._MOST_REQUESTS


def test_nobody_waits_for_a_caller_that_left():
    async def scenario():
        convoy, steps = Convoy(), []
        convoy.expect("leaves early")
        cancelled, waiting = (asyncio.create_task(request(convoy, name, steps)) for name in "ab")
        for _ in range(5):
            await asyncio.sleep(0)
        assert steps == []
        cancelled.cancel()
        convoy.forget("leaves early")
        await waiting
        return steps

    assert run(scenario()) == [("read", "b"), ("decide", "b")]


def test_a_slow_upload_is_waited_for_once(monkeypatch):
    async def scenario():
        convoy = Convoy()
        convoy.expect("slow")
        with monkeypatch.context() as briefly:
            briefly.setattr(module, "_LONGEST_WAIT_SECONDS", 0.001)
            await together(convoy, ["first"])
        return await together(convoy, ["second"])

    assert run(scenario()) == ["read", "decide"]


def test_short_convoys_give_way_to_going_alone_until_the_next_try():
    async def scenario():
        convoy = Convoy()
        pairs = module._SHORT_IN_A_ROW + module._REST_REQUESTS // 2 + 1
        return [await together(convoy, "ab") == ["read", "read", "decide", "decide"] for _ in range(pairs)]

    assert run(scenario()) == [True] * module._SHORT_IN_A_ROW + [False] * (module._REST_REQUESTS // 2) + [True]


def test_requests_go_alone_for_as_long_as_a_classifier_has_a_deadline():
    async def scenario():
        router, found = Router(Identity("header")), []
        convoy = Convoy(router.has_deadlines)
        for classifier in ({"type": "heuristic"}, {"type": "http", "uri": "http://127.0.0.1:1"}, {"type": "heuristic"}):
            profile = resource("RouterProfile", "default", classifier=classifier)
            await router.install(snapshot_of(as_yaml([tier("eu", eu=True), *rules(), profile])))
            found.append(await together(convoy, "ab"))
        await router.close()
        return found

    in_step, alone = ["read", "read", "decide", "decide"], ["read", "decide", "read", "decide"]
    assert run(scenario()) == [in_step, alone, in_step]
