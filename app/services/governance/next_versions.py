"""Showing the changes that are in no Version yet, and freezing exactly those.

Only the keys that differ from the newest Version are read, since a few usually differ among many.
"""

import asyncio
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from operator import attrgetter
from typing import NamedTuple

from app.domain.access.projects import ArchiveQuery
from app.domain.assets import AssetHeader
from app.domain.benchmarks.applicability import resolve_pairs
from app.domain.benchmarks.facets import TOPIC_GROUPS
from app.domain.benchmarks.gate_rubrics import lost_gates
from app.domain.benchmarks.next_versions import KINDS, SELECTED, Selection
from app.domain.benchmarks.next_versions import Part as AssetPart
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import POLICIES, Rubric
from app.domain.benchmarks.versions import NewVersion, Version
from app.domain.errors import Cause, Conflict, Invalid
from app.domain.governance.diffs import Change, ItemChanges, Matching, Part
from app.domain.governance.next_versions import (
    Additions,
    Freeze,
    LeftOut,
    NextChangeQuery,
    NextVersion,
    NextVersionQuery,
    regrouped,
)
from app.domain.ids import digest_of
from app.domain.paging import Page
from app.services.access.projects import require_open_benchmark
from app.services.benchmarks.freezing import faults_in_rubrics, freeze_version, policies_and_rubrics
from app.services.benchmarks.next_versions import (
    choose,
    first_selection,
    held_by,
    newest_pair_index,
)
from app.services.benchmarks.snapshots import draft_snapshot
from app.services.cache import cached
from app.services.governance import diffs
from app.services.runtime import Tx
from app.services.scores.matching import Listing, match_listings
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.benchmarks import benchmarks, selections

_LARGE = 20_000
_EXAMINED_CASES, _EXAMINED_BYTES = 10_000, 16 * 2**20


class _Drift(NamedTuple):
    """How the revisions in force differ from those of the newest Version."""

    same_ids: Collection[str]
    unfrozen: list[AssetHeader]
    outdated: dict[str, str]
    """The ids, by key, that the Version holds and that are no longer in force."""


class _PartPlan(NamedTuple):
    same_ids: Collection[str]
    before: list[AssetHeader]
    after: list[AssetHeader]
    left_out: list[str]


@dataclass(frozen=True)
class _Plan:
    newest: PairIndex | None
    selection: Selection
    parts: dict[Part, _PartPlan]
    rubrics: list[Rubric]
    faults: list[Cause]
    group_ids: list[str]
    digest: str


async def read_next_version(
    tx: Tx, project: str, benchmark: str, query: NextVersionQuery
) -> NextVersion:
    plan = await _plan(tx, project, benchmark, query)

    async def changes(part: Part) -> ItemChanges:
        found = await diffs.tally(tx, project, part, await _matching(tx, plan, part), query.limit)
        return found.but(unchanged=found.unchanged + len(plan.parts[part].same_ids))

    def left_out(part: Part) -> LeftOut:
        keys = plan.parts[part].left_out
        return LeftOut(count=len(keys), keys=keys[: query.limit])

    gates: list[str] = []
    topic_groups: list[str] = []
    if newest := plan.newest:
        table = newest.rubric_table
        gates = [key for key, gate in zip(table.rubric_keys, table.gates, strict=True) if gate]
        groups = await assets.contents(tx, TOPIC_GROUPS, plan.group_ids)
        topic_groups = await asyncio.to_thread(regrouped, newest.case_index, groups)
    upcoming = NextVersion(
        newest=newest.version if newest else None,
        digest=plan.digest,
        cases=await changes("cases"),
        policies=await changes("policies"),
        rubrics=await changes("rubrics"),
        topic_groups=topic_groups,
        left_out_cases=left_out("cases"),
        left_out_rubrics=left_out("rubrics"),
        needs_judge=any(rubric.check is None for rubric in plan.rubrics),
        lost_gates=lost_gates(gates, plan.rubrics),
        faults=[],
    )
    faults = plan.faults or (await _foreseen_faults(tx, project, plan) if upcoming.differs else [])
    return upcoming.but(faults=faults[: query.limit or 1])


async def list_changes(
    tx: Tx, project: str, benchmark: str, query: NextChangeQuery
) -> Page[Change]:
    matching = await _matching(tx, await _plan(tx, project, benchmark, query), query.kind)
    return await diffs.page_of_changes(tx, project, matching, query)


async def freeze_next_version(tx: Tx, project: str, benchmark: str, freeze: Freeze) -> Version:
    await require_open_benchmark(tx, project, benchmark)
    await assets.lock(tx, project)
    plan = await _plan(tx, project, benchmark, freeze)
    if plan.digest != freeze.expected:
        detail = (
            "Nothing was frozen, since the Benchmark has changed in the meantime. "
            "Read the changes again, and then freeze them."
        )
        raise Conflict("next_version_changed", detail)
    newest = plan.newest.version if plan.newest else None
    judge = newest.judge if newest and "judge" not in freeze.model_fields_set else freeze.judge
    new = NewVersion(judge=judge, note=freeze.note, if_changed=True)
    draft = await draft_snapshot(tx, project, await _case_headers(tx, project, plan))
    version = await freeze_version(tx, project, benchmark, new, draft, plan.parts["rubrics"].after)
    if version == newest:
        raise Conflict("nothing_to_freeze", f"Nothing has changed since Version {version.number}.")
    # If it were inferred anew, an edit for all Benchmarks would belong to the first that froze it.
    if (await benchmarks.page(tx, project, ArchiveQuery(limit=2))).items[1:]:
        taken = {str(part): {h.key for h in each.after} for part, each in plan.parts.items()}
        await selections.save(tx, project, benchmark, plan.selection.taking(taken))
    return version


async def _case_headers(tx: Tx, project: str, plan: _Plan) -> list[AssetHeader]:
    cases = plan.parts["cases"]
    same = await assets.headers_by_id(tx, project, KINDS["cases"], [*cases.same_ids])
    return await asyncio.to_thread(_by_key, [*same, *cases.after])


async def _foreseen_faults(tx: Tx, project: str, plan: _Plan) -> list[Cause]:
    """Examine the scopes and checks as freezing would, unless that means reading too much."""
    count = len(plan.parts["cases"].same_ids) + len(plan.parts["cases"].after)
    if not 0 < count <= _EXAMINED_CASES:
        return []

    async def examine() -> list[Cause]:
        headers = await _case_headers(tx, project, plan)
        if sum(header.size for header in headers) > _EXAMINED_BYTES:
            return []
        policy_ids = [header.id for header in plan.parts["policies"].after]
        policies, rubrics = await assets.contents(tx, POLICIES, policy_ids), plan.rubrics
        try:
            draft = await draft_snapshot(tx, project, headers)
            pairs = await asyncio.to_thread(
                resolve_pairs, draft.case_index, policies, rubrics, tx.limits
            )
        except Invalid as too_many:
            return too_many.causes
        return await faults_in_rubrics(tx, project, draft, policies, rubrics, pairs)

    return await cached(
        ("next version's faults", plan.digest),
        examine,
        lambda causes: 1000 + sum(500 + 4 * len(cause.message) for cause in causes),
    )


async def _plan(tx: Tx, project: str, benchmark: str, additions: Additions) -> _Plan:
    await benchmarks.get(tx, project, benchmark)
    newest = await newest_pair_index(tx, project, benchmark)
    drifts = {part: await _drift(tx, project, part, newest) for part in SELECTED}
    # Until a file is applied, what the Benchmark leaves out is inferred as the first apply does.
    selection = await selections.get(tx, project, benchmark) or await first_selection(
        tx, project, benchmark, newest, {}, {part: each.unfrozen for part, each in drifts.items()}
    )
    added = {"cases": additions.add_cases, "rubrics": additions.add_rubrics}
    for part in SELECTED:
        await _require_in_force(tx, project, part, added[part])
    cases, rubrics = [
        await _select(
            *(tx, project, benchmark, part, drifts[part], selection),
            None if additions.whole_project else added[part],
        )
        for part in SELECTED
    ]
    # A Policy can take along Rubrics that did not change, so the whole standard is compared.
    same = await assets.headers_by_id(tx, project, KINDS["rubrics"], [*rubrics.same_ids])
    policies, headers, contents, faults = await policies_and_rubrics(
        tx, project, _by_key([*same, *rubrics.after]), by_default=True
    )
    policy_ids = [*held_by(newest, "policies").values()]
    held_policies = await assets.headers_by_id(tx, project, KINDS["policies"], policy_ids)
    parts: dict[Part, _PartPlan] = {
        "cases": cases,
        "policies": _PartPlan((), _by_key(held_policies), policies, []),
        "rubrics": _PartPlan((), _by_key([*same, *rubrics.before]), headers, rubrics.left_out),
    }
    group_ids = [header.id for header in await assets.in_force(tx, project, TOPIC_GROUPS)]

    def digest() -> str:
        sides = [side for part in parts.values() for side in (part.before, part.after)]
        ids = [[header.id for header in side] for side in sides]
        return digest_of([newest.version.id if newest else None, ids, group_ids])

    is_large = len(cases.before) + len(cases.after) + len(headers) > _LARGE
    named = await run_in_thread_if(is_large, digest)
    return _Plan(newest, selection, parts, contents, faults, group_ids, named)


async def _require_in_force(tx: Tx, project: str, part: AssetPart, keys: list[str]) -> None:
    """A misspelt key would otherwise be left out of the Version without a word."""
    headers = await assets.headers(tx, project, KINDS[part], keys) if keys else []
    if unknown := set(keys) - {header.key for header in headers if header.status == "approved"}:
        message = f"The Project has no {KINDS[part].noun} {min(unknown)!r} in force."
        raise Invalid.at(f"add_{part}", "unknown_key", message)


async def _drift(tx: Tx, project: str, part: AssetPart, newest: PairIndex | None) -> _Drift:
    if newest is None:
        return _Drift((), await assets.in_force(tx, project, KINDS[part]), {})
    ids = await assets.ids_in_force(tx, project, KINDS[part])

    def compare() -> tuple[set[str], set[str], dict[str, str]]:
        in_force, held = set(ids), held_by(newest, part)
        same = in_force.intersection(held.values())
        return same, in_force - same, {key: id_ for key, id_ in held.items() if id_ not in same}

    same, unfrozen, outdated = await run_in_thread_if(len(ids) > _LARGE, compare)
    return _Drift(same, await assets.headers_by_id(tx, project, KINDS[part], [*unfrozen]), outdated)


async def _select(
    tx: Tx,
    project: str,
    benchmark: str,
    part: AssetPart,
    drift: _Drift,
    selection: Selection,
    added: Collection[str] | None,
) -> _PartPlan:
    """Choose the Benchmark's own revisions, and those of the keys in `added`, or of all keys."""
    keys = [header.key for header in drift.unfrozen] if len(drift.unfrozen) < _LARGE else None
    found = await choose(
        tx, project, benchmark, part, drift.unfrozen, drift.outdated, selection, keys
    )

    def arrange() -> _PartPlan:
        in_force = found.in_force
        taken = in_force if added is None else {k: in_force[k] for k in added if k in in_force}
        chosen = found.headers | taken
        left_out = [
            key
            for key, header in in_force.items()
            if key not in chosen or chosen[key].digest != header.digest
        ]
        before, after = _by_key(found.held.values()), _by_key(chosen.values())
        return _PartPlan(drift.same_ids, before, after, sorted(left_out))

    return await run_in_thread_if(len(drift.unfrozen) + len(drift.outdated) > _LARGE, arrange)


def _by_key(headers: Iterable[AssetHeader]) -> list[AssetHeader]:
    return sorted(headers, key=attrgetter("key"))


async def _matching(tx: Tx, plan: _Plan, part: Part) -> Matching:
    sides = plan.parts[part].before, plan.parts[part].after
    return await cached(
        ("next version", part, plan.digest),
        lambda: match_listings(tx, *map(Listing.of_headers, sides)),
        lambda matching: matching.weight,
    )
