"""A Version's dashboard."""

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.runs.trials import Measurements
from app.domain.scores.columns import Column
from app.domain.scores.dashboards import (
    Dashboard,
    DashboardQuery,
    HistoryPoint,
    Standing,
    WeakSpot,
    ranked,
    ranked_kind,
    weakest,
)
from app.domain.scores.differences import ChangeArrays
from app.domain.scores.regressions import Finding, Rule
from app.domain.scores.slices import FACETS, GroupBy, Scope, one_row, rows_of
from app.services.benchmarks.versions import open_pair_index
from app.services.runs.columns import (
    cached_view,
    columns_of,
    is_large,
    named_columns,
    scores_of,
    summaries_of,
    units_in,
    with_corrections,
)
from app.services.runtime import Tx
from app.services.scores.pairing import pair_columns
from app.services.threads import run_in_thread_if
from app.storage.evaluation import corrections
from app.storage.runs import results, runs

# A first read scores every Run that it ranks, so the larger the Version, the fewer are ranked.
_MAX_RANKED = 5000
_MAX_PAIRS_RANKED = 50_000_000


async def read_dashboard(tx: Tx, version_id: str, query: DashboardQuery) -> Dashboard:
    pair_index = await open_pair_index(tx, version_id)
    focus = await named_columns(tx, pair_index, [query.focus], "focus") if query.focus else []
    activity = await runs.activity(tx, version_id, query.candidate)

    async def load() -> Dashboard:
        room = min(
            _MAX_RANKED, _MAX_PAIRS_RANKED // max(len(pair_index), len(pair_index.case_index), 1)
        )
        newest, total = await runs.representatives(tx, version_id, room, query.candidate)
        columns = await columns_of(tx, newest)
        summaries = await summaries_of(tx, pair_index, columns)
        kind = ranked_kind(columns)
        comparable = [column.score_kind == kind for column in columns]
        leaders = ranked(summaries, comparable)[: query.limit]
        findings = {
            index: await _against(tx, pair_index, columns[leaders[0][0]], columns[index])
            for index, _ in leaders[1 : tx.limits.matrix_columns]
        }
        shown = next(iter(focus or [columns[index] for index, _ in leaders]), None)
        return Dashboard(
            version_id=version_id,
            run_count=activity.runs,
            candidate_count=total,
            omitted_runs=total - len(newest),
            candidates=[
                Standing(
                    **dict(columns[index].head()),
                    rank=rank,
                    comparable=comparable[index],
                    against_leader=findings.get(index),
                    summary=summaries[index],
                    measurements=await _measurements(tx, columns[index]),
                    created_at=newest[index].created_at,
                )
                for index, rank in leaders
            ],
            focus=shown.head() if shown else None,
            weakest_policies=await _weakest(tx, pair_index, shown, ("policy",), query.limit),
            weakest_slices=await _weakest(tx, pair_index, shown, FACETS, query.limit),
            history=[
                HistoryPoint.of(run, run_id=run.id, summary=summary, comparable=alike)
                for run, summary, alike in [*zip(newest, summaries, comparable, strict=True)][
                    -query.limit :
                ]
            ],
        )

    corrected = await corrections.count_made(tx, pair_index.version.project)
    states = tuple(column.shown_state for column in focus)
    key = ("dashboard", version_id, query.model_dump_json(), activity, states, corrected)
    return await cached_view(tx, key, load, lambda _: 20_000 * (query.limit + 1))


async def _against(tx: Tx, pair_index: PairIndex, leader: Column, column: Column) -> Finding:
    sides = [await with_corrections(tx, pair_index, each) for each in (leader, column)]
    paired = await pair_columns(tx, pair_index, *sides)
    everyone = one_row(np.ones(len(pair_index.case_index), np.bool_))
    return Rule().finding(
        await run_in_thread_if(
            paired.is_large, ChangeArrays.between, await paired.pairing(), everyone
        )
    )


async def _measurements(tx: Tx, column: Column) -> Measurements:
    if len(column.trials) == 1 and column.trials[0].measurements:
        return column.trials[0].measurements
    # Percentiles of several Trials cannot be had from each Trial's own.
    ids = [trial.id for trial in column.trials]
    key = ("measurements", column.state)
    return await cached_view(tx, key, lambda: results.measure(tx, ids), lambda _: 1500)


async def _weakest(
    tx: Tx, pair_index: PairIndex, column: Column | None, groupings: tuple[GroupBy, ...], limit: int
) -> list[WeakSpot]:
    if column is None:
        return []
    scope = Scope("policy" if "policy" in groupings else "case")
    units, scores = (
        await units_in(pair_index, scope),
        await scores_of(tx, pair_index, column, scope),
    )
    everyone = np.ones(len(pair_index.case_index), np.bool_)

    def find() -> list[WeakSpot]:
        return [
            spot
            for by in groupings
            for spot in weakest(
                pair_index, column, scores, by, rows_of(pair_index, units, by, everyone), limit
            )
        ]

    spots = await run_in_thread_if(is_large(pair_index), find)
    return sorted(spots, key=lambda spot: spot.summary.score or 0)[:limit]
