"""Admission: checking that an evaluation can be done, and splitting it into jobs."""

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.evaluation.deciders import decided_by
from app.domain.evaluation.evaluations import Estimate, StopReason
from app.domain.evaluation.judge_prompt import SYSTEM
from app.domain.evaluation.outcomes import JUDGE_ERROR, PENDING
from app.domain.evaluation.previews import EstimateQuery, Forecast
from app.domain.groups import Flags, Floats, split
from app.domain.jobs import AdmitEvaluation, Chunk, RunChecks, RunJudge, RunScorers, RunSimilarity
from app.domain.models.budgets import REPLY_TOKENS, estimate
from app.domain.models.providers import Blocked
from app.domain.runs.trials import Trial
from app.services.benchmarks.versions import open_pair_index, pair_index_of
from app.services.evaluation import similarity_forecasts
from app.services.evaluation.evaluations import get_trial
from app.services.evaluation.image_sizes import case_sizes, provider_kind
from app.services.evaluation.outcomes import advance, snapshots_of
from app.services.evaluation.questions import questions_for
from app.services.evaluation.recording import batch_of, finish
from app.services.runtime import Tx
from app.services.work import JobContext
from app.storage import images
from app.storage.evaluation import verdicts
from app.storage.models import budgets
from app.storage.runs import results, trials

# A job takes this many pairs, or fewer when their Cases and results reach this many bytes.
_JOB_PAIRS: dict[type[Chunk], int] = {
    RunChecks: 5000,
    RunJudge: 1000,
    RunScorers: 500,
    RunSimilarity: 1000,
}
_JOB_BYTES = 8 * 2**20

_STANDARD_BYTES = 400


async def admit(context: JobContext, _: AdmitEvaluation) -> None:
    async with context.writing() as tx:
        trial = await trials.get(tx, context.job.subject, lock=True)
        pair_index = await pair_index_of(tx, trial.version_id)
        (snapshot,) = await snapshots_of(tx, pair_index, [trial])
        pending, sizes = snapshot.outcomes == PENDING, await case_bytes(tx, trial, pair_index)
        to_judge = pending & pair_index.judged
        payloads = [
            payload
            for job in (RunChecks, RunScorers)
            for payload in _jobs(job, pair_index, pending, sizes)
        ]
        forecast = (
            await _forecast(tx, trial, pair_index, to_judge, sizes) if to_judge.any() else None
        )
        # Each kind of work goes ahead even when another cannot.
        if forecast and forecast.admissible:
            payloads += _jobs(RunJudge, pair_index, pending, sizes)
        if (to_embed := _among(RunSimilarity, pair_index, pending)).any():
            embedding = await similarity_forecasts.rough_forecast(tx, pair_index, to_embed, sizes)
            if not embedding.admissible:
                embedding = await _exact_embedding(tx, trial, pair_index, to_embed, sizes)
            if embedding.admissible:
                payloads += _jobs(RunSimilarity, pair_index, pending, sizes)
            forecast = forecast.plus(embedding) if forecast else embedding
        await tx.enqueue(trial.project, trial.id, payloads)
        expected = forecast.estimate if forecast else None
        running = trial.require_evaluation().but(state="running", estimate=expected)
        trial = trial.but(evaluation=running, measurements=await results.measure(tx, [trial.id]))
        await finish(
            context, tx, await advance(tx, trial, snapshot), forecast.cause if forecast else None
        )


async def forecast_trial(tx: Tx, trial_id: str) -> Forecast:
    """What judging the pairs that lack a verdict would take, after reuse."""
    trial = await get_trial(tx, trial_id)
    pair_index = await pair_index_of(tx, trial.version_id)
    (snapshot,) = await snapshots_of(tx, pair_index, [trial])
    wanted = np.isin(snapshot.outcomes, (PENDING, JUDGE_ERROR))
    sizes = await case_bytes(tx, trial, pair_index)
    forecast = await _exact_forecast(tx, trial, pair_index, wanted & pair_index.judged, sizes)
    if (to_embed := _among(RunSimilarity, pair_index, wanted)).any():
        return forecast.plus(await _exact_embedding(tx, trial, pair_index, to_embed, sizes))
    return forecast


async def forecast_version(tx: Tx, version_id: str, query: EstimateQuery) -> Forecast:
    """What judging a whole Run would take, if no verdict could be reused."""
    pair_index = await open_pair_index(tx, version_id)
    sizes = await case_sizes(tx, pair_index) + query.response_bytes
    everything = np.ones(len(pair_index), np.bool_)
    return await forecast_pairs(tx, pair_index, everything, sizes, query.trials)


def calling_models(pair_index: PairIndex) -> Flags:
    """Mark the pairs that the judge or an embedding model decides."""
    return pair_index.judged | _among(RunSimilarity, pair_index, ~pair_index.judged)


async def forecast_pairs(
    tx: Tx, pair_index: PairIndex, wanted: Flags, sizes: Floats, times: int
) -> Forecast:
    """What deciding these pairs in `times` Trials would take. `sizes` has each Case's bytes."""
    calls, size = _rough(pair_index, wanted & pair_index.judged, sizes)
    forecast = await _price(tx, pair_index, calls * times, size * times)
    if (to_embed := _among(RunSimilarity, pair_index, wanted)).any():
        return forecast.plus(
            await similarity_forecasts.rough_forecast(tx, pair_index, to_embed, sizes, times)
        )
    return forecast


async def case_bytes(tx: Tx, trial: Trial, pair_index: PairIndex) -> Floats:
    answers, trajectories = await results.sizes(tx, trial.id, len(pair_index.case_index))
    return (pair_index.case_index.sizes + answers + trajectories).astype(np.float64)


def _among(job: type[Chunk], pair_index: PairIndex, wanted: Flags) -> Flags:
    return wanted & decided_by(job, pair_index.rubric_table)[pair_index.pairs.rubrics]


def _jobs(job: type[Chunk], pair_index: PairIndex, pending: Flags, sizes: Floats) -> list[Chunk]:
    if not (wanted := _among(job, pair_index, pending)).any():
        return []
    parts = chunks_of(pair_index, wanted, sizes, _JOB_PAIRS[job])
    return [job(start=part.start, stop=part.stop) for part in parts]


def chunks_of(pair_index: PairIndex, wanted: Flags, sizes: Floats, most: int) -> list[range]:
    cases = pair_index.pairs.cases
    shares = sizes / np.maximum(pair_index.by_case.sum(wanted), 1)
    return split(wanted * np.maximum(1, shares[cases] * most / _JOB_BYTES), most)


async def _forecast(
    tx: Tx, trial: Trial, pair_index: PairIndex, wanted: Flags, sizes: Floats
) -> Forecast:
    rough = await _price(tx, pair_index, *_rough(pair_index, wanted, sizes))
    # Counting what can be reused means reading everything, so it is done only when it matters.
    # An image's bytes say nothing of its tokens.
    if rough.admissible and not await images.any_in(tx, trial.project):
        return rough
    return await _exact_forecast(tx, trial, pair_index, wanted, sizes)


async def _exact_embedding(
    tx: Tx, trial: Trial, pair_index: PairIndex, wanted: Flags, sizes: Floats
) -> Forecast:
    parts = chunks_of(pair_index, wanted, sizes, _JOB_PAIRS[RunSimilarity])
    return await similarity_forecasts.exact_forecast(tx, trial, pair_index, wanted, parts)


def _rough(pair_index: PairIndex, wanted: Flags, sizes: Floats) -> tuple[int, float]:
    calls = int(wanted.sum())
    return calls, float(sizes[pair_index.pairs.cases[wanted]].sum()) + calls * _STANDARD_BYTES


async def _exact_forecast(
    tx: Tx, trial: Trial, pair_index: PairIndex, wanted: Flags, sizes: Floats
) -> Forecast:
    calls, size, kind = 0, 0.0, provider_kind(tx, pair_index)
    for part in chunks_of(pair_index, wanted, sizes, _JOB_PAIRS[RunJudge]):
        pairs = part.start + np.flatnonzero(wanted[part.start : part.stop])
        asked, _ = await questions_for(tx, await batch_of(tx, trial, pair_index, pairs))
        for fingerprint in asked.keys() - await verdicts.find(tx, trial.project, asked):
            calls, size = calls + 1, size + asked[fingerprint].question.size(kind)
    return await _price(tx, pair_index, calls, size)


async def _price(tx: Tx, pair_index: PairIndex, calls: int, size: float) -> Forecast:
    needs = estimate(calls, size + calls * len(SYSTEM), REPLY_TOKENS)
    cause: StopReason | None = None
    if calls and (judge := pair_index.version.judge):
        try:
            if prices := tx.runtime.gateway.settings_of(judge.provider).prices.get(judge.model):
                needs.cost = prices.cost(needs.input_tokens, needs.output_tokens)
            (await budgets.report(tx, pair_index.version.project)).require_room(needs)
        except Blocked as blocked:
            cause = blocked.stop_reason
    return Forecast(estimate=Estimate.of(vars(needs)), admissible=cause is None, cause=cause)
