"""Comparing Runs: the comparison and the arena."""

import asyncio
from itertools import combinations

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.groups import Flags
from app.domain.scores.arenas import Arena, ArenaQuery, build_arena
from app.domain.scores.comparisons import (
    Comparison,
    ComparisonQuery,
    Grouping,
    build_comparison,
)
from app.domain.scores.differences import ChangeArrays
from app.domain.scores.scoring import changes
from app.domain.scores.slices import FACETS, GroupBy, Slice, one_row, rows_of
from app.services.benchmarks.versions import open_pair_index
from app.services.runs.columns import (
    cached_view,
    named_columns,
    scored_column,
    scores_of,
    units_in,
    with_corrections,
)
from app.services.runtime import Tx
from app.services.scores.matrix import chosen_columns
from app.services.scores.pairing import pair_columns
from app.services.threads import run_in_thread_if

_GROUPINGS: tuple[GroupBy, ...] = ("rubric", "policy", *FACETS)


async def read_comparison(tx: Tx, version_id: str, query: ComparisonQuery) -> Comparison:
    pair_index = await open_pair_index(tx, version_id)
    own = [
        *await named_columns(tx, pair_index, [query.baseline], "baseline"),
        *await named_columns(tx, pair_index, [query.candidate], "candidate"),
    ]
    columns = [await with_corrections(tx, pair_index, column) for column in own]

    async def load() -> Comparison:
        population = await _population(pair_index, query)
        sides = [await scored_column(tx, pair_index, c, query.scope(pair_index)) for c in columns]
        paired = await pair_columns(tx, pair_index, *columns)
        scopes = {by: query.scope(pair_index, by) for by in _GROUPINGS}
        pairings = {scope: await paired.pairing(scope) for scope in set(scopes.values())}
        groupings = [
            Grouping(
                by,
                rows_of(pair_index, await units_in(pair_index, scope), by, population),
                pairings[scope],
            )
            for by, scope in scopes.items()
        ]
        by_case = pairings[query.scope(pair_index)]
        before, after = [
            await scores_of(tx, pair_index, column, query.scope(pair_index)) for column in own
        ]
        arguments = pair_index, query, population, sides, by_case, groupings, changes(before, after)
        return await run_in_thread_if(
            paired.is_large or len(pair_index) > 200, build_comparison, *arguments
        )

    key = ("comparison", query.model_dump_json(), *(column.shown_state for column in columns))
    return await cached_view(tx, key, load, lambda _: 6000 * query.limit + 20_000)


async def read_arena(tx: Tx, version_id: str, query: ArenaQuery) -> Arena:
    pair_index = await open_pair_index(tx, version_id)
    own, omitted = await chosen_columns(tx, pair_index, query.runs)
    columns = [await with_corrections(tx, pair_index, column) for column in own]

    async def load() -> Arena:
        population = await _population(pair_index, query)
        scored = [await scored_column(tx, pair_index, c, query.scope(pair_index)) for c in columns]
        row, found = one_row(population), []
        for baseline, candidate in combinations(columns, 2):
            paired = await pair_columns(tx, pair_index, baseline, candidate)
            pairing = await paired.pairing(query.scope(pair_index))
            found.append(await asyncio.to_thread(ChangeArrays.between, pairing, row))
        return await asyncio.to_thread(
            build_arena, pair_index, query, population, scored, found, omitted
        )

    states = tuple(column.shown_state for column in columns)
    key = ("arena", version_id, query.model_dump_json(), states, omitted)
    return await cached_view(tx, key, load, lambda _: 1500 * (len(columns) + 3) ** 2)


async def _population(pair_index: PairIndex, part: Slice) -> Flags:
    population = part.cases(pair_index)
    if part.policy or part.rubric:
        population &= (await units_in(pair_index, part.scope(pair_index))).reach(len(population))
    return population
