"""Applying a benchmark file, and recording a pull. Every interface gets its merge here."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter

from pydantic_core import from_json

from app.domain.benchmarks.bases import (
    Base,
    Earlier,
    before_adoption,
    changes_after,
    older_base,
    replaced,
)
from app.domain.benchmarks.merges import (
    FileContents,
    Merge,
    MergeRequest,
    MergeState,
    Rejection,
    RevisionContents,
    RevisionIds,
)
from app.domain.benchmarks.merging import Sides, merge_judge
from app.domain.benchmarks.next_versions import KINDS, SELECTED, Part, Selection
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.snapshots import BATCH_BYTES
from app.domain.benchmarks.versions import NewVersion
from app.domain.errors import NotFound
from app.services.access.projects import get_benchmark, require_open_benchmark
from app.services.benchmarks.freezing import freeze_version
from app.services.benchmarks.next_versions import (
    NextPart,
    first_selection,
    histories,
    newest_pair_index,
    next_part,
)
from app.services.benchmarks.part_merges import PartMerger
from app.services.benchmarks.snapshots import draft_snapshot
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.benchmarks import selections


@dataclass(frozen=True)
class _Plan:
    merge: Merge
    base: Base
    implied: Base
    selection: Selection
    mergers: dict[Part, PartMerger]

    def is_adopted(self, part: Part, key: str) -> bool:
        """The server had the item as the file has it, and not from this caller."""
        sides = self.mergers[part].sides
        ours, theirs = sides.file.get(key), sides.server.get(key)
        return ours == (theirs and theirs.digest) and ours not in sides.sent.get(key, ())


async def preview_merge(tx: Tx, project: str, benchmark: str, request: MergeRequest) -> Merge:
    """What applying the file would do. The Benchmark need not exist yet."""
    tx.actor.require("viewer", project)
    return (await _plan(tx, project, benchmark, request)).merge


async def apply_merge(tx: Tx, project: str, benchmark: str, request: MergeRequest) -> Merge:
    """Freeze the merged Version, or say what must be published or settled before that."""
    tx.actor.require("editor", project)
    await require_open_benchmark(tx, project, benchmark)
    await assets.lock(tx, project)
    plan = await _plan(tx, project, benchmark, request)
    merge, base = plan.merge, plan.base
    if merge.state == "needs_publishing":
        sent = {part: _sent_after(base, part, request, merge) for part in KINDS}
        base = base.but(sent=sent)
        await selections.save_base(tx, project, benchmark, _holder(tx), base, settled=False)
    if merge.state != "ready":
        return merge

    by_key = attrgetter("key")
    cases, rubrics = (sorted(plan.mergers[part].chosen.values(), key=by_key) for part in SELECTED)
    new = NewVersion(judge=merge.judge, note=request.note, if_changed=True)
    version = await freeze_version(
        tx, project, benchmark, new, await draft_snapshot(tx, project, cases), rubrics
    )
    await selections.save(tx, project, benchmark, _selection_after(plan))
    # A rejected item keeps the base that it had.
    rejected: Earlier = {
        part: {each.key: merger.sides.base_of(each.key) for each in merger.found.rejected}
        for part, merger in plan.mergers.items()
    }
    await _settle(tx, project, benchmark, request, base, plan.implied, rejected, plan.is_adopted)
    return merge.but(state="unchanged" if version == merge.version else "created", version=version)


async def record_pull(tx: Tx, project: str, benchmark: str, file: FileContents) -> None:
    """Take these files, into which the next Version was just written, as the caller's base."""
    await get_benchmark(tx, project, benchmark)
    base = await _base(tx, project, benchmark)
    implied = await _implied(tx, project, benchmark, base)
    await _settle(tx, project, benchmark, file, base, implied, {}, lambda part, key: True)


async def read_revisions(tx: Tx, project: str, wanted: RevisionIds) -> RevisionContents:
    tx.actor.require("viewer", project)
    sizes, ids, room = await assets.sizes(tx, project, wanted.ids), [], 4 * BATCH_BYTES
    for revision_id in wanted.ids:
        if revision_id not in sizes:
            raise NotFound("revision", revision_id)
        if room > 0:
            ids.append(revision_id)
            room -= sizes[revision_id]
    documents = await assets.documents(tx, ids)
    contents = await run_in_thread_if(len(ids) > 200, lambda: [*map(from_json, documents)])
    return RevisionContents.model_construct(contents=dict(zip(ids, contents, strict=True)))


def _holder(tx: Tx) -> str:
    """A user's tokens share a base. Project tokens can share a name, so each has its own."""
    return f"user:{tx.actor.user}" if tx.actor.user else f"token:{tx.actor.token_id}"


async def _base(tx: Tx, project: str, benchmark: str) -> Base:
    return await _unpacked(await selections.base_of(tx, project, benchmark, _holder(tx)))


async def _implied(tx: Tx, project: str, benchmark: str, base: Base) -> Base:
    """For someone with no base, that of whoever last applied or pulled."""
    if base.digests is not None:
        return base
    return await _unpacked(await selections.last_applied(tx, project, benchmark))


async def _unpacked(stored: bytes | None) -> Base:
    return (
        await run_in_thread_if(len(stored) > 2**18, Base.model_validate_json, stored)
        if stored
        else Base()
    )


async def _plan(tx: Tx, project: str, benchmark: str, request: MergeRequest) -> _Plan:
    for part, digests in request.digests.items():
        tx.limits.enforce("version_cases", len(digests), "items of a kind", f"digests.{part}")
    given = sum(map(len, request.contents.values()))
    tx.limits.enforce("request_items", given, "items a request", "contents")
    newest, base = (
        await newest_pair_index(tx, project, benchmark),
        await _base(tx, project, benchmark),
    )
    selection = await selections.get(tx, project, benchmark)
    selection = selection or await first_selection(tx, project, benchmark, newest, request.digests)
    implied = await _implied(tx, project, benchmark, base)
    older: Earlier = {}
    if request.overwrite == "nothing":
        older = await asyncio.to_thread(older_base, base, request.digests)
    known = base.but(digests=replaced(base.digests or {}, older)) if older else base

    mergers: dict[Part, PartMerger] = {}
    for part in KINDS:
        next_ = await next_part(tx, project, benchmark, part, newest, selection)
        file = request.digests.get(part, {})
        mergers[part] = PartMerger(
            *(tx, project, part, next_),
            await _sides(tx, project, part, file, next_, known, implied, selection, older),
            request.overwrite,
            request.contents.get(part, {}),
            implied.contents,
            _rejected_policies(mergers["policies"]) if part == "rubrics" else {},
        )
        await mergers[part].merge()
    await _settle_policies(tx, mergers["policies"], mergers["rubrics"])
    return _Plan(_merge_of(request, base, newest, mergers), base, implied, selection, mergers)


async def _sides(
    tx: Tx,
    project: str,
    part: Part,
    file: dict[str, str],
    next_: NextPart,
    base: Base,
    implied: Base,
    selection: Selection,
    older: Earlier,
) -> Sides:
    server = next_.headers
    own = None if base.digests is None else base.digests.get(part, {})
    differing = [
        key for key, digest in file.items() if key not in server or server[key].digest != digest
    ]
    differing += [key for key in own or () if key not in file]
    history = await histories(tx, project, part, differing)
    retired = {
        key: header.digest
        for key, headers in history.items()
        for header in headers
        if header.status == "retired" and key not in next_.in_force
    }
    # No Version holds a Topic Group or a Brief, so a first apply starts from what is in force.
    known = server if part in ("topic_groups", "briefs") else next_.held
    frozen = {key: header.digest for key, header in known.items()} if own is None else {}
    return Sides(
        file=file,
        server=server,
        base=own,
        implied_base=frozen | (implied.digests or {}).get(part, {}),
        sent=base.sent.get(part, {}),
        dropped=selection.left_out.get(part, {}) | retired,
        history=history,
        can_remove=part in SELECTED,
        undone=[key for key, digest in older.get(part, {}).items() if file.get(key) == digest],
        before_adoption=before_adoption(base, part),
    )


def _rejected_policies(policies: PartMerger) -> dict[str, Rejection]:
    return {each.key: each for each in policies.found.rejected if each.key not in policies.chosen}


async def _settle_policies(tx: Tx, policies: PartMerger, rubrics: PartMerger) -> None:
    """A Policy that is out of force takes its Rubrics along, and one with none is in no Version."""
    headers, found = list(rubrics.chosen.values()), policies.found
    documents = await assets.documents(tx, [header.id for header in headers])
    over = await run_in_thread_if(
        len(headers) > 200, lambda: [from_json(d)["policy"] for d in documents]
    )
    coming = {*policies.chosen, *found.to_publish, *found.proposed}
    for header, policy in zip(headers, over, strict=True):
        if policy not in coming and header.key not in rubrics.found.to_publish:
            rubrics.found.kept.pop(header.key, None)
            if header.key in rubrics.sides.file:
                rubrics.found.kept_out.append(header.key)
    used = set(over)
    for key in [key for key in found.kept if key not in used and key not in policies.sides.file]:
        del found.kept[key]
    for key in used & policies.chosen.keys():
        if key not in policies.sides.file:
            found.kept[key] = policies.chosen[key].id
        elif key not in policies.next.held and key not in found.to_publish:
            found.added.append(key)
    if not rubrics.found.to_publish:
        found.removed.extend(key for key in policies.next.held if key not in used)


def _merge_of(
    request: MergeRequest, base: Base, newest: PairIndex | None, mergers: dict[Part, PartMerger]
) -> Merge:
    version = newest.version if newest else None
    theirs = version.judge if version else None
    judge, change = merge_judge(base, request.judge, theirs, request.overwrite)
    described = {} if request.overwrite == "everything" else base.described
    parts = {part: merger.found for part, merger in mergers.items()}
    states: dict[MergeState, bool] = {
        "conflicts": change == "conflict"
        or any(p.conflicts or p.contested for p in parts.values()),
        "needs_publishing": any(found.to_publish for found in parts.values()),
        "awaiting_approval": any(found.proposed for found in parts.values()),
        "ready": True,
    }
    return Merge.model_construct(
        state=next(state for state, holds in states.items() if holds),
        differs=judge != theirs
        or any(_differs(merger) for part, merger in mergers.items() if part != "briefs"),
        has_base=base.digests is not None,
        parts=parts,
        judge=judge,
        judge_change=change,
        amendment=dict(request.described.items() - described.items()),
        version=version,
    )


def _differs(merger: PartMerger) -> bool:
    found, held = merger.found, merger.next.held
    if found.added or found.changed or found.removed or found.proposed:
        return True
    is_frozen = merger.part != "topic_groups"
    others = (
        key not in held or held[key].digest != merger.chosen[key].digest for key in found.kept
    )
    return is_frozen and (any(others) or not held.keys() <= merger.chosen.keys())


def _sent_after(base: Base, part: Part, file: FileContents, merge: Merge) -> dict[str, list[str]]:
    sent, found = dict(base.sent.get(part, {})), merge.parts[part]
    for key in found.to_publish.keys() - found.kept.keys():
        sent[key] = [*dict.fromkeys([*sent.get(key, ()), file.digests[part][key]])]
    return sent


def _selection_after(plan: _Plan) -> Selection:
    left_out = {}
    for part in SELECTED:
        merger = plan.mergers[part]
        removed = {key: merger.sides.server[key].digest for key in merger.found.removed}
        every = plan.selection.left_out.get(part, {}) | removed
        left_out[part] = {key: digest for key, digest in every.items() if key not in merger.chosen}
    return plan.selection.but(left_out=left_out)


async def _settle(
    tx: Tx,
    project: str,
    benchmark: str,
    file: FileContents,
    base: Base,
    implied: Base,
    unsettled: Earlier,
    is_adopted: Callable[[Part, str], bool],
) -> None:
    digests = replaced(file.digests, unsettled)
    changes = await asyncio.to_thread(
        changes_after, implied.digests, digests, base.changes, is_adopted
    )
    contents = base.contents | {
        file.digests[part][key]: content
        for part, items in file.contents.items()
        for key, content in items.items()
        if key in file.digests.get(part, {})
    }
    wanted = {digest for items in digests.values() for digest in items.values()} if contents else ()
    kept = {digest: content for digest, content in contents.items() if digest in wanted}
    settled = Base.model_construct(
        digests=digests, judge=file.judge, described=file.described, contents=kept, changes=changes
    )
    await selections.save_base(tx, project, benchmark, _holder(tx), settled, settled=True)
