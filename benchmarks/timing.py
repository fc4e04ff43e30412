"""Clocks and bounded concurrency."""

import asyncio
import statistics
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from typing import TypeVar

T = TypeVar("T")
R = TypeVar("R")


async def timed(work: Awaitable[T]) -> tuple[float, T]:
    """The seconds that `work` takes, and its value."""
    start = time.perf_counter()
    value = await work
    return time.perf_counter() - start, value


async def median(measure: Callable[[], Awaitable[float]], repeats: int) -> float:
    """The median of a measurement that does its own timing and verifying."""
    return statistics.median([await measure() for _ in range(repeats)])


async def in_flight(width: int, call: Callable[[T], Awaitable[R]], items: Iterable[T]) -> list[R]:
    """Call for every item, `width` at a time. The answers keep the items' order."""
    waiting = enumerate(items)
    answers: dict[int, R] = {}

    async def lane() -> None:
        for position, item in waiting:
            answers[position] = await call(item)

    await asyncio.gather(*(lane() for _ in range(width)))
    return [answers[position] for position in sorted(answers)]


def batches(items: Sequence[T], size: int) -> list[Sequence[T]]:
    return [items[start : start + size] for start in range(0, len(items), size)]
