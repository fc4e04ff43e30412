"""Setting Runs against each other: the comparison and the arena."""

from itertools import combinations

from app.domain.benchmarks.layout import Layout
from app.domain.groups import Flags
from app.domain.scores.arenas import Arena, ArenaQuery, build_arena
from app.domain.scores.comparisons import (
    Comparison,
    ComparisonQuery,
    Grouping,
    build_comparison,
)
from app.domain.scores.differences import Changes
from app.domain.scores.scoring import changes
from app.domain.scores.slices import FACETS, GroupBy, Slice, one_row, rows_of
from app.services.benchmarks.versions import open_layout
from app.services.cache import compute
from app.services.runtime import Tx
from app.services.scores.columns import (
    derived,
    named_columns,
    scored_column,
    scores_of,
    units_in,
    with_corrections,
)
from app.services.scores.matrix import chosen_columns
from app.services.scores.pairing import pair_columns

_GROUPINGS: tuple[GroupBy, ...] = ("rubric", "policy", *FACETS)


async def read_comparison(tx: Tx, version_id: str, query: ComparisonQuery) -> Comparison:
    layout = await open_layout(tx, version_id)
    own = [
        *await named_columns(tx, layout, [query.baseline], "baseline"),
        *await named_columns(tx, layout, [query.candidate], "candidate"),
    ]
    columns = [await with_corrections(tx, layout, column) for column in own]

    async def load() -> Comparison:
        population = await _population(layout, query)
        sides = [await scored_column(tx, layout, c, query.scope(layout)) for c in columns]
        paired = await pair_columns(tx, layout, *columns)
        scopes = {by: query.scope(layout, by) for by in _GROUPINGS}
        pairings = {scope: await paired.pairing(scope) for scope in set(scopes.values())}
        groupings = [
            Grouping(
                by, rows_of(layout, await units_in(layout, scope), by, population), pairings[scope]
            )
            for by, scope in scopes.items()
        ]
        by_case = pairings[query.scope(layout)]
        before, after = [await scores_of(tx, layout, column, query.scope(layout)) for column in own]
        arguments = layout, query, population, sides, by_case, groupings, changes(before, after)
        return await compute(paired.is_large or len(layout) > 200, build_comparison, *arguments)

    key = ("comparison", query.model_dump_json(), *(column.shown_state for column in columns))
    return await derived(tx, key, load, lambda _: 6000 * query.limit + 20_000)


async def read_arena(tx: Tx, version_id: str, query: ArenaQuery) -> Arena:
    layout = await open_layout(tx, version_id)
    own, omitted = await chosen_columns(tx, layout, query.runs)
    columns = [await with_corrections(tx, layout, column) for column in own]

    async def load() -> Arena:
        population = await _population(layout, query)
        scored = [await scored_column(tx, layout, c, query.scope(layout)) for c in columns]
        row, found = one_row(population), []
        for baseline, candidate in combinations(columns, 2):
            paired = await pair_columns(tx, layout, baseline, candidate)
            pairing = await paired.pairing(query.scope(layout))
            found.append(await compute(True, Changes.between, pairing, row))
        return await compute(True, build_arena, layout, query, population, scored, found, omitted)

    states = tuple(column.shown_state for column in columns)
    key = ("arena", version_id, query.model_dump_json(), states, omitted)
    return await derived(tx, key, load, lambda _: 1500 * (len(columns) + 3) ** 2)


async def _population(layout: Layout, part: Slice) -> Flags:
    population = part.cases(layout)
    if part.policy or part.rubric:
        population &= (await units_in(layout, part.scope(layout))).reach(len(population))
    return population
