"""A Trial's result snapshot: reading it, rebuilding it and advancing it."""

from collections.abc import Sequence

import numpy as np

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.evaluation.evaluations import Progress
from app.domain.evaluation.outcomes import Outcomes, rebuild
from app.domain.runs.trials import Trial
from app.storage.database import Db
from app.storage.evaluation import corrections, judgments, result_snapshots
from app.storage.runs import results


async def outcomes_of(db: Db, pair_index: PairIndex, trials: Sequence[Trial]) -> list[Outcomes]:
    """Read the Trials' outcomes. Before admission they are rebuilt, since none is stored."""
    stored = await result_snapshots.get_many(db, [trial.id for trial in trials])
    return [
        stored[t.id] if t.id in stored else await rebuild_outcomes(db, pair_index, t)
        for t in trials
    ]


async def rebuild_outcomes(db: Db, pair_index: PairIndex, trial: Trial) -> Outcomes:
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


async def editable_outcomes(db: Db, pair_index: PairIndex, trial: Trial) -> Outcomes:
    return np.array((await outcomes_of(db, pair_index, [trial]))[0])


async def advance(db: Db, trial: Trial, outcomes: Outcomes) -> Trial:
    """Store a locked Trial's outcomes as its next revision. The caller then saves the Trial."""
    await result_snapshots.save(db, trial.id, outcomes)
    evaluation = trial.require_evaluation().but(progress=Progress.counting(outcomes))
    return trial.but(revision=trial.revision + 1, evaluation=evaluation)
