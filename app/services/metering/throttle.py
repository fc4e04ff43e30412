"""A provider's concurrency limit, kept across processes and narrowed while it throttles."""

import asyncio
import time
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from app.domain.errors import Unavailable
from app.domain.ids import new_id
from app.storage.database import Database
from app.storage.models import provider_shares
from app.storage.models.provider_shares import Share

_RENEW_SECONDS = 0.25
# A process that dies gives its share back after this long.
_SHARE_SECONDS = 5


class Throttle:
    """Lets calls through in order of arrival, as this process's share of the limit allows."""

    def __init__(self, provider: str, limit: int, database: Database) -> None:
        self._provider, self._limit, self._database = provider, limit, database
        self._holder = new_id("holder")
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._in_flight = self._share = self._renewals = 0
        self._first_seen: dict[Share, float] = {}
        self._window = float(limit)
        self._share_until = self._paused_until = self._others_paused_until = 0.0
        self._renewer: asyncio.Task[None] | None = None
        self.throttled_since: float | None = None
        """When the rate limiting began, if no call has succeeded since."""

    @asynccontextmanager
    async def slot(self) -> AsyncIterator[None]:
        waiter = asyncio.get_running_loop().create_future()
        self._waiting.append(waiter)
        if self._renewer is None or self._renewer.done():
            self._renewer = asyncio.create_task(self._keep_share())
        self._let_through()
        try:
            await waiter
            yield
        finally:
            if not waiter.cancelled():
                self._in_flight -= 1
                self._let_through()

    def succeeded(self) -> None:
        self.throttled_since = None
        self._window = min(self._limit, self._window + 1 / self._window)

    def back_off(self, seconds: float) -> None:
        now = time.monotonic()
        # Calls that were in flight together are refused together, so the window halves once.
        if now >= self._paused_until:
            self._window = max(1, min(self._window, self._in_flight) / 2)
        self._paused_until = max(self._paused_until, now + seconds)
        self.throttled_since = self.throttled_since or now
        asyncio.get_running_loop().call_later(seconds + 0.002, self._let_through)

    async def close(self) -> None:
        if self._renewer:
            self._renewer.cancel()
            await asyncio.gather(self._renewer, return_exceptions=True)
            await self._give_up_share()

    def _let_through(self) -> None:
        now = time.monotonic()
        if max(self._paused_until, self._others_paused_until) <= now < self._share_until:
            while self._waiting and self._in_flight < min(self._share, int(self._window)):
                if not (waiter := self._waiting.popleft()).cancelled():
                    self._in_flight += 1
                    waiter.set_result(None)

    def _is_wanted(self) -> bool:
        return bool(self._in_flight) or not all(waiter.cancelled() for waiter in self._waiting)

    async def _keep_share(self) -> None:
        while self._is_wanted():
            with suppress(Unavailable):
                await self._renew()
            await asyncio.sleep(_RENEW_SECONDS)
            if not self._is_wanted():
                # Time in which nobody calls is not time spent waiting out a rate limit.
                self._share, self.throttled_since = 0, None
                self._waiting.clear()
                await self._give_up_share()

    async def _give_up_share(self) -> None:
        with suppress(Unavailable):
            async with self._database.connect() as db:
                await provider_shares.remove(db, self._provider, [self._holder])

    async def _renew(self) -> None:
        asked_at = time.monotonic()
        self._renewals += 1
        async with self._database.transaction() as db:
            others = await provider_shares.lock_others(db, self._provider, self._holder)
            # The time of day can be set back or forward. So a share lapses when this process has
            # seen it unchanged for long enough, by a clock that cannot be set.
            now = time.monotonic()
            seen = self._first_seen = {share: self._first_seen.get(share, now) for share in others}
            lapsed = {share.holder for share in others if now - seen[share] > _SHARE_SECONDS}
            await provider_shares.remove(db, self._provider, lapsed)
            living = [share for share in others if share.holder not in lapsed]
            slots = self._fair_share(living)
            # The old share stays reserved, since calls may start on it until this is committed.
            held, pause = max(slots, self._share, self._in_flight), max(self._paused_until - now, 0)
            share = Share(self._holder, held, pause, self._renewals)
            await provider_shares.save(db, self._provider, share)
        self._share, self._share_until = slots, asked_at + _SHARE_SECONDS
        self._others_paused_until = max((seen[s] + s.pause for s in living if s.pause), default=0)
        self._let_through()

    def _fair_share(self, others: list[Share]) -> int:
        """An equal part of the limit, less what others have yet to give up."""
        each, spare = divmod(self._limit, len(others) + 1)
        # The slots that do not divide evenly rotate, so that no process waits for ever.
        place = sum(share.holder < self._holder for share in others)
        has_spare = (place + int(time.time()) // _SHARE_SECONDS) % (len(others) + 1) < spare
        return max(0, min(each + has_spare, self._limit - sum(share.slots for share in others)))
