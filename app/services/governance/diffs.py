"""Comparing two Benchmark Versions, to explain why results moved."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import datetime
from operator import attrgetter
from typing import Any

import numpy as np

from app.domain.assets import Kind, Revision
from app.domain.benchmarks.cases import CASES
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.errors import Invalid
from app.domain.governance.diffs import (
    Change,
    ChangePaging,
    ChangeQuery,
    Difference,
    DiffQuery,
    Edit,
    ItemChanges,
    Matching,
    Part,
    Side,
    VersionDiff,
    authors_of,
    have_limit_checks,
)
from app.domain.governance.score_moves import Movement, ScoredColumn, ScoreMove
from app.domain.groups import Flags, Indexes
from app.domain.paging import Page
from app.services.benchmarks.versions import open_pair_index, pair_index_of
from app.services.runs.columns import is_large, named_columns, scores_of, summary_of
from app.services.runtime import Tx
from app.services.scores.matching import match, pair_index_in_project
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.benchmarks import versions
from app.storage.governance import carried_results

_KINDS: dict[Part, Kind[Any, Any]] = {"cases": CASES, "policies": POLICIES, "rubrics": RUBRICS}


async def diff_versions(tx: Tx, version_id: str, query: DiffQuery) -> VersionDiff:
    old, new = await pair_indexes_since(tx, version_id, query.since)
    difference, frozen = await difference_of(tx, old, new), new.version
    tallies = {
        part: await tally(
            tx, frozen.project, part, getattr(difference, part), query.limit, frozen.created_at
        )
        for part in _KINDS
    }
    return VersionDiff(
        before=old.version,
        after=new.version,
        cases=tallies["cases"],
        policies=tallies["policies"],
        rubrics=tallies["rubrics"],
        applicability=await run_in_thread_if(is_large(new), difference.applicability, query.limit),
        judge=difference.judge(),
        score=await _score_move(tx, difference, query),
    )


async def difference_of(tx: Tx, old: PairIndex, new: PairIndex) -> Difference:
    return Difference(old, new, *[await match(tx, old, new, part) for part in _KINDS])


async def list_changes(tx: Tx, version_id: str, query: ChangeQuery) -> Page[Change]:
    old, new = await pair_indexes_since(tx, version_id, query.since)
    matching = await match(tx, old, new, query.kind)
    return await page_of_changes(tx, new.version.project, matching, query, new.version.created_at)


async def tally(
    tx: Tx, project: str, part: Part, matching: Matching, limit: int, until: datetime | None = None
) -> ItemChanges:
    first = (await run_in_thread_if(matching.is_large, matching.changes_of, None))[:limit]
    return matching.tally(await _describe(tx, project, part, matching, first, until))


async def page_of_changes(
    tx: Tx, project: str, matching: Matching, query: ChangePaging, until: datetime | None = None
) -> Page[Change]:
    changes = await run_in_thread_if(matching.is_large, matching.changes_of, query.change)
    window, cursor = query.window(len(changes))
    listed = changes[window.start : window.stop]
    items = await _describe(tx, project, query.kind, matching, listed, until)
    return Page(items=items, next_cursor=cursor)


async def pair_indexes_since(
    tx: Tx, version_id: str, since: str | None
) -> tuple[PairIndex, PairIndex]:
    new = await open_pair_index(tx, version_id)
    project, benchmark, number = new.version.project, new.version.benchmark, new.version.number
    if since:
        return await pair_index_in_project(tx, project, since, "since"), new
    if before := await versions.numbered(tx, project, benchmark, number - 1):
        return await pair_index_of(tx, before.id), new
    message = "This is its Benchmark's first Version. Name the one to compare it with."
    raise Invalid.at("since", "no_earlier_version", message)


async def _describe(
    tx: Tx,
    project: str,
    part: Part,
    matching: Matching,
    changes: Sequence[tuple[str, Edit, int, int]],
    until: datetime | None,
) -> list[Change]:
    if not changes:
        return []
    ids = [matching.old_ids[old] for _, _, old, _ in changes if old >= 0]
    ids += [matching.new_ids[new] for _, _, _, new in changes if new >= 0]
    # A Case's content is never shown, and can be large.
    read = (
        assets.without_content(tx, ids)
        if part == "cases"
        else assets.revisions(tx, _KINDS[part], ids)
    )
    found: dict[str, Revision] = {revision.id: revision for revision in await read}
    headers = await assets.every_header(tx, project, _KINDS[part], [key for key, *_ in changes])
    others = await assets.without_content(tx, [h.id for h in headers if h.id not in found])
    histories = defaultdict[str, list[Revision]](list)
    for revision in sorted([*found.values(), *others], key=attrgetter("number")):
        histories[revision.key].append(revision)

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
        authors = authors_of(before, after, histories[key], until)
        items.append(
            Change(
                key=key, change=change, fields=fields, before=before, after=after, authors=authors
            )
        )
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
    # A re-evaluation has copies of the responses, so they need not be read.
    if first.single or second.single or first.run.submission_id != second.run.submission_id:
        scripted = new.pairs.cases[new.rubric_table.having_check("python")[new.pairs.rubrics]]
        places = earlier[moved], moved, await _measured(tx, new, moved), np.isin(moved, scripted)
        for one, other in zip(first.trials, second.trials, strict=False):
            responses[await carried_results.differing(tx, one.id, other.id, *places)] = True
    plans = {(head.planned_trials, head.aggregation) for head in (baseline, candidate)}
    replanned = len(plans) > 1 and max(plans)[0] > 1
    touched = await run_in_thread_if(is_large(new), difference.touched)
    touched |= {"responses": responses, "trial_plan": np.full(len(earlier), replanned)}
    keys = old.case_index.keys, new.case_index.keys
    shares = await run_in_thread_if(
        is_large(new), lambda: movement.shares(touched, difference.changed_pairs(), *keys)
    )
    return move.but(delta=candidate.summary.score - baseline.summary.score, shares=shares)


async def _measured(tx: Tx, pair_index: PairIndex, positions: Indexes) -> Flags:
    """Mark the Cases with a `limit` check, for which a change of latency or cost matters."""
    cases, rubrics = pair_index.pairs
    checked = np.unique(rubrics[np.isin(cases, positions) & ~pair_index.judged])
    documents = await assets.documents(tx, [pair_index.rubric_table.rubric_ids[r] for r in checked])
    limits = checked[await run_in_thread_if(len(documents) > 200, have_limit_checks, documents)]
    return np.isin(positions, cases[np.isin(rubrics, limits)])
