"""Admission: finding that an evaluation can be done, and cutting it into jobs."""

import numpy as np

from app.domain.benchmarks.layout import Layout
from app.domain.evaluation.evaluations import Estimate, Obstacle
from app.domain.evaluation.judge_prompt import SYSTEM
from app.domain.evaluation.outcomes import JUDGE_ERROR, PENDING
from app.domain.evaluation.previews import EstimateQuery, Forecast
from app.domain.groups import Flags, Floats, split
from app.domain.jobs import AdmitEvaluation, RunChecks, RunJudge, Task
from app.domain.models.budgets import REPLY_TOKENS, estimate
from app.domain.models.providers import Blocked
from app.domain.runs.trials import Trial
from app.services.benchmarks.versions import layout_of, open_layout
from app.services.evaluation.evaluations import get_trial
from app.services.evaluation.outcomes import advance, outcomes_of
from app.services.evaluation.questions import questions_for
from app.services.evaluation.recording import batch_of, finish
from app.services.runtime import Tx
from app.services.work import Work
from app.storage import budgets, results, trials, verdicts

# A job takes this many pairs, or fewer when their Cases and results reach this many bytes.
_CHECK_PAIRS, _JUDGE_PAIRS, _JOB_BYTES = 5000, 1000, 8 * 2**20

_STANDARD_BYTES = 400


async def admit(work: Work, _task: AdmitEvaluation) -> None:
    async with work.writing() as tx:
        trial = await trials.lock(tx, work.job.subject)
        layout = await layout_of(tx, trial.version_id)
        (outcomes,) = await outcomes_of(tx, layout, [trial])
        pending, sizes = outcomes == PENDING, await _case_bytes(tx, trial, layout)
        to_check, to_judge = pending & ~layout.judged, pending & layout.judged
        tasks: list[Task] = [
            RunChecks(start=part.start, stop=part.stop)
            for part in _chunks(layout, to_check, sizes, _CHECK_PAIRS)
        ]
        forecast = await _forecast(tx, trial, layout, to_judge, sizes) if to_judge.any() else None
        # Checks go ahead even when the judge cannot.
        if forecast and forecast.admissible:
            parts = _chunks(layout, to_judge, sizes, _JUDGE_PAIRS)
            tasks += [RunJudge(start=part.start, stop=part.stop) for part in parts]
        await tx.enqueue(trial.project, trial.id, tasks)
        expected = forecast and forecast.estimate
        running = trial.require_evaluation().but(state="running", estimate=expected)
        trial = trial.but(evaluation=running, measurements=await results.measure(tx, [trial.id]))
        await finish(
            work, tx, await advance(tx, trial, outcomes), forecast.cause if forecast else None
        )


async def forecast_trial(tx: Tx, trial_id: str) -> Forecast:
    """What judging the pairs that lack a verdict would take, after reuse."""
    trial = await get_trial(tx, trial_id)
    layout = await layout_of(tx, trial.version_id)
    (outcomes,) = await outcomes_of(tx, layout, [trial])
    wanted = np.isin(outcomes, (PENDING, JUDGE_ERROR)) & layout.judged
    return await _exact_forecast(tx, trial, layout, wanted, await _case_bytes(tx, trial, layout))


async def forecast_version(tx: Tx, version_id: str, query: EstimateQuery) -> Forecast:
    """What judging a whole Run would take, if no verdict could be reused."""
    layout = await open_layout(tx, version_id)
    calls, size = _rough(
        layout, layout.judged, np.add(layout.roster.sizes, query.response_bytes, dtype=np.float64)
    )
    return await _price(tx, layout, calls * query.trials, size * query.trials)


async def _case_bytes(tx: Tx, trial: Trial, layout: Layout) -> Floats:
    answers, trajectories = await results.sizes(tx, trial.id, len(layout.roster))
    return (layout.roster.sizes + answers + trajectories).astype(np.float64)


def _chunks(layout: Layout, wanted: Flags, sizes: Floats, most: int) -> list[range]:
    cases = layout.pairs.cases
    shares = sizes / np.maximum(layout.by_case.sum(wanted), 1)
    return split(wanted * np.maximum(1, shares[cases] * most / _JOB_BYTES), most)


async def _forecast(tx: Tx, trial: Trial, layout: Layout, wanted: Flags, sizes: Floats) -> Forecast:
    rough = await _price(tx, layout, *_rough(layout, wanted, sizes))
    # Counting what can be reused means reading everything, so it is done only when it matters.
    return rough if rough.admissible else await _exact_forecast(tx, trial, layout, wanted, sizes)


def _rough(layout: Layout, wanted: Flags, sizes: Floats) -> tuple[int, float]:
    calls = int(wanted.sum())
    return calls, float(sizes[layout.pairs.cases[wanted]].sum()) + calls * _STANDARD_BYTES


async def _exact_forecast(
    tx: Tx, trial: Trial, layout: Layout, wanted: Flags, sizes: Floats
) -> Forecast:
    calls = size = 0
    for part in _chunks(layout, wanted, sizes, _JUDGE_PAIRS):
        pairs = part.start + np.flatnonzero(wanted[part.start : part.stop])
        asked, _ = await questions_for(tx, await batch_of(tx, trial, layout, pairs))
        for fingerprint in asked.keys() - await verdicts.find(tx, trial.project, asked):
            question = asked[fingerprint].question
            calls, size = calls + 1, size + len(question.result) + len(question.standard)
    return await _price(tx, layout, calls, size)


async def _price(tx: Tx, layout: Layout, calls: int, size: float) -> Forecast:
    needs = estimate(calls, size + calls * len(SYSTEM), REPLY_TOKENS)
    cause: Obstacle | None = None
    if calls and (judge := layout.version.judge):
        try:
            if prices := tx.runtime.gateway.settings_of(judge.provider).prices.get(judge.model):
                needs.cost = prices.cost(needs.input_tokens, needs.output_tokens)
            (await budgets.report(tx, layout.version.project)).require_room(needs)
        except Blocked as blocked:
            cause = blocked.obstacle
    return Forecast(estimate=Estimate.of(vars(needs)), admissible=cause is None, cause=cause)
