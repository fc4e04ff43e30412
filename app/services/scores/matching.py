"""Matching what two Benchmark Versions hold, key by key."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from app.domain.assets import AssetHeader
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.snapshots import BATCH_BYTES
from app.domain.errors import Invalid, NotFound
from app.domain.governance.diffs import SEEN_BY_CANDIDATE, Matching, Part, changed_fields
from app.domain.groups import Flags, Indexes, split
from app.services.benchmarks.versions import pair_index_of, version_in
from app.services.cache import cached
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets

# Policies and Rubrics have no recorded sizes, and are batched as if they had this one.
_RULE_BYTES = 1000


class Listing(NamedTuple):
    """Revisions of one kind, in key order."""

    keys: list[str]
    ids: list[str]
    sizes: Indexes

    @classmethod
    def of_part(cls, pair_index: PairIndex, part: Part) -> Self:
        keys, ids = pair_index.listing(part)
        is_sized = part == "cases"
        return cls(
            keys, ids, pair_index.case_index.sizes if is_sized else np.full(len(ids), _RULE_BYTES)
        )

    @classmethod
    def of_headers(cls, headers: Sequence[AssetHeader]) -> Self:
        sizes = np.array([header.size for header in headers], np.int64)
        return cls([header.key for header in headers], [header.id for header in headers], sizes)


async def pair_index_in_project(tx: Tx, project: str, version_id: str, field: str) -> PairIndex:
    """Load a Version that a request names. Keys are comparable only within one Project."""
    try:
        version = await version_in(tx, project, version_id)
    except NotFound:
        message = f"This Project has no Version {version_id!r}."
        raise Invalid.at(field, "unknown_version", message) from None
    return await pair_index_of(tx, version.id)


async def match(tx: Tx, old: PairIndex, new: PairIndex, part: Part) -> Matching:
    return await cached(
        (part, old.version.id, new.version.id),
        lambda: match_listings(tx, Listing.of_part(old, part), Listing.of_part(new, part)),
        lambda matching: matching.weight,
    )


async def match_listings(tx: Tx, old: Listing, new: Listing) -> Matching:
    def pair_up() -> tuple[list[int], list[int]]:
        place = {key: position for position, key in enumerate(old.keys)}
        earlier = [place.get(key, -1) for key in new.keys]
        return earlier, [n for n, o in enumerate(earlier) if o >= 0 and old.ids[o] != new.ids[n]]

    earlier, revised = await run_in_thread_if(len(new.keys) > 20_000, pair_up)
    sizes = new.sizes[revised] + old.sizes[[earlier[n] for n in revised]]
    fields: dict[str, Any] = defaultdict(lambda: np.zeros(len(new.keys), np.bool_))
    for batch in split(sizes, BATCH_BYTES):
        positions = revised[batch.start : batch.stop]
        before = await assets.documents(tx, [old.ids[earlier[n]] for n in positions])
        after = await assets.documents(tx, [new.ids[n] for n in positions])
        large = sizes[batch.start : batch.stop].sum() > 50_000
        changed = await run_in_thread_if(large, changed_fields, positions, before, after)
        for name, edited in changed.items():
            fields[name][edited] = True
    places = np.array(earlier, np.int64)
    return Matching(old.keys, new.keys, old.ids, new.ids, places, dict(sorted(fields.items())))


async def unseen_since(tx: Tx, old: PairIndex, new: PairIndex) -> Flags:
    """Mark the Cases of `new` that were added, or visibly changed, since `old`."""
    cases = await match(tx, old, new, "cases")
    unseen: Flags = cases.edited(SEEN_BY_CANDIDATE) | (cases.earlier < 0)
    return unseen
