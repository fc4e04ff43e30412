"""Sending any number of items in requests that the server will take."""

import json
from collections.abc import Callable, Iterator, Sequence

from app.client.errors import Refused
from app.client.http import Document

_MOST_ITEMS = 10_000
_MOST_BYTES = 12 * 2**20


def in_batches(
    items: Sequence[bytes], send: Callable[[int, int], None], start: int = 0
) -> Iterator[int]:
    """Call `send` with each batch's start and stop, and yield how many items have been sent."""
    most = _MOST_ITEMS
    while start < len(items):
        stop = start + _how_many_fit(items[start : start + most])
        try:
            send(start, stop)
        except Refused as refusal:
            # The server's limits are settings, and a proxy may have lower ones.
            too_large = refusal.status == 413 or refusal.code == "limit_exceeded"
            if not too_large or stop - start == 1:
                raise
            most = (stop - start) // 2
        else:
            yield (start := stop)


def body_with(fields: Document, name: str, items: Sequence[bytes]) -> bytes:
    """A request of `fields` and a list whose items are JSON already."""
    opening = json.dumps(fields | {name: []}).encode().removesuffix(b"]}")
    return b"".join([opening, b",".join(items), b"]}"])


def _how_many_fit(items: Sequence[bytes]) -> int:
    size = 0
    for count, item in enumerate(items):
        if (size := size + len(item)) > _MOST_BYTES and count:
            return count
    return len(items)
