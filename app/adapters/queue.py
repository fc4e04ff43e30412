"""arq, which only wakes workers. Job rows hold the work, so a lost message loses nothing."""

import asyncio
import json
from collections.abc import Callable, Coroutine, Iterable
from contextlib import suppress
from typing import Any

from arq import ArqRedis, Worker, func
from redis.asyncio import ConnectionPool
from redis.exceptions import RedisError

from app.domain.jobs import Lane

_QUEUE = "trialbook:wake"
# uvloop raises RuntimeError on a write to a connection that has just been lost.
_FAULTS = (RedisError, OSError, RuntimeError)


def _serialize(message: dict[str, Any]) -> bytes:
    # arq's default is pickle, which would let whoever can write to Redis run code here.
    return json.dumps(message).encode()


async def _attempt(use_of_redis: Coroutine[Any, Any, object]) -> None:
    """Run it until it ends or Redis fails, and be sure that it stops when this is cancelled."""
    task = asyncio.create_task(use_of_redis)
    try:
        await asyncio.wait([task])
    finally:
        # redis-py writes under `wait_for`, which on Python 3.11 can swallow a cancellation.
        while task.cancel():
            await asyncio.wait([task], timeout=0.05)
    with suppress(*_FAULTS):
        task.result()


class Queue:
    def __init__(self, url: str) -> None:
        pool = ConnectionPool.from_url(url, socket_timeout=2, socket_connect_timeout=2)
        self._redis = ArqRedis(pool, _serialize, json.loads, default_queue_name=_QUEUE)
        self._unsent: set[Lane] = set()
        self._has_unsent = asyncio.Event()

    def wake(self, lanes: Iterable[Lane]) -> None:
        """Returns at once, so that no request ever waits on Redis."""
        self._unsent.update(lanes)
        if self._unsent:
            self._has_unsent.set()

    async def send(self) -> None:
        while await self._has_unsent.wait():
            self._has_unsent.clear()
            lanes, self._unsent = sorted(self._unsent), set()
            await _attempt(self._redis.enqueue_job("wake", lanes, _expires=60))

    async def receive(self, on_wake: Callable[[Lane], None]) -> None:
        async def wake(_context: dict[Any, Any], lanes: list[Lane]) -> None:
            for lane in lanes:
                on_wake(lane)

        while True:
            worker = Worker(
                [func(wake, name="wake")],  # type: ignore[arg-type]
                queue_name=_QUEUE,
                redis_pool=self._redis,
                job_serializer=_serialize,
                job_deserializer=json.loads,
                handle_signals=False,
                keep_result=0,
                poll_delay=0.02,
            )
            # A Redis error ends arq's loop.
            await _attempt(worker.main())
            await asyncio.sleep(0.5)

    async def is_up(self) -> bool:
        with suppress(*_FAULTS):
            return bool(await self._redis.ping())
        return False

    async def close(self) -> None:
        with suppress(*_FAULTS):
            await self._redis.connection_pool.disconnect()
