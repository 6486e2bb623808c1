"""Queues are fair and bounded, and time spent in one is never a classifier's failure."""

import asyncio
import gzip
import json
import time

import pytest

from classifiers import http, rules, waiting
from classifiers.ensemble import Ensemble
from classifiers.heuristic import Heuristics
from classifiers.heuristic.pii.detector import Detector
from classifiers.lanes import INLINE_BYTES, LARGE_BYTES, in_slices, lane, pause
from classifiers.texts import Texts
from classifiers.waiting import WAIT_SECONDS, OverloadedError, Room, idle_timeout
from routed_extproc.ground.contract import DECISION_SECONDS
from routed_extproc.ground.traffic import Forward, Incoming
from routed_extproc.live.embedded import EmbeddedStore
from routed_extproc.live.signals import Signals
from routed_extproc.serving.identity import Identity
from routed_extproc.serving.router import Router
from tests.support.resources import snapshot_of
from tests.support.service import CHAT, INJECTION, PLAIN, as_yaml, chat
from tests.support.tiny_models import scripted_server, with_profile


async def settle():
    for _ in range(10):
        await asyncio.sleep(0)


def burn(seconds):
    ends = time.thread_time() + seconds
    while time.thread_time() < ends:
        pause()


def test_room_goes_by_order_of_arrival_and_those_who_leave_give_up_their_place():
    async def scenario():
        room = Room("memory", 10)
        room.take(8)
        first, second, third = (asyncio.create_task(room.wait_for(amount, 60)) for amount in (5, 1, 9))
        await settle()
        assert not second.done()
        first.cancel()
        await second
        room.give_back(8)
        third.cancel()  # just as its turn has come
        await settle()
        room.take(9)
        with pytest.raises(OverloadedError):
            room.take(1)

    asyncio.run(scenario())


def test_waiting_is_bounded_by_time_and_by_number(monkeypatch):
    monkeypatch.setattr(waiting, "MOST_WAITING", 1)

    async def scenario():
        room = Room("memory", 1)
        room.take(1)
        late, surplus = (asyncio.create_task(room.wait_for(1, seconds)) for seconds in (0.05, 600))
        outcomes = await asyncio.gather(late, surplus, return_exceptions=True)
        assert [type(each) for each in outcomes] == [OverloadedError] * 2
        room.give_back(1)
        room.take(1)

    asyncio.run(scenario())


def test_a_deadline_leaves_out_the_time_that_the_loop_spent_on_others(monkeypatch):
    worked = [0.0]
    monkeypatch.setattr(waiting, "thread_time", lambda: worked[0])

    async def wait(seconds, busy):
        async with idle_timeout(0.01):
            worked[0] += busy
            await asyncio.sleep(seconds)

    asyncio.run(wait(0.05, busy=600))
    with pytest.raises(TimeoutError):
        asyncio.run(wait(600, busy=0))


def test_a_scan_is_charged_only_its_own_time(monkeypatch):
    monkeypatch.setattr(rules, "_BASE_SECONDS", 0.2)
    texts = Texts.of_prompt(INJECTION)
    expected, search = Heuristics().scan(texts), Detector.search
    monkeypatch.setattr(Detector, "search", lambda *arguments: burn(0.05) or search(*arguments))

    async def scenario():
        others = [in_slices(lambda: burn(0.05)) for _ in range(10)]
        return await asyncio.gather(Ensemble([rules.HeuristicClassifier()]).classify(texts), *others)

    assert asyncio.run(scenario())[0] == expected


def request(prompt, *, compressed=False, waited=0.0):
    body = json.dumps(chat(prompt)).encode()
    if compressed:
        return Incoming("POST", CHAT, (("content-encoding", "gzip"),), gzip.compress(body), None, waited)
    return Incoming("POST", CHAT, (), body, None, waited)


async def router_with(**profile):
    router = Router(Identity())
    await router.install(snapshot_of(as_yaml(with_profile(**profile))))
    return router


def is_overload(answer):
    return not isinstance(answer, Forward) and (answer.status, answer.headers) == (503, (("retry-after", "1"),))


@pytest.mark.parametrize("compressed", [False, True])
@pytest.mark.parametrize("face", ["handle", "decide"])
def test_behind_a_full_lane_a_large_body_gets_503_and_smaller_ones_pass(compressed, face):
    async def scenario():
        router = await router_with()
        async with lane(100 * LARGE_BYTES):
            large = request(INJECTION + " a" * LARGE_BYTES, compressed=compressed, waited=WAIT_SECONDS - 0.01)
            assert is_overload(await getattr(router, face)(large))
            for prompt in (PLAIN, PLAIN + " a" * INLINE_BYTES):
                assert isinstance(await router.handle(request(prompt, compressed=compressed)), Forward)

    asyncio.run(scenario())


def test_work_that_would_outlast_the_gateways_patience_gets_503(monkeypatch):
    async def scenario():
        router = await router_with()
        monkeypatch.setattr(Detector, "search", lambda *_: burn(60))
        return await router.handle(request(" a" * INLINE_BYTES, waited=DECISION_SECONDS - 0.05))

    assert is_overload(asyncio.run(scenario()))


def test_the_deadline_does_not_cut_off_a_write_to_live_state(tmp_path, monkeypatch):
    monkeypatch.setattr("routed_extproc.serving.router.DECISION_SECONDS", 0.5)

    class SlowToConfirm(EmbeddedStore):
        async def commit(self, *arguments):
            taken = await super().commit(*arguments)
            await asyncio.sleep(0.6)
            return taken

    async def scenario():
        store = SlowToConfirm(tmp_path)
        router = Router(Identity(), signals=Signals(store, None))
        await router.install(snapshot_of(as_yaml(with_profile())))
        answer = await router.handle(request(PLAIN))
        await store.close()
        return answer

    assert asyncio.run(scenario()).tracking


@pytest.mark.parametrize("most_waiting", [0, 10])
def test_calls_to_a_service_wait_for_a_connection_or_get_503(monkeypatch, most_waiting):
    monkeypatch.setattr(http, "_MAX_CONNECTIONS", 1)
    monkeypatch.setattr(waiting, "MOST_WAITING", most_waiting)

    async def scenario(uri):
        router = await router_with(classifier={"type": "http", "uri": uri, "timeoutMs": 30_000})
        answers = await asyncio.gather(*(router.handle(request(PLAIN)) for _ in range(3)))
        await router.close()
        return ["busy" if is_overload(each) else each.status for each in answers]

    with scripted_server(lambda request: request.reply({"riskScore": 0.99})) as server:
        assert asyncio.run(scenario(server.url)) == ([403] * 3 if most_waiting else [403, "busy", "busy"])


@pytest.mark.parametrize(("broken", "method"), [(Detector, "search"), (Heuristics, "scan")])
def test_a_crash_is_logged_once_by_type_and_place(monkeypatch, caplog, broken, method):
    monkeypatch.setattr(broken, method, lambda *_: {}[PLAIN])
    for _ in range(3):
        assert asyncio.run(Ensemble([rules.HeuristicClassifier()]).classify(Texts.of_prompt(PLAIN))).degraded
    (record,) = caplog.records
    assert (record.exception, record.place.rpartition(":")[0]) == ("KeyError", __file__)
    assert "rivers" not in repr(vars(record))
