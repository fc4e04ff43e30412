"""Reading Benchmark Versions."""

from collections.abc import AsyncIterator, Collection, Iterator, Sequence
from functools import partial

from pydantic_core import from_json, to_json

from app.domain.benchmarks.cases import CaseIds, ManifestItem
from app.domain.benchmarks.instructions import Instructions, instructions_for
from app.domain.benchmarks.pair_index import PairIndex, Pairs, RubricTable
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.benchmarks.standards import (
    POLICIES,
    RUBRICS,
    Policy,
    PolicyVersion,
    Rubric,
    RubricVersion,
    policy_keys,
)
from app.domain.benchmarks.versions import Version
from app.domain.errors import NotFound
from app.domain.json_lines import as_lines
from app.domain.paging import Page, Paging
from app.services.cache import cached
from app.services.owners import version_id_of
from app.services.runtime import Caller, Tx
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.benchmarks import benchmarks, snapshots, versions

_KEPT_MANIFEST_BYTES = 8 * 2**20


async def get_version(tx: Tx, version_id: str) -> Version:
    version = await versions.get(tx, version_id)
    tx.actor.require("viewer", version.project, ("Benchmark Version", version_id))
    return version


async def version_in(tx: Tx, project: str, ref: str) -> Version:
    """Get one of a Project's Versions by its id, or by a name such as `shop/main@3`."""
    version = await get_version(tx, await version_id_of(tx, tx.actor, ref))
    if version.project != project:
        raise NotFound("Benchmark Version", ref)
    return version


async def find_version(tx: Tx, project: str, benchmark: str, number: str) -> Version:
    """Find a Version by its number, or by the word `latest`."""
    await benchmarks.get(tx, project, benchmark)
    if number == "latest" or (number.isascii() and number.isdecimal() and len(number) < 10):
        wanted = None if number == "latest" else int(number)
        if version := await versions.numbered(tx, project, benchmark, wanted):
            return version
    raise NotFound("Benchmark Version", f"{project}/{benchmark}@{number}")


async def list_versions(tx: Tx, project: str, benchmark: str, paging: Paging) -> Page[Version]:
    await benchmarks.get(tx, project, benchmark)
    return await versions.page(tx, project, benchmark, paging)


async def open_pair_index(tx: Tx, version_id: str) -> PairIndex:
    await get_version(tx, version_id)
    return await pair_index_of(tx, version_id)


async def pair_index_of(tx: Tx, version_id: str) -> PairIndex:
    """Load a Version's pair index. The caller has already checked access."""

    async def load() -> PairIndex:
        version = await versions.get(tx, version_id)
        case_index = await read_case_index(tx, version.snapshot_id)
        packed, pairs = await versions.packed(tx, version_id)
        rubric_table = await run_in_thread_if(len(packed) > 2**20, RubricTable.unpack, packed)
        return PairIndex(version, case_index, rubric_table, Pairs.unpack(pairs))

    return await cached(version_id, load, lambda pair_index: pair_index.weight)


async def read_case_index(tx: Tx, snapshot_id: str) -> CaseIndex:
    packed = await snapshots.packed_case_index(tx, snapshot_id)
    return await run_in_thread_if(len(packed) > 2**20, CaseIndex.unpack, packed)


async def list_policies(tx: Tx, version_id: str, paging: Paging) -> Page[PolicyVersion]:
    ids = Page.cut((await open_pair_index(tx, version_id)).listing("policies")[1], paging)
    return Page(items=await assets.revisions(tx, POLICIES, ids.items), next_cursor=ids.next_cursor)


async def list_rubrics(tx: Tx, version_id: str, paging: Paging) -> Page[RubricVersion]:
    ids = Page.cut((await open_pair_index(tx, version_id)).rubric_table.rubric_ids, paging)
    return Page(items=await assets.revisions(tx, RUBRICS, ids.items), next_cursor=ids.next_cursor)


async def read_manifest(tx: Tx, version_id: str, paging: Paging) -> Page[ManifestItem]:
    ids = Page.cut((await open_pair_index(tx, version_id)).case_index.ids, paging)
    items = _manifest_items(ids.items, await assets.documents(tx, ids.items))
    return Page(items=[ManifestItem.of(item) for item in items], next_cursor=ids.next_cursor)


async def read_case_ids(tx: Tx, version_id: str) -> CaseIds:
    case_index = (await open_pair_index(tx, version_id)).case_index
    return CaseIds(case_ids=dict(zip(case_index.keys, case_index.ids, strict=True)))


async def stream_manifest(caller: Caller, version_id: str) -> AsyncIterator[bytes]:
    async with caller.reading() as tx:
        case_index = (await open_pair_index(tx, version_id)).case_index

    async def read(batch: range) -> bytes:
        ids = case_index.ids[batch.start : batch.stop]
        # Each batch has its own transaction, so that a slow reader holds no connection.
        async with caller.reading() as tx:
            documents = await assets.documents(tx, ids)
        return await run_in_thread_if(len(case_index) > 200, _manifest_lines, ids, documents)

    async def lines() -> AsyncIterator[bytes]:
        # Every Run begins by reading the manifest, but a large one would push the scores out.
        is_kept = case_index.sizes.sum() <= _KEPT_MANIFEST_BYTES
        for batch in case_index.batches():
            load = partial(read, batch)
            yield await (cached(("manifest", version_id, batch), load, len) if is_kept else load())

    return lines()


def _manifest_lines(ids: Sequence[str], documents: Sequence[bytes]) -> bytes:
    return as_lines(map(to_json, _manifest_items(ids, documents)))


def _manifest_items(ids: Sequence[str], documents: Sequence[bytes]) -> Iterator[dict[str, object]]:
    """A candidate gets a Case's content, and never its reference."""
    for case_id, case in zip(ids, map(from_json, documents), strict=True):
        yield {"case_id": case_id, "key": case["key"], "content": case["content"]}


async def get_instructions(tx: Tx, version_id: str, base_url: str) -> Instructions:
    pair_index = await open_pair_index(tx, version_id)
    return instructions_for(pair_index.version, pair_index.case_index.ids, base_url, tx.limits)


async def rubrics_named(tx: Tx, pair_index: PairIndex, keys: set[str]) -> dict[str, Rubric]:
    """Read those of these Rubrics that a Version has."""
    table = pair_index.rubric_table
    ids = [table.rubric_ids[table.rubric_by_key[key]] for key in keys & table.rubric_by_key.keys()]
    return {rubric.key: rubric for rubric in await assets.contents(tx, RUBRICS, ids)}


async def policies_of(
    tx: Tx, rubric_table: RubricTable, rubrics: Collection[Rubric]
) -> list[Policy | None]:
    """Read the Policy of each of these Rubrics of a Version."""
    places = (rubric_table.policy_by_key[key] for key in policy_keys(rubrics))
    ids = [policy_id for place in places if (policy_id := rubric_table.policy_ids[place])]
    by_key = {policy.key: policy for policy in await assets.contents(tx, POLICIES, ids)}
    return [by_key[rubric.policy] if rubric.policy else None for rubric in rubrics]
