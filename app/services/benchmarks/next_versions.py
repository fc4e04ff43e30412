"""Reading what a Benchmark's next Version would hold."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from app.domain.assets import AssetHeader
from app.domain.benchmarks.next_versions import (
    KINDS,
    SELECTED,
    Ownership,
    Part,
    Selection,
    next_headers,
)
from app.domain.benchmarks.pair_index import PairIndex
from app.services.assets import select
from app.services.benchmarks.versions import pair_index_of
from app.services.runtime import Tx
from app.storage import assets
from app.storage.benchmarks import cases, selections, versions


@dataclass(frozen=True)
class NextPart:
    headers: dict[str, AssetHeader]
    """The revisions that the next Version would hold, by key."""
    in_force: dict[str, AssetHeader]
    held: dict[str, AssetHeader]
    """The revisions that the newest Version holds, by key."""
    ownership: Ownership


async def chosen(
    tx: Tx, project: str, benchmark: str, part: Part, refs: list[str] | None
) -> list[AssetHeader]:
    """In key order, the revisions that `refs` name, or else those of the next Version."""
    if refs is None and (selection := await selections.get(tx, project, benchmark)):
        newest = await newest_pair_index(tx, project, benchmark)
        return [
            *(await next_part(tx, project, benchmark, part, newest, selection)).headers.values()
        ]
    return await select(tx, project, KINDS[part], refs)


async def newest_pair_index(tx: Tx, project: str, benchmark: str) -> PairIndex | None:
    newest = await versions.numbered(tx, project, benchmark, None)
    return await pair_index_of(tx, newest.id) if newest else None


def held_by(pair_index: PairIndex | None, part: Part) -> dict[str, str]:
    if pair_index is None or part not in ("cases", "policies", "rubrics"):
        return {}
    return dict(zip(*pair_index.listing(part), strict=True))


async def next_part(
    tx: Tx, project: str, benchmark: str, part: Part, newest: PairIndex | None, selection: Selection
) -> NextPart:
    in_force = await assets.in_force(tx, project, KINDS[part])
    return await choose(tx, project, benchmark, part, in_force, held_by(newest, part), selection)


async def choose(
    tx: Tx,
    project: str,
    benchmark: str,
    part: Part,
    candidates: Sequence[AssetHeader],
    held: Mapping[str, str],
    selection: Selection,
    keys: Sequence[str] | None = None,
) -> NextPart:
    """Choose among the revisions in force and the held ids, of all keys or only of `keys`."""
    kind, in_force = KINDS[part], {header.key: header for header in candidates}
    earlier = [i for key, i in held.items() if key not in in_force or in_force[key].id != i]
    frozen = {key: in_force[key] for key in held if key in in_force}
    frozen |= {
        header.key: header for header in await assets.headers_by_id(tx, project, kind, earlier)
    }
    if part not in SELECTED:
        return NextPart(in_force, in_force, frozen, Ownership())
    published = await assets.ownership(tx, project, kind, keys)
    ownership = Ownership.of(benchmark, part, published, selection)
    left_out = selection.left_out.get(part, {})
    shared = [
        key
        for key, header in in_force.items()
        if header.id in ownership.others_ids
        and (key in frozen or (header.number > 1 and key not in left_out))
    ]
    own = dict(frozen)
    for key, history in (await histories(tx, project, part, shared)).items():
        if key in frozen:
            own[key] = ownership.newest_own(frozen[key], history)
        elif unfrozen := ownership.unfrozen_own(history):
            own[key] = unfrozen
    return NextPart(
        next_headers(in_force.values(), own, left_out, ownership), in_force, frozen, ownership
    )


async def histories(
    tx: Tx, project: str, part: Part, keys: list[str]
) -> dict[str, list[AssetHeader]]:
    """List every revision of each key, oldest first."""
    found: dict[str, list[AssetHeader]] = {}
    for header in await assets.every_header(tx, project, KINDS[part], keys):
        found.setdefault(header.key, []).append(header)
    return found


async def benchmarks_of_edits(tx: Tx, project: str, edited: Mapping[str, str]) -> dict[str, str]:
    """Name the Benchmark that an edit of each of these Cases is for, given their ids by key.

    An edit reaches every Benchmark, unless several keep a Case of their own under its key.
    """
    owners, passed = {}, set()
    for key, case_id, owner in await cases.contested(tx, project, [*edited]):
        if owner and key not in passed:
            owners[key] = owner
        if case_id == edited[key]:
            passed.add(key)
    return owners


async def first_selection(
    tx: Tx,
    project: str,
    benchmark: str,
    newest: PairIndex | None,
    in_file: Mapping[Part, Collection[str]],
    among: Mapping[Part, Sequence[AssetHeader]] | None = None,
) -> Selection:
    """Infer from its Versions what a Benchmark leaves out, before any file is merged with it.

    That is what its newest Version passed over, and what is in other Benchmarks' Versions alone. A
    new Benchmark beside others starts with only what was published for it. `among` can narrow the
    revisions in force to those that the newest Version lacks, since no other is ever left out.
    """
    others = [
        await pair_index_of(tx, version_id)
        for version_id in await versions.newest_of_others(tx, project, benchmark)
    ]
    left_out, others_ids = {}, []
    for part in SELECTED if newest or others else ():
        held, kind = held_by(newest, part), KINDS[part]
        theirs = [held_by(pair_index, part) for pair_index in others]
        in_force = among[part] if among else await assets.in_force(tx, project, kind)
        unfrozen = [header for header in in_force if held.get(header.key) != header.id]
        ownership = await assets.ownership(tx, project, kind, [header.key for header in unfrozen])
        own = {id_: key for id_, key, owner in ownership if owner == benchmark}
        own_keys = set(own.values())
        if newest:
            absent = [header.id for header in unfrozen if header.key not in held]
            passed_over = await assets.in_force_before(tx, absent, newest.version.created_at)
        else:
            passed_over = {header.key for header in unfrozen} - own_keys
        left_out[part] = {
            key: digest
            for _, key, _, _, digest, _ in unfrozen
            if key not in held
            and key not in in_file.get(part, ())
            and (key in passed_over or (key not in own_keys and any(key in ids for ids in theirs)))
        }
        taken_over = [
            header.key
            for header in unfrozen
            if header.id not in own and any(ids.get(header.key) == header.id for ids in theirs)
        ]
        for key, history in (await histories(tx, project, part, taken_over)).items():
            since = next((header.number for header in history if header.id == held.get(key)), 0)
            others_ids += [header.id for header in history if header.number > since]
    return Selection(left_out=left_out, others_ids=others_ids)
