"""A Trial's result snapshot: reading it, rebuilding it and advancing it."""

from collections.abc import Sequence

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.evaluation.evaluations import Progress
from app.domain.evaluation.outcomes import ResultSnapshot, rebuild
from app.domain.runs.trials import Trial
from app.storage.database import Db
from app.storage.evaluation import corrections, judgments, result_snapshots
from app.storage.experts import labels
from app.storage.runs import results


async def snapshots_of(
    db: Db, pair_index: PairIndex, trials: Sequence[Trial]
) -> list[ResultSnapshot]:
    """Read the Trials' snapshots. Before admission they are rebuilt, since none is stored."""
    stored = await result_snapshots.get_many(db, [trial.id for trial in trials])
    return [stored.get(t.id) or await rebuild_snapshot(db, pair_index, t) for t in trials]


async def original_snapshot(db: Db, pair_index: PairIndex, trial: Trial) -> ResultSnapshot:
    """Read a Trial's snapshot as it would be without any correction."""
    (current,) = await snapshots_of(db, pair_index, [trial])
    corrected = await corrections.verdicts(db, trial.id)
    overruled = await labels.verdicts_of(db, trial.id, corrected.pairs.tolist())
    # A pair can be corrected without having a judgment only after a judge error.
    return current.changed(overruled, errors=corrected.pairs)


async def snapshot_around(
    db: Db, pair_index: PairIndex, trial: Trial, first: int, last: int
) -> ResultSnapshot:
    """Read a stretch of the Trial's snapshot that holds the pairs from `first` to `last`."""
    stored = await result_snapshots.get_part(db, trial.id, first, last)
    return stored or await rebuild_snapshot(db, pair_index, trial)


async def rebuild_snapshot(db: Db, pair_index: PairIndex, trial: Trial) -> ResultSnapshot:
    answered, failed = await results.positions(db, trial.id)
    attempt = trial.evaluation.attempt if trial.evaluation else 0
    return rebuild(
        pair_index,
        answered=answered,
        failed=failed,
        errors=await judgments.errors(db, trial.id, attempt),
        judgments=await judgments.verdicts(db, trial.id),
        corrections=await corrections.verdicts(db, trial.id),
    )


async def advance(
    db: Db, trial: Trial, snapshot: ResultSnapshot, replaced: ResultSnapshot | None = None
) -> Trial:
    """Store a locked Trial's next revision. The caller then saves the Trial.

    The snapshot is whole, unless it takes the place of the stretch `replaced`.
    """
    await result_snapshots.save(db, trial.id, snapshot)
    evaluation, progress = trial.require_evaluation(), Progress.counting(snapshot.outcomes)
    if replaced:
        progress = evaluation.progress.moved(Progress.counting(replaced.outcomes), progress)
    return trial.but(revision=trial.revision + 1, evaluation=evaluation.but(progress=progress))
