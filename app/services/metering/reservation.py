"""The part of a Project's budget that this process may spend, reserved in blocks."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import replace
from datetime import date

from app.domain.errors import Conflict, Unavailable
from app.domain.ids import new_id
from app.domain.models.budgets import Amount, BudgetReport
from app.domain.models.providers import Blocked, Receipt, Spending
from app.storage.database import Database
from app.storage.models import budgets

_RENEW_SECONDS = 0.25
# A block is not spent for longer than this, since the budget may have been lowered.
_VALID_SECONDS = 2
# A block is twice the recent demand, but no more than a quarter of what nobody has reserved. That
# leaves room for other processes, and bounds what is lost if this one dies.
_HEADROOM, _LARGEST_PART = 2, 0.25
_NOTHING = Amount()

Waiter = asyncio.Future[None]


class Reservation:
    """A block of reserved budget. A call that does not fit it waits for the next renewal."""

    def __init__(self, project: str, database: Database) -> None:
        self._project, self._database = project, database
        self._holder = new_id("holder")
        self._month: date | None = None
        # A call counts from its start. Its estimate is in flight until its receipt replaces it.
        self._used = self._in_flight = self._block = self._recent = _NOTHING
        self._valid_until, self._needs_prices = 0.0, False
        self._waiting: dict[Waiter, Spending] = {}
        self._renewing, self._is_short = asyncio.Lock(), asyncio.Event()
        self._renewer: asyncio.Task[None] | None = None

    @asynccontextmanager
    async def spend(self, estimate: Spending) -> AsyncIterator[Receipt]:
        """Reserve budget for one request, which is charged by its receipt however it ends.

        Raises Blocked when the budget has no room, and Unavailable when none can be reserved.
        """
        expected = Amount.of(estimate)
        is_countable = estimate.cost is not None or not self._needs_prices
        if is_countable and self._block.covers(expected) and time.monotonic() < self._valid_until:
            self._begin(expected)
        else:
            await self._wait_for_room(estimate)
        receipt = Receipt()
        try:
            yield receipt
        finally:
            self._end(expected, Amount.of(receipt.spending) if receipt.is_final else expected)

    async def settle(self) -> None:
        """Record what has been used so far. If that fails, it is tried again in the background."""
        if self._is_open():
            if not self._in_flight.calls:
                self._recent = _NOTHING
            await self._renew()

    async def close(self) -> None:
        if self._renewer:
            self._renewer.cancel()
            await asyncio.gather(self._renewer, return_exceptions=True)
        await self.settle()

    def _begin(self, expected: Amount) -> None:
        self._block -= expected
        self._recent += expected
        self._in_flight += expected
        self._used += Amount(calls=1)

    def _end(self, expected: Amount, actual: Amount) -> None:
        self._block += expected - actual
        # This is reset after the last call, since sums of money leave rounding errors behind.
        self._in_flight = self._in_flight - expected if self._in_flight.calls > 1 else _NOTHING
        self._used = (self._used + actual - Amount(calls=1)).at_least(_NOTHING)

    def _is_open(self) -> bool:
        return bool(self._month or self._waiting or self._in_flight.calls or self._used != _NOTHING)

    async def _wait_for_room(self, estimate: Spending) -> None:
        waiter: Waiter = asyncio.get_running_loop().create_future()
        self._waiting[waiter] = estimate
        self._is_short.set()
        if self._renewer is None or self._renewer.done():
            self._renewer = asyncio.create_task(self._keep_renewing())
        try:
            await waiter
        except asyncio.CancelledError:
            if not waiter.cancelled() and waiter.exception() is None:
                self._end(Amount.of(estimate), _NOTHING)
            raise
        finally:
            del self._waiting[waiter]

    async def _keep_renewing(self) -> None:
        while self._is_open():
            self._is_short.clear()
            await self._renew()
            with suppress(TimeoutError):
                async with asyncio.timeout(_RENEW_SECONDS):
                    await self._is_short.wait()

    async def _renew(self) -> None:
        async with self._renewing:
            try:
                await self._exchange_block()
            except Exception as fault:
                # No call may go while usage cannot be recorded. The callers report the fault.
                self._valid_until = 0
                for waiter in self._waiting:
                    if not waiter.done():
                        waiter.set_exception(fault)
                if isinstance(fault, Conflict):
                    # The Project has been purged, and a new one with its key starts with no usage.
                    self._reset(self._used)

    async def _exchange_block(self) -> None:
        """Record what was used, and reserve for the calls in flight, those waiting and a block."""
        asked_at, waiting, holder = time.monotonic(), dict(self._waiting), self._holder
        async with self._database.transaction() as db:
            await db.lock("budget", self._project)
            report, theirs = await budgets.balance(db, self._project, apart_from=holder)
            self._needs_prices = report.budget.cost is not None
            self._month = self._month or report.month
            used, is_new_month = self._used, self._month != report.month
            admitted: dict[Waiter, Amount] = {}
            block = reserved = _NOTHING
            if not is_new_month:
                ours = replace(self._in_flight, calls=0)
                admitted, block = self._divide(report.plus(used), theirs + ours, waiting)
                reserved = sum(admitted.values(), ours + block)
            is_done = is_new_month or not (reserved.calls or self._in_flight.calls)
            # Calls go on meanwhile, so the block shrinks before the write and grows only after it.
            kept = self._block = self._block.at_most(block)
            await budgets.reserve(db, self._project, holder, self._month, used, reserved)
        self._block += sum(admitted.values(), block - kept)
        self._valid_until, self._recent = asked_at + _VALID_SECONDS, _NOTHING
        for waiter, expected in admitted.items():
            if not waiter.done():
                self._begin(expected)
                waiter.set_result(None)
        if is_done:
            self._reset(used)
            with suppress(Unavailable):
                async with self._database.connect() as db:
                    await budgets.retire(db, self._project, holder)

    def _divide(
        self, report: BudgetReport, reserved: Amount, waiting: dict[Waiter, Spending]
    ) -> tuple[dict[Waiter, Amount], Amount]:
        """Choose the waiting calls that may go and the next block. Refuse those that never fit."""
        free, admitted = report.left() - reserved, {}
        for waiter, estimate in waiting.items():
            if waiter.done():
                continue
            try:
                report.require_room(estimate)
            except Blocked as blocked:
                waiter.set_exception(blocked)
                continue
            # A call that is kept out only by reservations waits, since they may be released.
            if free.covers(expected := Amount.of(estimate)):
                admitted[waiter], free = expected, free - expected
        demand = sum(admitted.values(), self._recent.at_least(self._in_flight))
        return admitted, (demand * _HEADROOM).at_most(free.at_least(_NOTHING) * _LARGEST_PART)

    def _reset(self, recorded: Amount) -> None:
        self._holder, self._month = new_id("holder"), None
        self._used = (self._used - recorded).at_least(_NOTHING)
        self._block, self._valid_until = _NOTHING, 0
