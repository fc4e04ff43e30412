import asyncio
import random

from app.adapters.queue import Queue


def test_a_message_wakes_its_lane_and_the_receiver_stops_whenever_it_is_told(servers):
    async def run():
        queue, woken, chance = (
            Queue(f"{servers.redis_url}?db=13"),
            asyncio.Queue(),
            random.Random(0),
        )
        queue.wake(["judge"])
        tasks = [
            asyncio.create_task(queue.send()),
            asyncio.create_task(queue.receive(woken.put_nowait)),
        ]
        while await asyncio.wait_for(woken.get(), 30) != "judge":
            pass
        for _ in range(100):
            for task in tasks:
                task.cancel()
            assert not (await asyncio.wait(tasks, timeout=10))[1]
            tasks = [asyncio.create_task(queue.receive(woken.put_nowait))]
            for _ in range(chance.randrange(40)):
                await asyncio.sleep(0)
        await queue.close()

    asyncio.run(run())
