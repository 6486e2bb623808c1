import asyncio
import threading

from classifiers.lanes import LARGE_BYTES, in_lane


def test_a_medium_text_does_not_wait_for_a_large_one():
    async def scenario():
        release = threading.Event()
        large = asyncio.create_task(in_lane(LARGE_BYTES + 1, lambda: release.wait(60)))
        await asyncio.sleep(0)
        await in_lane(LARGE_BYTES, release.set)
        return await large

    assert asyncio.run(scenario())
