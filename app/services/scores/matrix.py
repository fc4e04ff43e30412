"""The Results matrix."""

from collections.abc import Sequence

from app.domain.benchmarks.layout import Layout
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
from app.services.benchmarks.versions import open_layout
from app.services.cache import compute
from app.services.runs.results import position_of
from app.services.runtime import Tx
from app.services.scores.columns import (
    columns_of,
    derived,
    is_large,
    named_columns,
    scored_column,
    scores_of,
    units_in,
    with_corrections,
)
from app.storage import runs


async def chosen_columns(tx: Tx, layout: Layout, ids: Sequence[str]) -> tuple[list[Column], int]:
    """The named columns or else the newest representative Runs, and how many were left out."""
    if ids:
        tx.limits.enforce("matrix_columns", len(ids), "matrix columns", "runs")
        return await named_columns(tx, layout, ids, "runs"), 0
    newest, total = await runs.representatives(tx, layout.version.id, tx.limits.matrix_columns)
    return await columns_of(tx, newest), total - len(newest)


async def read_matrix(tx: Tx, version_id: str, query: MatrixQuery) -> Matrix:
    layout = await open_layout(tx, version_id)
    columns, omitted = await chosen_columns(tx, layout, query.runs)
    compared = await _compared(tx, layout, query, columns)

    async def load() -> Matrix:
        scored = await _scored(tx, layout, query, columns, compared)
        large = is_large(layout) or query.limit * len(columns) > 1000
        return await compute(large, build_matrix, layout, query, scored, omitted)

    states = tuple(column.shown_state for column in (*columns, *compared))
    key = ("matrix", version_id, query.model_dump_json(), states, omitted)
    cell_bytes = sum(3000 + 200 * column.planned_trials for column in columns) + 1000
    return await derived(tx, key, load, lambda matrix: (len(matrix.items) + 2) * cell_bytes)


async def neighbours_of(
    tx: Tx, version_id: str, case: str, query: MatrixQuery, place: int | None = None
) -> Neighbours:
    """The Cases before and after this one, under the matrix's filter and sort."""
    layout, query = await open_layout(tx, version_id), query.but(group_by="case")
    columns, _ = await chosen_columns(tx, layout, query.runs)
    scored = await _scored(tx, layout, query, columns, await _compared(tx, layout, query, columns))
    position = position_of(layout, case)
    return await compute(is_large(layout), find_neighbours, layout, query, scored, position, place)


async def _compared(
    tx: Tx, layout: Layout, query: MatrixQuery, columns: Sequence[Column]
) -> list[Column]:
    """Whether a Case gained or regressed is a verdict, so identical results share corrections."""
    wanted = columns if query.gained or query.regressed else ()
    return [await with_corrections(tx, layout, column) for column in wanted]


async def _scored(
    tx: Tx,
    layout: Layout,
    query: MatrixQuery,
    columns: Sequence[Column],
    compared: Sequence[Column],
) -> Scored:
    by_case, by_row = query.scope(layout), query.scope(layout, query.group_by)
    scored = [await scored_column(tx, layout, c, by_case, by_row) for c in columns]
    sides = {c.id: await scores_of(tx, layout, c, by_case) for c in compared}
    moves = [changes(sides[columns[0].id], sides[i]) for i in sides if query.focus in (None, i)]
    return Scored(await units_in(layout, by_row), scored, moves)
