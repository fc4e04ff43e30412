"""Comparing two Benchmark Versions, to explain why results moved."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any

import numpy as np

from app.domain.assets import Kind, Revision
from app.domain.benchmarks.cases import CASES
from app.domain.benchmarks.layout import Layout
from app.domain.benchmarks.snapshots import BATCH_BYTES
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.checks.models import LimitCheck
from app.domain.errors import Invalid, NotFound
from app.domain.governance.diffs import (
    Change,
    ChangeQuery,
    Difference,
    DiffQuery,
    Edit,
    Matching,
    Part,
    Side,
    VersionDiff,
    changed_fields,
)
from app.domain.governance.score_moves import Movement, ScoredColumn, ScoreMove
from app.domain.groups import Flags, Indexes, split
from app.domain.paging import Page
from app.services.benchmarks.versions import get_version, layout_of, open_layout
from app.services.cache import compute, remember
from app.services.runtime import Tx
from app.services.scores.columns import is_large, named_columns, scores_of, summary_of
from app.storage import assets, carried_results, versions

_KINDS: dict[Part, Kind[Any, Any]] = {"cases": CASES, "policies": POLICIES, "rubrics": RUBRICS}
# Policies and Rubrics have no recorded sizes, and are batched as if they had this one.
_RULE_BYTES = 2000


async def diff_versions(tx: Tx, version_id: str, query: DiffQuery) -> VersionDiff:
    old, new = await _layouts(tx, version_id, query.since)
    matchings = {part: await match(tx, old, new, part) for part in _KINDS}
    difference, tallies = Difference(old, new, *matchings.values()), {}
    for part, matching in matchings.items():
        first = matching.changes[: query.limit]
        tallies[part] = matching.tally(await _describe(tx, part, matching, first))
    return VersionDiff(
        before=old.version,
        after=new.version,
        cases=tallies["cases"],
        policies=tallies["policies"],
        rubrics=tallies["rubrics"],
        applicability=await compute(is_large(new), difference.applicability, query.limit),
        judge=difference.judge(),
        score=await _score_move(tx, difference, query),
    )


async def list_changes(tx: Tx, version_id: str, query: ChangeQuery) -> Page[Change]:
    matching = await match(tx, *await _layouts(tx, version_id, query.since), query.kind)
    changes = [change for change in matching.changes if query.change in (None, change[1])]
    window, cursor = query.window(len(changes))
    items = await _describe(tx, query.kind, matching, changes[window.start : window.stop])
    return Page(items=items, next_cursor=cursor)


async def _layouts(tx: Tx, version_id: str, since: str | None) -> tuple[Layout, Layout]:
    new = await open_layout(tx, version_id)
    project, benchmark, number = new.version.project, new.version.benchmark, new.version.number
    if since:
        return await layout_in_project(tx, project, since, "since"), new
    if before := await versions.numbered(tx, project, benchmark, number - 1):
        return await layout_of(tx, before.id), new
    message = "This is its Benchmark's first Version. Name the one to compare it with."
    raise Invalid.at("since", "no_earlier_version", message)


async def layout_in_project(tx: Tx, project: str, version_id: str, field: str) -> Layout:
    """A Version that a request names. Keys mean the same only within one Project."""
    try:
        if (await get_version(tx, version_id)).project == project:
            return await layout_of(tx, version_id)
    except NotFound:
        pass
    raise Invalid.at(field, "unknown_version", f"This Project has no Version {version_id!r}.")


def _listing(layout: Layout, part: Part) -> tuple[list[str], list[str]]:
    if part == "cases":
        return layout.roster.keys, layout.roster.ids
    if part == "policies":
        return layout.standard.policy_keys, layout.standard.policy_ids
    return layout.standard.rubric_keys, layout.standard.rubric_ids


async def match(tx: Tx, old: Layout, new: Layout, part: Part) -> Matching:
    (old_keys, old_ids), (new_keys, new_ids) = _listing(old, part), _listing(new, part)

    def pair_up() -> tuple[list[int], list[int]]:
        place = {key: position for position, key in enumerate(old_keys)}
        earlier = [place.get(key, -1) for key in new_keys]
        return earlier, [n for n, o in enumerate(earlier) if o >= 0 and old_ids[o] != new_ids[n]]

    async def load() -> Matching:
        earlier, revised = await compute(len(new_keys) > 20_000, pair_up)
        sizes = np.full(len(revised), _RULE_BYTES)
        if part == "cases":
            sizes = new.roster.sizes[revised] + old.roster.sizes[[earlier[n] for n in revised]]
        fields: dict[str, Any] = defaultdict(lambda: np.zeros(len(new_keys), np.bool_))
        for batch in split(sizes, BATCH_BYTES):
            positions = revised[batch.start : batch.stop]
            before = await assets.documents(tx, [old_ids[earlier[n]] for n in positions])
            after = await assets.documents(tx, [new_ids[n] for n in positions])
            changed = await compute(len(batch) > 200, changed_fields, positions, before, after)
            for name, edited in changed.items():
                fields[name][edited] = True
        places = np.array(earlier, np.int64)
        return Matching(old_keys, new_keys, old_ids, new_ids, places, dict(sorted(fields.items())))

    return await remember((part, old.version.id, new.version.id), load, lambda m: m.weight)


async def _describe(
    tx: Tx, part: Part, matching: Matching, changes: Sequence[tuple[str, Edit, int, int]]
) -> list[Change]:
    ids = [matching.old_ids[old] for _, _, old, _ in changes if old >= 0]
    ids += [matching.new_ids[new] for _, _, _, new in changes if new >= 0]
    found: dict[str, Revision] = {r.id: r for r in await assets.revisions(tx, _KINDS[part], ids)}

    def side(revision_ids: list[str], position: int, fields: list[str]) -> Side | None:
        if position < 0:
            return None
        revision = found[revision_ids[position]]
        shown = set() if part == "cases" else set(fields or _KINDS[part].content.model_fields)
        return Side.of(revision, values=revision.model_dump(mode="json", include=shown))

    items = []
    for key, change, old, new in changes:
        fields = [name for name, flags in matching.fields.items() if new >= 0 and flags[new]]
        before, after = side(matching.old_ids, old, fields), side(matching.new_ids, new, fields)
        items.append(Change(key=key, change=change, fields=fields, before=before, after=after))
    return items


async def _score_move(tx: Tx, difference: Difference, query: DiffQuery) -> ScoreMove | None:
    if query.baseline is None and query.candidate is None:
        return None
    if query.baseline is None or query.candidate is None:
        absent = "candidate" if query.baseline else "baseline"
        raise Invalid.at(absent, "missing", "Give a Run of each Version, or of neither.")
    old, new, earlier = difference.old, difference.new, difference.cases.earlier
    (first,) = await named_columns(tx, old, [query.baseline], "baseline")
    (second,) = await named_columns(tx, new, [query.candidate], "candidate")
    baseline = ScoredColumn(**dict(first.head()), summary=await summary_of(tx, old, first))
    candidate = ScoredColumn(**dict(second.head()), summary=await summary_of(tx, new, second))
    move = ScoreMove(baseline=baseline, candidate=candidate, delta=None, shares=[])
    if baseline.summary.score is None or candidate.summary.score is None:
        return move

    movement = Movement(await scores_of(tx, old, first), await scores_of(tx, new, second), earlier)
    responses, moved = np.zeros(len(earlier), np.bool_), movement.moved
    places = earlier[moved], moved, await _measured(tx, new, moved)
    for one, other in zip(first.trials, second.trials, strict=False):
        responses[await carried_results.differing(tx, one.id, other.id, *places)] = True
    plans = {(head.planned_trials, head.aggregation) for head in (baseline, candidate)}
    replanned = len(plans) > 1 and max(plans)[0] > 1
    touched = await compute(is_large(new), difference.touched)
    touched |= {"responses": responses, "trial_plan": np.full(len(earlier), replanned)}
    shares = movement.shares(touched, old.roster.keys, new.roster.keys)
    return move.but(delta=candidate.summary.score - baseline.summary.score, shares=shares)


async def _measured(tx: Tx, layout: Layout, positions: Indexes) -> Flags:
    """Which of these Cases have a `limit` check. Latency always differs, but only that reads it."""
    cases, rubrics = layout.pairs
    checked = np.unique(rubrics[np.isin(cases, positions) & ~layout.judged])
    contents = await assets.contents(tx, RUBRICS, [layout.standard.rubric_ids[r] for r in checked])
    limits = checked[[isinstance(rubric.check, LimitCheck) for rubric in contents]]
    return np.isin(positions, cases[np.isin(rubrics, limits)])
