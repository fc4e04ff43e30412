"""What a process holds open, and the transactions that callers run on it."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from app.adapters.checker import Checker
from app.adapters.queue import Queue
from app.domain.access.actors import Actor
from app.domain.jobs import JOBS_PER_SUBJECT, JobMessage, JobPayload
from app.services.metering.gateway import Gateway
from app.settings import Settings
from app.storage import jobs
from app.storage.access import audit
from app.storage.database import Database, Db, leads_to_pooler
from app.storage.notifications import Notifications

T = TypeVar("T")


@dataclass(frozen=True)
class Runtime:
    settings: Settings
    database: Database
    queue: Queue
    notifications: Notifications
    checker: Checker
    gateway: Gateway


@asynccontextmanager
async def open_runtime(
    settings: Settings, database_url: str, redis_url: str
) -> AsyncIterator[Runtime]:
    async with AsyncExitStack() as stack:
        pooled = await leads_to_pooler(database_url)
        database = Database(database_url, settings.database_connections, pooled=pooled)
        stack.push_async_callback(database.close)
        async with database.connect() as db:
            queue = Queue(redis_url, await jobs.database_identity(db))
        notifications = Notifications(database_url)
        stack.push_async_callback(queue.close)
        gateway = Gateway(settings.providers, database)
        stack.push_async_callback(gateway.close)
        checker = Checker(settings.check_processes, settings.check_seconds)
        await stack.enter_async_context(checker)
        await stack.enter_async_context(running(queue.keep_sending(), notifications.listen()))
        yield Runtime(settings, database, queue, notifications, checker, gateway)


@asynccontextmanager
async def running(*coroutines: Coroutine[Any, Any, Any]) -> AsyncIterator[list[asyncio.Task[Any]]]:
    """Run coroutines beside a block, and stop them when it ends."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        yield tasks
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)


async def run_until_first_ends(*coroutines: Coroutine[Any, Any, Any]) -> None:
    """Run coroutines until one returns or raises, and stop the others."""
    async with running(*coroutines) as tasks:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        for task in done:
            task.result()


class Tx(Db):
    """A transaction, and who it is for."""

    def __init__(self, db: Db, caller: "Caller", read_only: bool) -> None:
        super().__init__(db.connection)
        self.runtime, self.actor, self.read_only = caller.runtime, caller.actor, read_only
        self.limits = caller.runtime.settings.limits
        self.messages: list[JobMessage] = []

    async def enqueue(self, project: str, subject: str, payloads: Sequence[JobPayload]) -> None:
        """Add jobs. The first few of each lane go to arq after the commit."""
        if payloads:
            added = await jobs.add(self, project, subject, payloads)
            self.messages += [message for message in added if message.turn <= JOBS_PER_SUBJECT]

    async def audit(self, project: str | None, action: str, subject: str, **details: Any) -> None:
        await audit.add(self, self.actor, project, action, subject, details)


@dataclass
class Caller:
    """Someone who can open transactions, for work that must not hold one throughout."""

    runtime: Runtime
    actor: Actor

    def reading(self) -> AbstractAsyncContextManager[Tx]:
        return self.transaction(read_only=True)

    def writing(self) -> AbstractAsyncContextManager[Tx]:
        return self.transaction(read_only=False)

    @asynccontextmanager
    async def transaction(self, *, read_only: bool) -> AsyncIterator[Tx]:
        async with self.runtime.database.transaction(read_only=read_only) as db:
            tx = Tx(db, self, read_only)
            yield tx
        self.runtime.queue.send_soon(tx.messages)

    async def wait_for(
        self,
        subject: str,
        read: Callable[[Tx], Awaitable[T]],
        is_done: Callable[[T], object],
        seconds: float,
    ) -> T:
        """Call `read` whenever `subject` is notified, until it is done or `seconds` pass."""
        clock = asyncio.get_running_loop().time
        deadline = clock() + seconds
        # Watching begins before the first read, so that no change can fall between the two.
        with self.runtime.notifications.watching(subject) as changed:
            while True:
                changed.clear()
                async with self.reading() as tx:
                    found = await read(tx)
                if is_done(found) or clock() >= deadline:
                    return found
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(deadline):
                        await changed.wait()
