"""The distributions of a Run's graded Rubrics, and the results behind each bin."""

from functools import partial

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import RUBRICS
from app.domain.errors import Invalid
from app.domain.paging import Page
from app.domain.scores.columns import Column
from app.domain.scores.distributions import (
    Distribution,
    DistributionQuery,
    GradedResult,
    RubricValues,
    ValueQuery,
    keys_with_degrees,
)
from app.services.benchmarks.versions import pair_index_of
from app.services.runs.columns import cached_view, column_snapshots, columns_of, is_large
from app.services.runs.runs import get_run
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets


async def list_distributions(tx: Tx, run_id: str, query: DistributionQuery) -> Page[Distribution]:
    pair_index, column = await _column(tx, run_id, query.rubric)
    keys = Page.cut([query.rubric] if query.rubric else keys_with_degrees(pair_index), query)

    async def load(key: str) -> Distribution:
        values = await _values(tx, pair_index, column, key)
        return await run_in_thread_if(_is_large(pair_index, column), values.distribution)

    items = [
        await cached_view(tx, ("distribution", column.state, key), partial(load, key), _weight)
        for key in keys.items
    ]
    return Page(items=items, next_cursor=keys.next_cursor)


async def list_graded_results(
    tx: Tx, run_id: str, rubric: str, query: ValueQuery
) -> Page[GradedResult]:
    pair_index, column = await _column(tx, run_id, rubric)
    values, large = await _values(tx, pair_index, column, rubric), _is_large(pair_index, column)
    return await run_in_thread_if(large, values.page, pair_index, column, query)


async def _column(tx: Tx, run_id: str, rubric: str | None) -> tuple[PairIndex, Column]:
    run = await get_run(tx, run_id)
    pair_index = await pair_index_of(tx, run.version_id)
    if rubric and rubric not in keys_with_degrees(pair_index):
        message = (
            f"{pair_index.version.name} has no Rubric {rubric!r} that applies to a Case and has "
            "values between 0 and 1."
        )
        raise Invalid.at("rubric", "no_graded_rubric", message)
    return pair_index, (await columns_of(tx, [run]))[0]


async def _values(tx: Tx, pair_index: PairIndex, column: Column, key: str) -> RubricValues:
    table = pair_index.rubric_table
    (rubric,) = await assets.contents(tx, RUBRICS, [table.rubric_ids[table.rubric_by_key[key]]])
    trials = await column_snapshots(tx, pair_index, column)
    return await run_in_thread_if(
        _is_large(pair_index, column),
        *(RubricValues.of, pair_index, rubric, trials, column.planned_trials),
    )


def _is_large(pair_index: PairIndex, column: Column) -> bool:
    return is_large(pair_index) or column.planned_trials > 4


def _weight(distribution: Distribution) -> int:
    return sum(800 + 4 * len(each.level or "") for each in distribution.bins)
