import asyncio
import random

import uvloop

from app.adapters.queue import Queue
from app.services.runtime import running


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


def test_the_receiver_outlives_connections_that_are_lost_at_any_moment(servers):
    async def run():
        url, woken, chance = f"{servers.redis_url}?db=12", asyncio.Queue(), random.Random(0)
        sender, receiver = Queue(url), Queue(url)
        async with running(sender.send(), receiver.receive(woken.put_nowait)) as tasks:
            for _ in range(300):
                sender.wake(["checks"])
                for _ in range(chance.randrange(20)):
                    await asyncio.sleep(0)
                # As when Redis dies: the transport is closed before redis-py hears of it.
                for queue in (sender, receiver):
                    for connection in queue._redis.connection_pool._in_use_connections:
                        if connection._writer:
                            connection._writer.transport.abort()
            assert not any(task.done() for task in tasks)
            async with asyncio.timeout(30):
                while woken.empty() or woken.get_nowait() != "judge":
                    sender.wake(["judge"])
                    await asyncio.sleep(0.01)
        await sender.close()
        await receiver.close()

    uvloop.run(run())
