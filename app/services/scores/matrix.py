"""The Results matrix."""

from collections.abc import Sequence

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.scores.columns import Column
from app.domain.scores.matrix import (
    Matrix,
    MatrixQuery,
    Neighbours,
    Scored,
    build_matrix,
    find_neighbours,
)
from app.domain.scores.scoring import changes
from app.services.benchmarks.versions import open_pair_index
from app.services.runs.columns import (
    cached_view,
    columns_of,
    is_large,
    named_columns,
    scored_column,
    scores_of,
    units_in,
    with_corrections,
)
from app.services.runs.results import position_of
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage.runs import runs


async def chosen_columns(
    tx: Tx, pair_index: PairIndex, ids: Sequence[str]
) -> tuple[list[Column], int]:
    """The named columns or else the newest representative Runs, and how many were left out."""
    if ids:
        tx.limits.enforce("matrix_columns", len(ids), "matrix columns", "runs")
        return await named_columns(tx, pair_index, ids, "runs"), 0
    newest, total = await runs.representatives(tx, pair_index.version.id, tx.limits.matrix_columns)
    return await columns_of(tx, newest), total - len(newest)


async def read_matrix(tx: Tx, version_id: str, query: MatrixQuery) -> Matrix:
    pair_index = await open_pair_index(tx, version_id)
    columns, omitted = await chosen_columns(tx, pair_index, query.runs)
    compared = await _compared(tx, pair_index, query, columns)

    async def load() -> Matrix:
        scored = await _scored(tx, pair_index, query, columns, compared)
        large = is_large(pair_index) or query.limit * len(columns) > 1000
        return await run_in_thread_if(large, build_matrix, pair_index, query, scored, omitted)

    states = tuple(column.shown_state for column in (*columns, *compared))
    key = ("matrix", version_id, query.model_dump_json(), states, omitted)
    cell_bytes = sum(3000 + 200 * column.planned_trials for column in columns) + 1000
    return await cached_view(tx, key, load, lambda matrix: (len(matrix.items) + 2) * cell_bytes)


async def neighbours_of(
    tx: Tx, version_id: str, case: str, query: MatrixQuery, place: int | None = None
) -> Neighbours:
    """The Cases before and after this one, under the matrix's filter and sort."""
    pair_index, query = await open_pair_index(tx, version_id), query.but(group_by="case")
    columns, _ = await chosen_columns(tx, pair_index, query.runs)
    scored = await _scored(
        tx, pair_index, query, columns, await _compared(tx, pair_index, query, columns)
    )
    position = position_of(pair_index, case)
    return await run_in_thread_if(
        is_large(pair_index), find_neighbours, pair_index, query, scored, position, place
    )


async def _compared(
    tx: Tx, pair_index: PairIndex, query: MatrixQuery, columns: Sequence[Column]
) -> list[Column]:
    """Load the columns for `gained` and `regressed`, where identical results share corrections."""
    wanted = columns if query.gained or query.regressed else ()
    return [await with_corrections(tx, pair_index, column) for column in wanted]


async def _scored(
    tx: Tx,
    pair_index: PairIndex,
    query: MatrixQuery,
    columns: Sequence[Column],
    compared: Sequence[Column],
) -> Scored:
    by_case, by_row = query.scope(pair_index), query.scope(pair_index, query.group_by)
    scored = [await scored_column(tx, pair_index, c, by_case, by_row) for c in columns]
    sides = {c.id: await scores_of(tx, pair_index, c, by_case) for c in compared}
    moves = [changes(sides[columns[0].id], sides[i]) for i in sides if query.focus in (None, i)]
    return Scored(await units_in(pair_index, by_row), scored, moves)
