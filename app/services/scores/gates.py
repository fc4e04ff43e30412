"""The CI gate."""

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.errors import Invalid
from app.domain.runs.names import ISSUED_ID
from app.domain.scores.columns import Column
from app.domain.scores.comparisons import Grouping
from app.domain.scores.gates import Gate, GateRequest
from app.domain.scores.gating import BaselinePairing, Part, decide
from app.domain.scores.slices import Scope, rows_of
from app.services.audits.gating import check_audits
from app.services.benchmarks.versions import pair_index_of
from app.services.runs.columns import (
    WHOLE,
    columns_of,
    is_large,
    named_columns,
    scored_column,
    scores_of,
    units_in,
    with_corrections,
)
from app.services.runs.names import find_baseline
from app.services.runs.runs import get_run
from app.services.runtime import Tx
from app.services.scores.pairing import PairedColumns, pair_columns
from app.services.threads import run_in_thread_if
from app.storage.runs import runs


async def check_gate(tx: Tx, run_id: str, request: GateRequest) -> Gate:
    run = await get_run(tx, run_id)
    pair_index = await pair_index_of(tx, run.version_id)
    column = await with_corrections(tx, pair_index, *await columns_of(tx, [run]))
    source = paired = against = None
    if request.baseline:
        source = await find_baseline(tx, pair_index, request.baseline, column, "baseline")
        named = request.baseline if ISSUED_ID.fullmatch(request.baseline) else None
        if named and (await runs.get(tx, source.run_id)).submission_id == run.submission_id:
            message = (
                f"The baseline {named} holds this Run's own responses, so any Run would pass. "
                "Name another, or leave out `baseline`."
            )
            raise Invalid.at("baseline", "same_run", message)
        if compared := source.compared_id or named:
            (baseline,) = await named_columns(tx, pair_index, [compared], "baseline")
            baseline = await with_corrections(tx, pair_index, baseline)
            paired = await pair_columns(tx, pair_index, baseline, column)
            against = await _against(tx, pair_index, baseline, paired)
    parts, pairings = [], {WHOLE: against.by_case} if against else {}
    for threshold in request.thresholds:
        scope = threshold.scope(pair_index)
        if paired and threshold.tolerance is not None and scope not in pairings:
            pairings[scope] = await paired.pairing(scope)
        scores = await scores_of(tx, pair_index, column, scope)
        parts.append(Part(threshold, threshold.cases(pair_index), scores, pairings.get(scope)))
    minimum = request.min_audited_score
    arguments = (
        pair_index,
        request,
        await scored_column(tx, pair_index, column),
        source,
        against,
        parts,
        [] if minimum is None else await check_audits(tx, column, minimum),
    )
    return await run_in_thread_if(is_large(pair_index) or against is not None, decide, *arguments)


async def _against(
    tx: Tx, pair_index: PairIndex, baseline: Column, paired: PairedColumns
) -> BaselinePairing:
    everyone = np.ones(len(pair_index.case_index), np.bool_)
    by_policy, by_rubric = Scope("policy"), Scope("rubric")
    units = await units_in(pair_index, by_policy)
    policies = rows_of(pair_index, units, "policy", everyone)
    return BaselinePairing(
        baseline=await scored_column(tx, pair_index, baseline),
        by_case=await paired.pairing(),
        policies=Grouping("policy", policies, await paired.pairing(by_policy)),
        policy_cases=units.cases,
        rubrics=rows_of(pair_index, await units_in(pair_index, by_rubric), "rubric", everyone),
        by_rubric=await paired.scores(by_rubric),
    )
