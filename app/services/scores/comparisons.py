"""Setting Runs against each other: the comparison and the arena."""

from collections.abc import Sequence

import numpy as np

from app.domain.benchmarks.layout import Layout
from app.domain.groups import Flags
from app.domain.scores.arenas import Arena, ArenaQuery, build_arena
from app.domain.scores.comparisons import (
    Comparison,
    ComparisonQuery,
    Grouping,
    build_comparison,
    explained_by_corrections,
)
from app.domain.scores.matrix import ScoredColumn
from app.domain.scores.scoring import changes
from app.domain.scores.slices import FACETS, GroupBy, Slice, rows_of
from app.services.benchmarks.versions import open_layout
from app.services.cache import compute
from app.services.evaluation.outcomes import outcomes_of
from app.services.runtime import Tx
from app.services.scores.columns import derived, named_columns, scored_column, scores_of, units_in
from app.services.scores.matrix import chosen_columns
from app.storage import judgments, results

_GROUPINGS: tuple[GroupBy, ...] = ("rubric", "policy", *FACETS)


async def read_comparison(tx: Tx, version_id: str, query: ComparisonQuery) -> Comparison:
    layout = await open_layout(tx, version_id)
    columns = [
        *await named_columns(tx, layout, [query.baseline], "baseline"),
        *await named_columns(tx, layout, [query.candidate], "candidate"),
    ]

    async def load() -> Comparison:
        population = await _population(layout, query)
        sides = [await scored_column(tx, layout, c, query.scope(layout)) for c in columns]
        groupings = []
        for by in _GROUPINGS:
            scope = query.scope(layout, by)
            rows = rows_of(layout, await units_in(layout, scope), by, population)
            before, after = [await scores_of(tx, layout, column, scope) for column in columns]
            groupings.append(Grouping(by, rows, before, after))
        corrected = await _correction_only(tx, layout, sides, population)
        arguments = layout, query, population, sides, groupings, corrected
        return await compute(len(layout) > 200, build_comparison, *arguments)

    key = ("comparison", query.model_dump_json(), *(column.shown_state for column in columns))
    return await derived(tx, key, load, lambda _: 6000 * query.limit + 20_000)


async def read_arena(tx: Tx, version_id: str, query: ArenaQuery) -> Arena:
    layout = await open_layout(tx, version_id)
    columns, omitted = await chosen_columns(tx, layout, query.runs)

    async def load() -> Arena:
        population = await _population(layout, query)
        scored = [await scored_column(tx, layout, c, query.scope(layout)) for c in columns]
        return await compute(True, build_arena, layout, query, population, scored, omitted)

    states = tuple(column.shown_state for column in columns)
    key = ("arena", version_id, query.model_dump_json(), states, omitted)
    return await derived(tx, key, load, lambda _: 1500 * (len(columns) + 3) ** 2)


async def _population(layout: Layout, part: Slice) -> Flags:
    population = part.cases(layout)
    if part.policy or part.rubric:
        population &= (await units_in(layout, part.scope(layout))).reach(len(population))
    return population


async def _correction_only(
    tx: Tx, layout: Layout, sides: Sequence[ScoredColumn], population: Flags
) -> set[int]:
    """The Cases whose change is a manager's doing, and not the candidate's."""
    trial_ids = [[trial.id for trial in side.column.trials] for side in sides]
    corrected = await judgments.corrected_pairs(tx, [*trial_ids[0], *trial_ids[1]])
    if not len(corrected) or not all(trial_ids):
        return set()
    outcomes = [await outcomes_of(tx, layout, side.column.trials) for side in sides]
    change = np.where(population, changes(sides[0].cases, sides[1].cases), 0)
    suspects = explained_by_corrections(layout, change, outcomes, corrected)
    before, after = [await results.response_digests(tx, ids, suspects) for ids in trial_ids]
    return {position for position in suspects if before[position] == after[position]}
