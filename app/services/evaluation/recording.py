"""What evaluation jobs share: reading their pairs, recording rulings, and ending."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.standards import RUBRICS, Rubric
from app.domain.evaluation.deciders import decided_by
from app.domain.evaluation.evaluations import StopReason
from app.domain.evaluation.judgments import Ruling
from app.domain.evaluation.outcomes import PENDING, Verdicts
from app.domain.groups import Indexes
from app.domain.jobs import Chunk, RunJudge, RunSimilarity
from app.domain.runs.results import StoredResult
from app.domain.runs.trials import Trial
from app.services.benchmarks.versions import pair_index_of
from app.services.evaluation.corrections import corrections_for
from app.services.evaluation.endings import announce_evaluation
from app.services.evaluation.outcomes import advance, snapshot_around
from app.services.runtime import Tx
from app.services.work import JobContext
from app.storage import assets, jobs
from app.storage.evaluation import corrections, judgments
from app.storage.runs import results, trials


@dataclass(frozen=True)
class Batch:
    """Case-Rubric pairs to decide, with their Rubrics."""

    trial: Trial
    pair_index: PairIndex
    pairs: Indexes
    rubrics: dict[int, Rubric]

    @property
    def positions(self) -> list[int]:
        positions: list[int] = np.unique(self.pair_index.pairs.cases[self.pairs]).tolist()
        return positions

    def each(self) -> list[tuple[int, int, int]]:
        """Every pair, with its position and its Rubric's index."""
        columns = (self.pairs, *(column[self.pairs] for column in self.pair_index.pairs))
        return list(zip(*(column.tolist() for column in columns), strict=True))

    async def results(
        self, tx: Tx, *, trajectories: bool, contexts: bool = False
    ) -> dict[int, StoredResult]:
        return await results.at(
            tx, self.trial.id, self.positions, trajectories=trajectories, contexts=contexts
        )

    async def cases(self, tx: Tx) -> dict[int, bytes]:
        positions = self.positions
        documents = await assets.documents(
            tx, [self.pair_index.case_index.ids[p] for p in positions]
        )
        return dict(zip(positions, documents, strict=True))


async def batch_of(tx: Tx, trial: Trial, pair_index: PairIndex, pairs: Indexes) -> Batch:
    indexes = np.unique(pair_index.pairs.rubrics[pairs]).tolist()
    rubrics = await assets.contents(
        tx, RUBRICS, [pair_index.rubric_table.rubric_ids[i] for i in indexes]
    )
    return Batch(trial, pair_index, pairs, dict(zip(indexes, rubrics, strict=True)))


async def pending_batch(tx: Tx, trial_id: str, chunk: Chunk) -> Batch:
    """The chunk's pairs that still need a ruling from its kind of job."""
    trial = await trials.get(tx, trial_id)
    pair_index = await pair_index_of(tx, trial.version_id)
    snapshot = await snapshot_around(tx, pair_index, trial, chunk.start, chunk.stop - 1)
    pairs = np.arange(chunk.start, chunk.stop)
    its_own = decided_by(type(chunk), pair_index.rubric_table)[pair_index.pairs.rubrics[pairs]]
    pending = (snapshot.at(pairs) == PENDING) & its_own
    return await batch_of(tx, trial, pair_index, pairs[pending])


async def record(tx: Tx, trial: Trial, rulings: Sequence[Ruling]) -> Trial:
    """Store rulings on a locked Trial, each only if its pair is still pending.

    A result that was corrected elsewhere takes that correction in the same commit, so that no
    reader ever sees the mistaken ruling in force.
    """
    if not rulings:
        return trial
    pair_index, pairs = await pair_index_of(tx, trial.version_id), [r.pair for r in rulings]
    before = await snapshot_around(tx, pair_index, trial, min(pairs), max(pairs))
    if not (is_pending := before.at(pairs) == PENDING).all():
        return await record(tx, trial, list(compress(rulings, is_pending)))
    await judgments.add(tx, trial.id, trial.require_evaluation().attempt, rulings)
    found = await corrections_for(tx, pair_index, [trial.id], pairs)
    carried = {pair: correction for (_, pair), correction in found.items()}
    after = before.changed(
        Verdicts.listing([(r.pair, r.passed, r.value) for r in rulings if r.passed is not None]),
        Verdicts.listing([(pair, c.passed, c.value) for pair, c in carried.items()]),
        errors=[ruling.pair for ruling in rulings if ruling.passed is None],
    )
    trial = await advance(tx, trial, after, before)
    if carried:
        await corrections.carry(tx, pair_index, trial, {pair: c.id for pair, c in carried.items()})
    return trial


async def save_rulings(trial_id: str, rulings: Sequence[Ruling], tx: Tx) -> None:
    await trials.save(tx, await record(tx, await trials.get(tx, trial_id, lock=True), rulings))


async def finish(
    context: JobContext, tx: Tx, trial: Trial, stop_reason: StopReason | None = None
) -> None:
    """End the job and save its locked Trial. The last job to end ends the evaluation."""
    await context.finish(tx)
    evaluation = trial.require_evaluation()
    if stop_reason:
        evaluation = evaluation.but(cause=stop_reason)
        # What stops one job's model calls would stop its like. A check's fault would not.
        if context.job.kind in (RunJudge.kind, RunSimilarity.kind):
            await jobs.drop_waiting(tx, trial.id, context.job.kind)
    if is_last := not await jobs.any_left(tx, trial.id):
        evaluation = evaluation.end()
        await trials.end_attempt(tx, trial.id, evaluation, tx.actor.name)
    await trials.save(tx, trial := trial.but(evaluation=evaluation))
    if is_last:
        await announce_evaluation(tx, trial)


async def give_up(context: JobContext, reason: str) -> None:
    """End a job that has failed too often. Its pairs stay unknown until a retry."""
    async with context.writing() as tx:
        trial = await trials.get(tx, context.job.subject, lock=True)
        await finish(context, tx, trial, context.repeated_failure(reason))
