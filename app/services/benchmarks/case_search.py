"""Searching a Project's Cases, or a Version's.

Nothing is indexed when Cases are stored. A search reads them in blocks, and the process remembers
each block under the ids of its revisions, so that after an edit only one block is read again.
"""

import asyncio
from bisect import bisect_right
from collections.abc import Awaitable, Callable, Hashable, Sequence
from functools import partial
from typing import NamedTuple, TypeVar

import numpy as np

from app.domain.assets import AssetQuery, Status
from app.domain.benchmarks.case_search import (
    CaseCounts,
    CaseFilter,
    CaseListQuery,
    CaseScope,
    CaseSearch,
    FacetPositions,
    blocks_of,
    count_values,
    having_words,
    joined,
    search_texts,
)
from app.domain.benchmarks.cases import CASES, CaseRevision
from app.domain.benchmarks.snapshots import CaseIndex, FacetIndex
from app.domain.errors import Invalid
from app.domain.groups import Flags, Indexes
from app.domain.ids import digest_of
from app.domain.paging import Page, cursor_at
from app.services.benchmarks.next_versions import chosen
from app.services.benchmarks.versions import pair_index_of, version_in
from app.services.cache import cached, supersede
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.benchmarks import cases as stored_cases
from app.storage.benchmarks import selections, versions

T = TypeVar("T")

# Past this size the Cases' texts are read for each new search, or they would push the scores out.
_KEPT_TEXT_BYTES = 96 * 2**20
_MANY = 2000


class Catalog(NamedTuple):
    name: Hashable
    """It differs whenever the Cases do."""
    cases: CaseIndex
    retired: Flags

    def taken_by(self, scope: CaseScope) -> Flags:
        if scope.retired is None:
            return np.ones(len(self.cases), np.bool_)
        return self.retired if scope.retired else ~self.retired


async def list_cases(tx: Tx, project: str, query: CaseListQuery) -> Page[CaseRevision]:
    if not query.model_dump(exclude=set(AssetQuery.model_fields), exclude_defaults=True):
        return await assets.page(tx, project, CASES, query)
    catalog = await catalog_of(tx, project, query, query.status)
    found = await matching(tx, catalog, query) & catalog.taken_by(query)
    keys, ids = catalog.cases.keys, catalog.cases.ids
    start = bisect_right(keys, query.after(str) or "")
    positions = (np.flatnonzero(found[start:])[: query.limit + 1] + start).tolist()
    shown = positions[: query.limit]
    return Page(
        items=await assets.revisions(tx, CASES, [ids[position] for position in shown]),
        next_cursor=cursor_at(keys[shown[-1]]) if len(positions) > len(shown) else None,
    )


async def count_cases(tx: Tx, project: str, search: CaseSearch) -> CaseCounts:
    catalog = await catalog_of(tx, project, search)
    taken, facets = catalog.taken_by(search), catalog.cases.facets

    def count() -> CaseCounts:
        dimensions: dict[str, dict[str, int]] = {}
        for written, cases in count_values(facets["dimension"], taken).items():
            name, _, value = written.partition("=")
            dimensions.setdefault(name, {})[value] = cases
        return CaseCounts(
            total=int(np.count_nonzero(taken)),
            matching=0,
            topics=count_values(facets["topic"], taken),
            scenarios=count_values(facets["scenario"], taken),
            dimensions=dimensions,
        )

    name = ("case counts", catalog.name, search.retired)
    counts = await cached(name, partial(asyncio.to_thread, count), lambda _: 100_000)
    return counts.but(matching=int(np.count_nonzero(await matching(tx, catalog, search) & taken)))


async def catalog_of(
    tx: Tx, project: str, scope: CaseScope, status: Status | None = None
) -> Catalog:
    """Index a Version's Cases, or else each key's newest revision, of `status` if it is given."""
    if scope.version_id:
        if status or scope.retired is not None:
            message = "A Version's Cases are frozen. Leave out `status` and `retired`."
            raise Invalid.at("version_id", "invalid_request", message)
        version = await version_in(tx, project, scope.version_id)
        index = (await pair_index_of(tx, version.id)).case_index
        return Catalog(version.id, index, np.zeros(len(index), np.bool_))
    name = ("cases", project, status, await stored_cases.last_change(tx, project))
    supersede(name[:-1], name)

    async def load() -> Catalog:
        ids, keys, byte_counts, retired = await stored_cases.newest(tx, project, status)
        return Catalog(name, await _index(tx, ids, keys, byte_counts), np.array(retired, np.bool_))

    return await cached(name, load, lambda catalog: _index_weight(catalog.cases))


async def current_cases(tx: Tx, project: str, benchmark: str | None) -> CaseIndex:
    """Index the Cases of a Benchmark's next Version, or with none, all that are in force."""
    catalog = await catalog_of(tx, project, CaseScope(), "approved")
    if not benchmark or not (selection := await selections.get(tx, project, benchmark)):
        return catalog.cases

    async def load() -> CaseIndex:
        headers = await chosen(tx, project, benchmark, "cases", None)
        ids, keys = [each.id for each in headers], [each.key for each in headers]
        if ids == catalog.cases.ids:
            return catalog.cases
        return await _index(tx, ids, keys, [each.size for each in headers])

    newest = await versions.numbered(tx, project, benchmark, None)
    name = (catalog.name, benchmark, digest_of(selection), newest and newest.id)
    return await cached(name, load, _index_weight)


async def _index(tx: Tx, ids: list[str], keys: list[str], byte_counts: Sequence[int]) -> CaseIndex:
    sizes = np.array(byte_counts, np.int64)
    blocks = [
        (block, await _remembered(tx, ids[block.start : block.stop], _facets_of, _weight))
        for block in await run_in_thread_if(len(keys) > _MANY, blocks_of, keys, sizes)
    ]
    return CaseIndex(ids, keys, sizes, await run_in_thread_if(len(keys) > _MANY, joined, blocks))


def _index_weight(index: CaseIndex) -> int:
    return 300 * len(index) + _weight(index.facets)


async def matching(tx: Tx, catalog: Catalog, wanted: CaseFilter) -> Flags:
    index, words = catalog.cases, wanted.words
    if not words:
        return wanted.with_facets(index)

    async def search() -> Flags:
        found, is_large = np.zeros(len(index), np.bool_), len(index) > _MANY
        is_kept = index.sizes.sum() <= _KEPT_TEXT_BYTES
        for block in await run_in_thread_if(is_large, blocks_of, index.keys, index.sizes):
            ids = index.ids[block.start : block.stop]
            if is_kept:
                texts = await _remembered(tx, ids, search_texts, lambda t: sum(map(len, t)))
            else:
                texts = await _read(tx, ids, search_texts)
            positions = await run_in_thread_if(is_large, having_words, texts, words)
            found[block.start : block.stop][positions] = True
        return found

    return wanted.with_facets(index) & await cached(("words", catalog.name, words), search, _size)


async def _read(tx: Tx, ids: Sequence[str], extract: Callable[[Sequence[bytes]], T]) -> T:
    return await asyncio.to_thread(extract, await stored_cases.without_images(tx, ids))


def _remembered(
    tx: Tx, ids: Sequence[str], extract: Callable[[Sequence[bytes]], T], weigh: Callable[[T], int]
) -> Awaitable[T]:
    name = (extract.__name__, digest_of(ids))
    return cached(
        name, partial(_read, tx, ids, extract), lambda value: weigh(value) + 50 * len(ids)
    )


def _facets_of(documents: Sequence[bytes]) -> FacetPositions:
    index = FacetIndex()
    index.add(range(len(documents)), documents)
    return index.finish([])


def _weight(facets: FacetPositions) -> int:
    return sum(_size(cases) for values in facets.values() for cases in values.values())


def _size(array: Flags | Indexes) -> int:
    return 300 + array.nbytes
