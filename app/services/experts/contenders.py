"""The job that asks one contender of a judge comparison.

It neither reads nor adds to the verdicts that Runs reuse. So each contender's cost and latency are
measured, and no later Run depends on what was tried.
"""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.evaluation.evaluations import StopReason
from app.domain.evaluation.judgments import Ruling
from app.domain.experts.judge_comparisons import (
    AskContender,
    Contender,
    ContenderAnswer,
    JudgeComparison,
    LabelledPairs,
)
from app.domain.groups import Indexes
from app.domain.models.providers import Blocked
from app.services.benchmarks.versions import pair_index_of
from app.services.evaluation.judging import JudgeBatch, JudgeReply, ruling_of
from app.services.evaluation.questions import Asked, questions_for
from app.services.evaluation.recording import batch_of
from app.services.runtime import Tx
from app.services.work import JobContext
from app.storage import jobs
from app.storage.experts import judge_comparisons
from app.storage.runs import trials


async def labelled_pairs_of(tx: Tx, comparison: JudgeComparison) -> LabelledPairs:
    pair_index = await pair_index_of(tx, comparison.version_id)
    return LabelledPairs(pair_index, await judge_comparisons.pinned_labels(tx, comparison.id))


async def questions_of(
    tx: Tx, contender: Contender, pair_index: PairIndex, trial_id: str, pairs: Indexes
) -> tuple[dict[bytes, Asked], list[Ruling]]:
    """Build the questions that an evaluation would, in the contender's wording."""
    batch = await batch_of(tx, await trials.get(tx, trial_id), pair_index, pairs)
    reworded = {
        index: wording.applied_to(rubric)
        for index, rubric in batch.rubrics.items()
        if (wording := contender.rubrics.get(rubric.key))
    }
    return await questions_for(tx, replace(batch, rubrics=batch.rubrics | reworded))


async def ask_contender(context: JobContext, chunk: AskContender) -> None:
    async with context.reading() as tx:
        comparison = await judge_comparisons.get(tx, context.job.subject)
    cause = None
    # What stopped one of a contender's jobs would stop its others.
    if chunk.contender not in comparison.causes:
        try:
            await _ask(context, comparison, chunk)
        except Blocked as blocked:
            cause = blocked.stop_reason
    await _finish(context, cause)


async def _ask(context: JobContext, comparison: JudgeComparison, chunk: AskContender) -> None:
    place = comparison.place_of(chunk.contender)
    contender = comparison.contenders[place]
    async with context.reading() as tx:
        labelled = await labelled_pairs_of(tx, comparison)
        wanted = labelled.askers(comparison.contenders)[place] == place
        wanted &= labelled.within(chunk, comparison.trial_ids)
        wanted[await judge_comparisons.answered(tx, comparison.id, place)] = False
        pairs = labelled.pairs[wanted]
        asked, errors = await questions_of(
            tx, contender, labelled.pair_index, chunk.trial_id, pairs
        )
    items = dict(zip(pairs.tolist(), np.flatnonzero(wanted).tolist(), strict=True))
    store = partial(_store, comparison, place, items, asked)
    async with context.runtime.gateway.meter(comparison.project) as meter:
        await JudgeBatch(context, meter, contender.judge, asked, errors, {}, store).run()


async def _store(
    comparison: JudgeComparison,
    place: int,
    items: Mapping[int, int],
    asked: Mapping[bytes, Asked],
    replies: dict[bytes, JudgeReply],
    errors: list[Ruling],
    tx: Tx,
) -> None:
    answers = [ContenderAnswer(items[e.pair], None, None, e.rationale) for e in errors]
    for fingerprint, reply in replies.items():
        spent = reply.spending
        # Pairs that share a question each count its whole cost, which is what one alone would take.
        measured = (
            spent.input_tokens + spent.output_tokens or None,
            spent.cost,
            spent.seconds or None,
        )
        for pair, rubric in asked[fingerprint].pairs:
            ruling = ruling_of(pair, rubric, reply, comparison.contenders[place].judge)
            answers.append(
                ContenderAnswer(
                    items[pair], ruling.passed, ruling.value, ruling.rationale, *measured
                )
            )
    await judge_comparisons.add_answers(tx, comparison.id, place, answers)


async def give_up(context: JobContext, reason: str) -> None:
    await _finish(context, context.repeated_failure(reason))


async def _finish(context: JobContext, cause: StopReason | None) -> None:
    async with context.writing() as tx:
        await end_job(context, tx, cause)


async def end_job(context: JobContext, tx: Tx, cause: StopReason | None) -> None:
    """End the job, and stop its contender if there is a cause. The last job ends the comparison."""
    comparison = await judge_comparisons.get(tx, context.job.subject, lock=True)
    await context.finish(tx)
    was_last = not await jobs.any_left(tx, comparison.id)
    contender = context.job.payload["contender"]
    await judge_comparisons.save(tx, comparison.after_job(contender, cause, was_last=was_last))
