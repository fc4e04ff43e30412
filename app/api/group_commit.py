"""Group commit: requests that would queue for one lock share a transaction instead."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")
R = TypeVar("R")
Commit = Callable[[list[T]], Awaitable[list[R]]]

_LARGEST_GROUP = 64


class GroupCommit(Generic[T, R]):
    """Requests that arrive during a commit share the next one. A lone request is not delayed."""

    def __init__(self) -> None:
        self._waiting: dict[Hashable, list[tuple[T, asyncio.Future[R]]]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    async def submit(self, key: Hashable, request: T, commit: Commit[T, R]) -> R:
        """Return this request's result. Its `commit` must suit every request with the same key."""
        if key not in self._waiting:
            self._waiting[key] = []
            self._tasks.add(task := asyncio.create_task(self._commit_waiting(key, commit)))
            task.add_done_callback(self._tasks.discard)
        future: asyncio.Future[R] = asyncio.get_running_loop().create_future()
        self._waiting[key].append((request, future))
        return await asyncio.shield(future)

    async def _commit_waiting(self, key: Hashable, commit: Commit[T, R]) -> None:
        waiting = self._waiting[key]
        while group := waiting[:_LARGEST_GROUP]:
            del waiting[:_LARGEST_GROUP]
            try:
                results = await commit([request for request, _ in group])
            except Exception as error:
                for _, future in group:
                    future.set_exception(error)
            else:
                for (_, future), result in zip(group, results, strict=True):
                    future.set_result(result)
        del self._waiting[key]
