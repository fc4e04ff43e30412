"""Trials, and the attempts at their evaluation."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.domain.errors import NotFound
from app.domain.evaluation.evaluations import Attempt, Evaluation
from app.domain.ids import new_id
from app.domain.runs.runs import Run
from app.domain.runs.trials import Trial, TrialCounts
from app.storage import notifications
from app.storage.database import Db, Row
from app.storage.queries import among
from app.storage.tables.evaluation import evaluation_attempts
from app.storage.tables.runs import trials

# Most requests run these, and building a statement takes as long as running it.
_ADD = trials.insert().returning(trials)
_GET = sa.select(trials).filter_by(id=sa.bindparam("trial"))
_LOCK = _GET.with_for_update(key_share=True)
_OF_RUNS = sa.select(trials).filter_by(run_id=sa.any_(sa.bindparam("runs"))).order_by("number")
_UPDATE = trials.update().filter_by(id=sa.bindparam("trial"))


def _trial(row: Row) -> Trial:
    expected, submitted, failed = row["expected"], row["submitted"], row["failed"]
    missing = expected - submitted
    counts = TrialCounts(expected=expected, submitted=submitted, failed=failed, missing=missing)
    return Trial.of(row, state="completed" if row["completed_at"] else "open", counts=counts)


async def add(
    db: Db,
    run: Run,
    *,
    number: int,
    corrects: str | None,
    counted: bool,
    expected: int,
    author: str,
) -> Trial:
    values = {
        "id": new_id("trial"),
        "project": run.project,
        "version_id": run.version_id,
        "run_id": run.id,
        "number": number,
        "corrects": corrects,
        "counted": counted,
        "expected": expected,
        "author": author,
    }
    return _trial((await db.execute(_ADD, values)).mappings().one())


async def get(db: Db, trial_id: str, *, lock: bool = False) -> Trial:
    """Whatever changes a Trial, its results or its outcomes holds its lock."""
    if row := (await db.execute(_LOCK if lock else _GET, {"trial": trial_id})).mappings().first():
        return _trial(row)
    raise NotFound("Trial", trial_id)


async def get_many(db: Db, ids: Sequence[str]) -> list[Trial]:
    result = await db.execute(sa.select(trials).where(among(trials.c.id, ids)))
    return [_trial(row) for row in result.mappings()]


async def of_runs(db: Db, run_ids: Sequence[str]) -> dict[str, list[Trial]]:
    by_run: dict[str, list[Trial]] = {run_id: [] for run_id in run_ids}
    for row in (await db.execute(_OF_RUNS, {"runs": run_ids})).mappings():
        by_run[row["run_id"]].append(_trial(row))
    return by_run


async def tally(db: Db, run_id: str) -> tuple[list[str], int]:
    """List the ids of a Run's Trials, and say how many of them count."""
    select = sa.select(sa.func.array_agg(trials.c.id), sa.func.count().filter(trials.c.counted))
    ids, counted = (await db.execute(select.where(trials.c.run_id == run_id))).one()
    return ids or [], counted


async def save(db: Db, trial: Trial) -> None:
    changes = {
        "submitted": trial.counts.submitted,
        "failed": trial.counts.failed,
        "revision": trial.revision,
        "evaluation": trial.evaluation,
        "measurements": trial.measurements,
        "completed_at": trial.completed_at,
    }
    await db.execute(_UPDATE, {"trial": trial.id, **changes})


async def end_attempt(db: Db, trial_id: str, evaluation: Evaluation, ended_by: str) -> None:
    attempt = {"attempt": evaluation.attempt, "evaluation": evaluation, "ended_by": ended_by}
    await db.execute(evaluation_attempts.insert(), {"trial_id": trial_id, **attempt})
    await notifications.notify(db, trial_id)


async def attempts(db: Db, trial_id: str) -> list[Attempt]:
    select = sa.select(evaluation_attempts).filter_by(trial_id=trial_id).order_by("attempt")
    return [
        Attempt.of(row.evaluation, ended_by=row.ended_by, ended_at=row.created_at)
        for row in await db.execute(select)
    ]
