"""Issued ids and content digests."""

import hashlib
import secrets
import time

from pydantic_core import to_json


def new_ids(prefix: str, count: int) -> list[str]:
    """Ids that sort by time of issue, which keeps bulk inserts at one end of an index."""
    stem = f"{prefix}_{time.time_ns() // 1000:013x}"
    first = secrets.randbits(47)
    return [f"{stem}{serial:012x}" for serial in range(first, first + count)]


def new_id(prefix: str) -> str:
    return new_ids(prefix, 1)[0]


def digest_of(value: object) -> str:
    """The SHA-256 of bytes, or of a value's JSON."""
    return hashlib.sha256(value if isinstance(value, bytes) else to_json(value)).hexdigest()
