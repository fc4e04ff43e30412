"""Estimating, starting, cancelling and retrying a judge comparison."""

import asyncio
from collections.abc import Sequence
from functools import reduce
from itertools import zip_longest
from typing import NamedTuple

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.errors import Conflict, Invalid
from app.domain.evaluation.evaluations import Estimate
from app.domain.evaluation.judge_prompt import SYSTEM
from app.domain.evaluation.outcomes import EXECUTION_FAILED, PENDING
from app.domain.evaluation.previews import Forecast
from app.domain.experts.agreement import MAKERS, Votes
from app.domain.experts.held_out import case_hashes
from app.domain.experts.judge_comparisons import (
    MAX_TRIALS,
    AskContender,
    Contender,
    JudgeComparisonForecast,
    LabelledPairs,
    NewJudgeComparison,
    PinnedLabels,
    resolve_contenders,
)
from app.domain.experts.judge_rankings import JudgeComparisonReport
from app.domain.groups import Flags
from app.domain.models.budgets import REPLY_TOKENS, estimate
from app.domain.models.providers import Blocked, Spending
from app.domain.runs.trials import Trial
from app.services.access.projects import require_open_benchmark
from app.services.benchmarks.versions import open_pair_index, rubrics_named
from app.services.evaluation.admission import case_bytes, chunks_of
from app.services.evaluation.outcomes import snapshots_of
from app.services.experts.contenders import labelled_pairs_of, questions_of
from app.services.experts.judge_rankings import report_comparison
from app.services.models.budgets import require_provider
from app.services.runtime import Tx
from app.storage import jobs
from app.storage.experts import judge_comparisons, labels
from app.storage.models import budgets
from app.storage.runs import trials

# Jobs are small, so that the contenders advance together.
_JOB_PAIRS = 250


class _Plan(NamedTuple):
    trial_ids: list[str]
    labelled: LabelledPairs
    contenders: list[Contender]
    chunks: list[AskContender]
    forecast: JudgeComparisonForecast


async def forecast_comparison(
    tx: Tx, version_id: str, new: NewJudgeComparison
) -> JudgeComparisonForecast:
    return (await _plan(tx, await open_pair_index(tx, version_id), new)).forecast


async def start_comparison(
    tx: Tx, version_id: str, new: NewJudgeComparison
) -> JudgeComparisonReport:
    pair_index = await open_pair_index(tx, version_id)
    version = pair_index.version
    await require_open_benchmark(tx, version.project, version.benchmark)
    plan = await _plan(tx, pair_index, new)
    if cause := plan.forecast.cause:
        raise Conflict(cause.code, cause.message)
    comparison = await judge_comparisons.add(
        tx,
        project=version.project,
        version_id=version.id,
        trial_ids=plan.trial_ids,
        labels=new.labels,
        pinned_labels=plan.labelled.pinned,
        contenders=plan.contenders,
        rubric_keys=plan.labelled.rubric_keys,
        contender_digests=[contender.digest for contender in plan.contenders[1:]],
        estimate=plan.forecast.estimate,
        author=tx.actor.name,
    )
    await tx.enqueue(version.project, comparison.id, plan.chunks)
    names = [contender.name for contender in plan.contenders]
    await tx.audit(version.project, "judge_comparison.started", comparison.id, contenders=names)
    return await report_comparison(tx, comparison.id)


async def cancel_comparison(tx: Tx, comparison_id: str) -> JudgeComparisonReport:
    comparison = await judge_comparisons.get(tx, comparison_id, lock=True)
    if comparison.state != "running":
        raise Conflict("comparison_ended", f"The comparison has already ended: {comparison.state}.")
    await jobs.cancel(tx, comparison.id)
    await judge_comparisons.save(tx, comparison.but(state="cancelled"))
    await tx.audit(comparison.project, "judge_comparison.cancelled", comparison.id)
    return await report_comparison(tx, comparison.id)


async def retry_comparison(tx: Tx, comparison_id: str) -> JudgeComparisonReport:
    """Ask again for whatever has no verdict. With nothing to do, nothing changes."""
    comparison = await judge_comparisons.get(tx, comparison_id, lock=True)
    if comparison.state != "running":
        labelled = await labelled_pairs_of(tx, comparison)
        await require_open_benchmark(tx, comparison.project, labelled.pair_index.version.benchmark)
        await judge_comparisons.drop_errors(tx, comparison.id)
        stored = await judge_comparisons.read_answers(tx, comparison, len(labelled))
        wanted = _own(labelled, comparison.contenders) & (stored.outcomes == PENDING)
        chunks = await _chunks(tx, labelled, comparison.trial_ids, comparison.contenders, wanted)
        await tx.enqueue(comparison.project, comparison.id, chunks)
        resumed = comparison.but(state="running" if chunks else "completed", causes={})
        await judge_comparisons.save(tx, resumed)
        if chunks:
            await tx.audit(comparison.project, "judge_comparison.retried", comparison.id)
    return await report_comparison(tx, comparison.id)


async def _plan(tx: Tx, pair_index: PairIndex, new: NewJudgeComparison) -> _Plan:
    for row, given in enumerate(new.contenders):
        if given.judge:
            require_provider(tx, given.judge.provider, f"contenders[{row}].judge.provider")
    trial_ids, labelled, omitted = await _pin_labels(tx, pair_index, new)
    present = pair_index.version.judge
    assert present is not None, "a Version with judged Rubrics has a judge"
    reworded = {key for each in new.contenders for key in each.rubrics} & {*labelled.rubric_keys}
    rubrics = await rubrics_named(tx, pair_index, reworded)
    contenders = resolve_contenders(present, new.contenders, rubrics)
    wanted = _own(labelled, contenders)
    chunks = await _chunks(tx, labelled, trial_ids, contenders, wanted)
    needs = {
        contender.name: await _estimate(tx, labelled, trial_ids, contender, own, chunks)
        for contender, own in zip(contenders, wanted, strict=True)
    }
    forecast = JudgeComparisonForecast.of(
        await _admit(tx, pair_index.version.project, list(needs.values())),
        contenders=needs,
        tuning=labelled.counts(~labelled.held_out),
        held_out=labelled.counts(labelled.held_out),
        omitted=omitted,
    )
    return _Plan(trial_ids, labelled, contenders, chunks, forecast)


async def _chosen_trials(tx: Tx, pair_index: PairIndex, given: list[str] | None) -> list[Trial]:
    version = pair_index.version
    ids = given or await labels.labelled_trials(tx, version.id, MAX_TRIALS)
    found = {t.id: t for t in await trials.get_many(tx, ids) if t.version_id == version.id}
    for row, trial_id in enumerate(ids):
        if trial_id not in found:
            message = f"{version.name} has no Trial {trial_id!r}."
            raise Invalid.at(f"trials[{row}]", "unknown_trial", message)
    return [found[trial_id] for trial_id in sorted(found)]


def _chosen_rubrics(pair_index: PairIndex, keys: list[str] | None) -> Flags:
    table = pair_index.rubric_table
    chosen = np.zeros_like(table.judged)
    for row, key in enumerate(keys or ()):
        if key not in table.rubric_by_key or not table.judged[table.rubric_by_key[key]]:
            message = f"{pair_index.version.name} has no Rubric {key!r} that the AI judge decides."
            raise Invalid.at(f"rubrics[{row}]", "unknown_rubric", message)
        chosen[table.rubric_by_key[key]] = True
    return chosen if keys else table.judged


async def _pin_labels(
    tx: Tx, pair_index: PairIndex, new: NewJudgeComparison
) -> tuple[list[str], LabelledPairs, int]:
    """Take the pairs with a response and a clear label. Count those that `size` leaves out."""
    chosen, (cases, rubrics) = _chosen_rubrics(pair_index, new.rubrics), pair_index.pairs
    by_trial: dict[str, Votes] = {}
    for trial in await _chosen_trials(tx, pair_index, new.trials):
        votes = await labels.votes(tx, trial.id, MAKERS[new.labels])
        (snapshot,) = await snapshots_of(tx, pair_index, [trial])
        usable = chosen[rubrics[votes.pairs]] & (votes.passes != votes.fails)
        usable &= snapshot.at(votes.pairs) < EXECUTION_FAILED
        if usable.any():
            by_trial[trial.id] = Votes._make(column[usable] for column in votes)
    if not by_trial:
        raise Conflict(
            "no_labels",
            f"{pair_index.version.name} has no {new.labels} labels to hold the AI judge against. "
            "Ask an expert for a case review of a Run, or import labels.",
        )
    pairs, passes, fails, values = map(np.concatenate, zip(*by_trial.values(), strict=True))
    places = np.repeat(np.arange(len(by_trial)), [len(v.pairs) for v in by_trial.values()])
    hashes = await asyncio.to_thread(case_hashes, pair_index.case_index.keys, cases[pairs])
    kept = np.sort(np.argsort(hashes, kind="stable")[: new.size])
    pinned = PinnedLabels(
        trials=places[kept].tolist(),
        pairs=pairs[kept].tolist(),
        passes=passes[kept].tolist(),
        fails=fails[kept].tolist(),
        values=[None if np.isnan(value) else value for value in values[kept].tolist()],
    )
    return list(by_trial), LabelledPairs(pair_index, pinned), len(pairs) - len(kept)


def _own(labelled: LabelledPairs, contenders: Sequence[Contender]) -> Flags:
    """Tell, for each contender and item, whether that contender has to ask for itself."""
    own: Flags = labelled.askers(contenders) == np.arange(len(contenders))[:, None]
    return own


async def _chunks(
    tx: Tx,
    labelled: LabelledPairs,
    trial_ids: Sequence[str],
    contenders: Sequence[Contender],
    wanted: Flags,
) -> list[AskContender]:
    """Split each contender's wanted items into jobs, and let the contenders take turns."""
    pair_index, chunks = labelled.pair_index, list[AskContender]()
    for place, trial_id in enumerate(trial_ids):
        in_trial = wanted & (labelled.trials == place)
        if not in_trial.any():
            continue
        sizes, by_contender = await case_bytes(tx, await trials.get(tx, trial_id), pair_index), []
        for contender, items in zip(contenders, in_trial, strict=True):
            pairs = np.zeros(len(pair_index), np.bool_)
            pairs[labelled.pairs[items]] = True
            parts = await asyncio.to_thread(chunks_of, pair_index, pairs, sizes, _JOB_PAIRS)
            whose = {"contender": contender.name, "trial_id": trial_id}
            by_contender.append([AskContender.of(whose, start=p.start, stop=p.stop) for p in parts])
        chunks += [chunk for turn in zip_longest(*by_contender) for chunk in turn if chunk]
    return chunks


async def _estimate(
    tx: Tx,
    labelled: LabelledPairs,
    trial_ids: Sequence[str],
    contender: Contender,
    wanted: Flags,
    chunks: Sequence[AskContender],
) -> Estimate:
    calls, size, judge = 0, 0.0, contender.judge
    try:
        provider = tx.runtime.gateway.settings_of(judge.provider)
    except Blocked:
        # The present judge's provider may be gone, which is a good reason to choose another.
        return Estimate.of(vars(Spending()))
    for chunk in chunks:
        if chunk.contender == contender.name:
            pairs = labelled.pairs[wanted & labelled.within(chunk, trial_ids)]
            asked, _ = await questions_of(tx, contender, labelled.pair_index, chunk.trial_id, pairs)
            calls += len(asked)
            size += sum(len(SYSTEM) + each.question.size(provider.kind) for each in asked.values())
    return Estimate.of(vars(estimate(calls, size, REPLY_TOKENS, provider.prices.get(judge.model))))


async def _admit(tx: Tx, project: str, needs: Sequence[Estimate]) -> Forecast:
    first, *others = (Forecast(estimate=each, admissible=True, cause=None) for each in needs)
    total = reduce(Forecast.plus, others, first)
    try:
        (await budgets.report(tx, project)).require_room(Spending(**dict(total.estimate)))
    except Blocked as blocked:
        return total.but(admissible=False, cause=blocked.stop_reason)
    return total
