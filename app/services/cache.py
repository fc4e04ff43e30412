"""An in-process cache of values that never change under their key, so none is invalidated."""

import asyncio
from collections.abc import Awaitable, Callable, Hashable
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from cachetools import LRUCache

T = TypeVar("T")

_BYTES = 192 * 2**20
_held: LRUCache[Hashable, tuple[Any, int]] = LRUCache(_BYTES, getsizeof=lambda entry: entry[1])
_loading: WeakValueDictionary[Hashable, asyncio.Lock] = WeakValueDictionary()
_latest: LRUCache[Hashable, Hashable] = LRUCache(1000)


async def cached(key: Hashable, load: Callable[[], Awaitable[T]], weigh: Callable[[T], int]) -> T:
    """Cache what `load` returns, loading it once for concurrent callers. `weigh` gives bytes."""
    value: T
    if key not in _held:
        async with _loading.setdefault(key, asyncio.Lock()):
            if key not in _held:
                value = await load()
                _held[key] = value, min(weigh(value), _BYTES)
    value = _held[key][0]
    return value


def supersede(series: Hashable, key: Hashable) -> None:
    """Forget the value that this series last had, before it pushes useful ones out."""
    if (earlier := _latest.get(series, key)) != key:
        _held.pop(earlier, None)
    _latest[series] = key
