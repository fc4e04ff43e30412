"""arq's queues in Redis. A message holds only a job's id, so a lost message loses nothing."""

import asyncio
import json
import math
from collections import defaultdict
from collections.abc import Collection, Coroutine, Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from typing import Any

from arq import ArqRedis, Worker
from arq.jobs import Job, JobStatus
from redis.asyncio import ConnectionPool
from redis.exceptions import RedisError

from app.adapters.logs import log
from app.domain.jobs import JobMessage, Lane

# uvloop raises RuntimeError on a write to a connection that has just been lost.
REDIS_FAULTS = (RedisError, OSError, RuntimeError)
_TIMEOUT_SECONDS = 2
# Running jobs stay in their queue, so a poll must read past those of every worker.
_READ_LIMIT = 1000
_RELEASE_SECONDS = 5
_QUIET_SECONDS = 60
_EPOCH = datetime.fromtimestamp(0, UTC)


def _serialize(message: dict[str, Any]) -> bytes:
    # arq's default is pickle, which would let whoever can write to Redis run code here.
    return json.dumps(message, default=repr).encode()


async def _cancel(tasks: Collection[asyncio.Task[Any]], seconds_to_end: float) -> None:
    # redis-py writes under `wait_for`, which on Python 3.11 can swallow a cancellation.
    while unfinished := [task for task in tasks if task.cancel()]:
        await asyncio.wait(unfinished, timeout=seconds_to_end)


def redis_at(url: str) -> ArqRedis:
    # redis-py 5 checks a certificate's issuer, but not its host name unless it is told to.
    checks_issuer = url.startswith("rediss:") and "ssl_cert_reqs=none" not in url
    tls = {"ssl_check_hostname": True} if checks_issuer else {}
    pool = ConnectionPool.from_url(
        url,
        socket_timeout=_TIMEOUT_SECONDS,
        socket_connect_timeout=_TIMEOUT_SECONDS,
        # Without these it sends CLIENT SETINFO, which an ACL would have to allow.
        lib_name=None,
        lib_version=None,
        **tls,
    )
    return ArqRedis(pool, _serialize, json.loads)


class Queue:
    def __init__(self, url: str, namespace: str) -> None:
        """Deployments with different namespaces can share a Redis database."""
        self._redis = redis_at(url)
        self._prefix = f"trialbook:{namespace}"
        self._unsent: list[JobMessage] = []
        self._has_unsent = asyncio.Event()
        self._was_sent_to = defaultdict[str, asyncio.Event](asyncio.Event)
        self._quiet_until = self._failed_at = -math.inf

    def send_soon(self, messages: Iterable[JobMessage]) -> None:
        """Return at once, so that no request ever waits on Redis."""
        self._unsent += messages
        if self._unsent:
            self._has_unsent.set()

    async def keep_sending(self) -> None:
        """Send what `send_soon` was given. What Redis does not take is left to the sweep."""

        async def send(messages: list[JobMessage]) -> None:
            for message in messages:
                await self._enqueue(message)

        while await self._has_unsent.wait():
            self._has_unsent.clear()
            messages, self._unsent = self._unsent, []
            await self._until_redis_fails(send(messages))

    async def ensure_queued(self, message: JobMessage) -> bool:
        """Return False if arq holds this message's id but will not offer it to a worker."""
        status = await Job(self._arq_id(message), self._redis, self._name(message.lane)).status()
        if status == JobStatus.not_found:
            return await self._enqueue(message)
        return status != JobStatus.in_progress

    async def _enqueue(self, message: JobMessage) -> bool:
        job = await self._redis.enqueue_job(
            message.function,
            message.job_id,
            _job_id=self._arq_id(message),
            _queue_name=self._name(message.lane),
            # arq orders a queue by this time. One that is long past is due by every host's clock.
            _defer_until=_EPOCH + timedelta(seconds=message.turn),
            _expires=timedelta(days=1),
        )
        if job is not None:
            self._was_sent_to[message.lane].set()
        return job is not None

    def _name(self, queue: str) -> str:
        return f"{self._prefix}:{queue}"

    def _arq_id(self, message: JobMessage) -> str:
        # arq ignores an id that it holds already, and keeps a killed worker's ids locked, so each
        # attempt has its own. Redis orders equal times by id, which the padding makes oldest first.
        return f"{self._prefix}:{message.job_id:019}:{message.attempt}"

    async def job_ids(self, lane: Lane) -> dict[bytes, int]:
        """Map arq's ids at the head of a lane's queue to the ids of their jobs."""
        return {arq_id: int(arq_id.split(b":")[-2]) for arq_id in await self._first_ids(lane)}

    async def _first_ids(self, queue: str) -> list[bytes]:
        return list(await self._redis.zrange(self._name(queue), 0, _READ_LIMIT - 1))

    async def remove(self, lane: Lane, arq_ids: Collection[bytes]) -> None:
        if arq_ids:
            await self._redis.zrem(self._name(lane), *arq_ids)

    async def run_worker(self, queue: str, **settings: Any) -> None:
        """Run an arq worker on a queue until this is cancelled, and then cancel its jobs."""
        jobs: set[asyncio.Task[Any]] = set()

        def forget(job: asyncio.Task[Any]) -> None:
            jobs.discard(job)
            # Its error is arq's failure to tell Redis how the job ended, which the sweep repairs.
            if not job.cancelled():
                job.exception()

        try:
            # A Redis error ends arq's loop and can leak a slot, so a new worker takes over.
            while True:
                worker = Worker(
                    queue_name=self._name(queue),
                    redis_pool=self._redis,
                    job_serializer=_serialize,
                    job_deserializer=json.loads,
                    handle_signals=False,
                    keep_result=0,
                    queue_read_limit=_READ_LIMIT,
                    **settings,
                )
                try:
                    await self._until_redis_fails(worker.main(), self._poll_early(worker, queue))
                finally:
                    # Jobs that are under way need no Redis, so they go on.
                    for job in worker.tasks.values():
                        jobs.add(job)
                        job.add_done_callback(forget)
                await asyncio.sleep(0.5)
        finally:
            await _cancel(jobs, _RELEASE_SECONDS)

    async def _poll_early(self, worker: Worker, queue: str) -> None:
        """Poll whenever this process sends a job, so that a chain of jobs waits for no poll."""
        was_sent = self._was_sent_to[queue]
        while await was_sent.wait():
            was_sent.clear()
            # The whole queue is offered, so that the new job does not pass those before it.
            await worker.start_jobs(await self._first_ids(queue))

    async def _until_redis_fails(self, *uses_of_redis: Coroutine[Any, Any, object]) -> None:
        tasks = [asyncio.create_task(use) for use in uses_of_redis]
        try:
            await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            await _cancel(tasks, 0.05)
        for task in tasks:
            try:
                if not task.cancelled():
                    task.result()
            except REDIS_FAULTS as error:
                self._failed_at = task.get_loop().time()
                if self._failed_at >= self._quiet_until:
                    self._quiet_until = self._failed_at + _QUIET_SECONDS
                    log.warning("redis unavailable", error=type(error).__name__, reason=str(error))

    async def is_up(self) -> bool:
        """Tell whether Redis takes a write now, and has refused no job in the last moments."""

        async def write() -> None:
            await self._redis.psetex(self._name("ready"), 1000, b"")

        await self._until_redis_fails(write())
        return asyncio.get_running_loop().time() - self._failed_at > _TIMEOUT_SECONDS

    async def wait_for_worker(self) -> None:
        """Return once a worker shows that it is alive, by adding its next sweep."""
        # arq's health key would not do, since it outlives a killed worker.
        earlier = set(await self._first_ids("cron"))
        while earlier.issuperset(await self._first_ids("cron")):  # noqa: ASYNC110
            await asyncio.sleep(0.05)

    async def close(self) -> None:
        with suppress(*REDIS_FAULTS):
            await self._redis.connection_pool.disconnect()
