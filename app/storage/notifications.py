"""PostgreSQL's NOTIFY, which wakes the requests that wait on something, in any process."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import asyncpg

from app.storage.database import OUTAGES, Db

_CHANNEL = "trialbook"


async def notify(db: Db, subject: str) -> None:
    """Wake those who watch `subject`, once this transaction commits."""
    await db.execute("SELECT pg_notify($1, $2)", _CHANNEL, subject)


class Notifications:
    def __init__(self, url: str) -> None:
        self._url = url
        self._watchers: dict[str, set[asyncio.Event]] = defaultdict(set)

    @contextmanager
    def watching(self, subject: str) -> Iterator[asyncio.Event]:
        event = asyncio.Event()
        self._watchers[subject].add(event)
        try:
            yield event
        finally:
            self._watchers[subject].discard(event)
            if not self._watchers[subject]:
                del self._watchers[subject]

    async def listen(self) -> None:
        while True:
            with suppress(*OUTAGES):
                await self._listen_until_lost()
            await asyncio.sleep(0.5)

    async def _listen_until_lost(self) -> None:
        lost = asyncio.Event()
        connection = await asyncpg.connect(self._url)
        try:
            connection.add_termination_listener(lambda _: lost.set())
            await connection.add_listener(_CHANNEL, lambda *notice: self._wake(str(notice[-1])))
            # Whatever was sent while nobody listened is gone, so everyone looks again.
            for subject in self._watchers:
                self._wake(subject)
            await lost.wait()
        finally:
            connection.terminate()

    def _wake(self, subject: str) -> None:
        for event in self._watchers.get(subject, ()):
            event.set()
