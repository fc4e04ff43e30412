"""The Results matrix."""

from collections.abc import Sequence

from app.domain.benchmarks.layout import Layout
from app.domain.scores.columns import Column
from app.domain.scores.matrix import Matrix, MatrixQuery, build_matrix
from app.domain.scores.scoring import changes
from app.services.benchmarks.versions import open_layout
from app.services.cache import compute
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
    by_case, by_row = query.scope(layout), query.scope(layout, query.group_by)

    # Whether a Case gained or regressed is a verdict, so identical results share corrections.
    wanted = columns if query.gained or query.regressed else ()
    compared = [await with_corrections(tx, layout, column) for column in wanted]

    async def load() -> Matrix:
        scored = [await scored_column(tx, layout, c, by_case, by_row) for c in columns]
        units = await units_in(layout, by_row)
        sides = {c.id: await scores_of(tx, layout, c, by_case) for c in compared}
        moves = [changes(sides[columns[0].id], sides[i]) for i in sides if query.focus in (None, i)]
        large = is_large(layout) or query.limit * len(columns) > 1000
        return await compute(large, build_matrix, layout, query, units, scored, moves, omitted)

    states = tuple(column.shown_state for column in (*columns, *compared))
    key = ("matrix", version_id, query.model_dump_json(), states, omitted)
    cell_bytes = sum(3000 + 200 * column.planned_trials for column in columns) + 1000
    return await derived(tx, key, load, lambda matrix: (len(matrix.items) + 2) * cell_bytes)
