"""Which Cases' labels are held out from tuning a judge. Stored comparisons rely on this rule."""

import hashlib
from collections.abc import Sequence
from typing import Literal

import numpy as np

from app.domain.groups import Flags, Indexes

Part = Literal["tuning", "held_out"]


def case_hashes(keys: Sequence[str], positions: Indexes) -> Indexes:
    """Give the Case at each position a number that depends on its key alone.

    So a Case keeps its part through every revision, Version and Project, and no seed can be tried.
    """
    distinct, places = np.unique(positions, return_inverse=True)
    digests = (hashlib.sha256(keys[position].encode()).digest() for position in distinct.tolist())
    return np.frombuffer(b"".join(digest[:8] for digest in digests), "<u8")[places]


def are_held_out(keys: Sequence[str], positions: Indexes) -> Flags:
    held_out: Flags = case_hashes(keys, positions) % 2 == 1
    return held_out
