"""One result with its judgments, and correcting one of them."""

from collections.abc import Sequence

import numpy as np
from pydantic_core import from_json

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import RUBRICS
from app.domain.errors import Conflict, NotFound
from app.domain.evaluation.corrections import NewCorrection
from app.domain.evaluation.judgments import ExplainedJudgment, ResultDetail, judgments_of
from app.domain.evaluation.outcomes import FAIL, JUDGE_ERROR, OUTCOMES, PASS, Verdicts
from app.domain.runs.trials import Trial
from app.domain.scores.scoring import score
from app.services.benchmarks.versions import pair_index_of
from app.services.evaluation.evaluations import get_trial
from app.services.evaluation.outcomes import advance, snapshot_around, snapshots_of
from app.services.runtime import Tx
from app.storage import assets
from app.storage.evaluation import corrections, judgments
from app.storage.runs import results, trials


def position_of(pair_index: PairIndex, case: str) -> int:
    """Find the position of a Case that is named by its id or by its key."""
    position = pair_index.case_index.by_id.get(case, pair_index.case_index.by_key.get(case))
    if position is None:
        raise NotFound(f"Case in {pair_index.version.name} called", case)
    return position


async def get_result(tx: Tx, trial_id: str, case: str) -> ResultDetail:
    trial = await get_trial(tx, trial_id)
    pair_index = await pair_index_of(tx, trial.version_id)
    return (await result_details(tx, pair_index, [trial], position_of(pair_index, case)))[0]


async def result_details(
    tx: Tx, pair_index: PairIndex, found: Sequence[Trial], position: int
) -> list[ResultDetail]:
    """One Case's result in each of these Trials."""
    pairs = pair_index.pairs_of(range(position, position + 1))
    unit = pair_index.by_case.take(np.array([position]))
    ids = [pair_index.rubric_table.rubric_ids[index] for index in pair_index.pairs.rubrics[pairs]]
    rubrics = await assets.revisions(tx, RUBRICS, ids)
    trial_ids, details = [trial.id for trial in found], []
    stored = await results.of_case(tx, trial_ids, position)
    for trial, snapshot, rulings, corrected in zip(
        found,
        await snapshots_of(tx, pair_index, found),
        await judgments.rulings(tx, trial_ids, pairs),
        await corrections.within(tx, found, pairs),
        strict=True,
    ):
        judged = judgments_of(pair_index, snapshot, pairs, rulings, corrected, dict)
        explained = [
            ExplainedJudgment.of(
                judgment,
                rubric_id=r.id,
                policy=r.policy,
                criterion=r.wording,
                points=r.points,
                gate=r.gate,
                pass_at=r.grading.pass_at,
                scale=r.scale,
                provenance=r.provenance,
            )
            for judgment, r in zip(judged, rubrics, strict=True)
        ]
        scores = score(pair_index, unit, [snapshot])
        detail = ResultDetail.of(
            from_json(stored[trial.id].as_json()) if trial.id in stored else {},
            case_id=pair_index.case_index.ids[position],
            key=pair_index.case_index.keys[position],
            trial_id=trial.id,
            version_id=trial.version_id,
            revision=trial.revision,
            outcome=OUTCOMES[scores.outcome[0]],
            score=float(scores.low[0]) if scores.scored[0] else None,
            judgments=explained,
        )
        details.append(detail)
    return details


async def correct_judgment(
    tx: Tx, trial_id: str, case: str, rubric: str, correction: NewCorrection
) -> ExplainedJudgment:
    """Overrule a judgment, or supply one that ended in error. The original stays."""
    trial = await get_trial(tx, trial_id, lock=True)
    pair_index = await pair_index_of(tx, trial.version_id)
    position = position_of(pair_index, case)
    if (pair := pair_index.find_pair(position, rubric)) is None:
        raise NotFound("Rubric that applies to this Case called", rubric)
    before = await snapshot_around(tx, pair_index, trial, pair, pair)
    if (outcome := before.at([pair])[0]) not in (PASS, FAIL, JUDGE_ERROR):
        state = OUTCOMES[outcome]
        detail = f"Only a judgment or a judge error can be corrected, and this is {state}."
        raise Conflict("nothing_to_correct", detail)
    rubric_id = pair_index.rubric_table.rubric_ids[pair_index.pairs.rubrics[pair]]
    correction = correction.resolved((await assets.contents(tx, RUBRICS, [rubric_id]))[0].grading)
    verdict = Verdicts.of([pair], [correction.outcome == "pass"], [correction.value])
    trial = await advance(tx, trial, before.changed(verdict), before)
    if (evaluation := trial.require_evaluation()).state == "completed_with_errors":
        trial = trial.but(evaluation=evaluation.end())
    await corrections.add(tx, pair_index, trial, pair, correction, tx.actor.name)
    await trials.save(tx, trial)
    where = {"case_id": pair_index.case_index.ids[position], "rubric": rubric}
    await tx.audit(
        trial.project, "judgment.corrected", trial.id, outcome=correction.outcome, **where
    )
    (detail_after,) = await result_details(tx, pair_index, [trial], position)
    return next(judgment for judgment in detail_after.judgments if judgment.rubric == rubric)
