"""The CI gate."""

import numpy as np

from app.domain.benchmarks.layout import Layout
from app.domain.runs.names import ISSUED_ID
from app.domain.scores.columns import Column
from app.domain.scores.comparisons import Grouping
from app.domain.scores.gates import Gate, GateRequest
from app.domain.scores.gating import Against, Part, decide
from app.domain.scores.slices import Scope, rows_of
from app.services.benchmarks.versions import layout_of
from app.services.cache import compute
from app.services.runs.names import find_baseline
from app.services.runs.runs import get_run
from app.services.runtime import Tx
from app.services.scores.columns import (
    WHOLE,
    columns_of,
    is_large,
    named_columns,
    scored_column,
    scores_of,
    units_in,
    with_corrections,
)
from app.services.scores.pairing import PairedColumns, pair_columns


async def check_gate(tx: Tx, run_id: str, request: GateRequest) -> Gate:
    run = await get_run(tx, run_id)
    layout = await layout_of(tx, run.version_id)
    column = await with_corrections(tx, layout, *await columns_of(tx, [run]))
    source = paired = against = None
    if request.baseline:
        source = await find_baseline(tx, layout, request.baseline, column, "baseline")
        named = request.baseline if ISSUED_ID.fullmatch(request.baseline) else None
        if compared := source.compared_id or named:
            (baseline,) = await named_columns(tx, layout, [compared], "baseline")
            baseline = await with_corrections(tx, layout, baseline)
            paired = await pair_columns(tx, layout, baseline, column)
            against = await _against(tx, layout, baseline, paired)
    parts, pairings = [], {WHOLE: against.by_case} if against else {}
    for threshold in request.thresholds:
        scope = threshold.scope(layout)
        if paired and threshold.tolerance is not None and scope not in pairings:
            pairings[scope] = await paired.pairing(scope)
        scores = await scores_of(tx, layout, column, scope)
        parts.append(Part(threshold, threshold.cases(layout), scores, pairings.get(scope)))
    arguments = layout, request, await scored_column(tx, layout, column), source, against, parts
    return await compute(is_large(layout) or against is not None, decide, *arguments)


async def _against(tx: Tx, layout: Layout, baseline: Column, paired: PairedColumns) -> Against:
    everyone = np.ones(len(layout.roster), np.bool_)
    by_policy, by_rubric = Scope("policy"), Scope("rubric")
    units = await units_in(layout, by_policy)
    policies = rows_of(layout, units, "policy", everyone)
    return Against(
        baseline=await scored_column(tx, layout, baseline),
        by_case=await paired.pairing(),
        policies=Grouping("policy", policies, await paired.pairing(by_policy)),
        policy_cases=units.cases,
        rubrics=rows_of(layout, await units_in(layout, by_rubric), "rubric", everyone),
        by_rubric=await paired.scores(by_rubric),
    )
