"""PostgreSQL's NOTIFY, which wakes the requests that wait on something, in any process."""

import asyncio
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import asyncpg
import sqlalchemy as sa

from app.storage.database import Db
from app.storage.engine import is_pooled
from app.storage.outages import DRIVER_ERRORS
from app.storage.urls import parse_url

_CHANNEL = "trialbook"
_POLL_SECONDS = 0.25
_POLLS_BEFORE_LISTENING_AGAIN = 40
_RECONNECT_SECONDS = 0.5


async def notify(db: Db, subject: str) -> None:
    """Wake those who watch `subject`, once this transaction commits."""
    await db.execute(sa.select(sa.func.pg_notify(_CHANNEL, subject)))


class Notifications:
    def __init__(self, url: str) -> None:
        self._target = parse_url(url)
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
        """Wake the watchers for ever: on notifications or, where none can arrive, by the clock."""
        while True:
            with suppress(*DRIVER_ERRORS):
                # A standby refuses LISTEN, and a server with no connection to spare refuses us.
                with suppress(asyncpg.ReadOnlySQLTransactionError, asyncpg.TooManyConnectionsError):
                    await self._listen_until_lost()
                for _ in range(_POLLS_BEFORE_LISTENING_AGAIN):
                    self._wake_all()
                    await asyncio.sleep(_POLL_SECONDS)
            await asyncio.sleep(_RECONNECT_SECONDS)

    async def _listen_until_lost(self) -> None:
        """Return at once behind a pooler, which may accept LISTEN and then deliver nothing."""
        lost = asyncio.Event()
        connection = await asyncpg.connect(**self._target.arguments)
        try:
            if self._target.pooled or await is_pooled(connection):
                return
            connection.add_termination_listener(lambda _: lost.set())
            await connection.add_listener(_CHANNEL, lambda *notice: self._wake(str(notice[-1])))
            # Whatever was sent while nobody listened is gone, so everyone looks again.
            self._wake_all()
            await lost.wait()
            raise ConnectionResetError
        finally:
            connection.terminate()

    def _wake_all(self) -> None:
        for subject in self._watchers:
            self._wake(subject)

    def _wake(self, subject: str) -> None:
        for event in self._watchers.get(subject, ()):
            event.set()
