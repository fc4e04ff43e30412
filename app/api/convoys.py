"""Group commit. Requests that would queue for one lock share a transaction instead."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_LONGEST = 64


class Convoys(Generic[T, R]):
    """Whoever comes while a convoy is under way goes with the next. Nobody waits for company."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[tuple[T, asyncio.Future[R]]]] = {}
        self._drivers: set[asyncio.Task[None]] = set()

    async def join(
        self, road: Hashable, rider: T, carry: Callable[[list[T]], Awaitable[list[R]]]
    ) -> R:
        """This rider's part of what `carry` gives. Any rider's `carry` must suit them all."""
        if road not in self._waiting:
            self._waiting[road] = []
            self._drivers.add(driver := asyncio.create_task(self._drive(road, carry)))
            driver.add_done_callback(self._drivers.discard)
        arrival: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting[road].append((rider, arrival))
        return await asyncio.shield(arrival)

    async def _drive(self, road: Hashable, carry: Callable[[list[T]], Awaitable[list[R]]]) -> None:
        waiting = self._waiting[road]
        while convoy := waiting[:_LONGEST]:
            del waiting[:_LONGEST]
            try:
                results = await carry([rider for rider, _ in convoy])
            except Exception as error:
                for _, arrival in convoy:
                    arrival.set_exception(error)
            else:
                for (_, arrival), result in zip(convoy, results, strict=True):
                    arrival.set_result(result)
        del self._waiting[road]
