"""The CI gate."""

from app.domain.scores.gates import Gate, GateRequest, Part, decide
from app.services.benchmarks.versions import layout_of
from app.services.cache import compute
from app.services.runs.runs import get_run
from app.services.runtime import Tx
from app.services.scores.columns import (
    columns_of,
    is_large,
    named_columns,
    scored_column,
    scores_of,
)


async def check_gate(tx: Tx, run_id: str, request: GateRequest) -> Gate:
    run = await get_run(tx, run_id)
    layout = await layout_of(tx, run.version_id)
    (column,) = await columns_of(tx, [run])
    candidate, baseline = await scored_column(tx, layout, column), None
    if request.baseline:
        (other,) = await named_columns(tx, layout, [request.baseline], "baseline")
        baseline = await scored_column(tx, layout, other)
    parts = []
    for threshold in request.thresholds:
        scope, before = threshold.scope(layout), None
        if baseline and threshold.tolerance is not None:
            before = await scores_of(tx, layout, baseline.column, scope)
        after = await scores_of(tx, layout, column, scope)
        bars = threshold.slice_filter, threshold.min_score, threshold.tolerance
        parts.append(Part(*bars, threshold.cases(layout), after, before))
    large = is_large(layout) or baseline is not None
    return await compute(large, decide, layout, request, candidate, baseline, parts)
