"""A provider's concurrency limit, kept across processes and narrowed while it throttles."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from app.domain.errors import Unavailable
from app.domain.ids import new_id
from app.storage import provider_shares
from app.storage.database import Database

_RENEW_SECONDS = 0.25


class Throttle:
    """Lets calls through in order of arrival, as this process's share of the limit allows."""

    def __init__(self, provider: str, limit: int, database: Database) -> None:
        self._provider, self._limit, self._database = provider, limit, database
        self._holder = new_id("holder")
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._in_flight = self._share = 0
        self._window = float(limit)
        self._share_until = self._paused_until = self._others_paused_until = 0.0
        self._keeper: asyncio.Task[None] | None = None
        self.throttled_since: float | None = None
        """When the rate limiting began, if no call has succeeded since."""

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        turn = asyncio.get_running_loop().create_future()
        self._waiting.append(turn)
        if self._keeper is None or self._keeper.done():
            self._keeper = asyncio.create_task(self._keep_share())
        self._let_through()
        try:
            await turn
            yield
        finally:
            if not turn.cancelled():
                self._in_flight -= 1
                self._let_through()

    def succeeded(self) -> None:
        self.throttled_since = None
        self._window = min(self._limit, self._window + 1 / self._window)

    def back_off(self, seconds: float) -> None:
        now = time.monotonic()
        # Calls that were in flight together are refused together, and count as one warning.
        if now >= self._paused_until:
            self._window = max(1, min(self._window, self._in_flight) / 2)
        self._paused_until = max(self._paused_until, now + seconds)
        self.throttled_since = self.throttled_since or now
        asyncio.get_running_loop().call_later(seconds + 0.002, self._let_through)

    async def close(self) -> None:
        if self._keeper:
            self._keeper.cancel()
            await asyncio.gather(self._keeper, return_exceptions=True)

    def _let_through(self) -> None:
        now = time.monotonic()
        if max(self._paused_until, self._others_paused_until) <= now < self._share_until:
            while self._waiting and self._in_flight < min(self._share, int(self._window)):
                if not (turn := self._waiting.popleft()).cancelled():
                    self._in_flight += 1
                    turn.set_result(None)

    def _is_wanted(self) -> bool:
        return bool(self._in_flight) or not all(turn.cancelled() for turn in self._waiting)

    async def _keep_share(self) -> None:
        while self._is_wanted():
            with suppress(Unavailable):
                await self._renew()
            await asyncio.sleep(_RENEW_SECONDS)
            if not self._is_wanted():
                # Time in which nobody calls is not time spent waiting out a rate limit.
                self._share, self.throttled_since = 0, None
                self._waiting.clear()
                with suppress(Unavailable):
                    async with self._database.connect() as db:
                        await provider_shares.give_up(db, self._provider, self._holder)

    async def _renew(self) -> None:
        asked_at = time.monotonic()
        held, pause = max(self._share, self._in_flight), self._paused_until - asked_at
        async with self._database.transaction() as db:
            share = await provider_shares.renew(
                db, self._provider, self._holder, self._limit, held, max(pause, -1)
            )
        self._share, self._share_until = share.slots, asked_at + provider_shares.SHARE_SECONDS
        self._others_paused_until = asked_at + share.pause
        self._let_through()
