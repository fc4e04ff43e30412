"""Trials, and the attempts at their evaluation."""

from collections.abc import Sequence

from app.domain.errors import NotFound
from app.domain.evaluation.evaluations import Attempt, Evaluation
from app.domain.ids import new_id
from app.domain.runs.runs import Run
from app.domain.runs.trials import Trial, TrialCounts
from app.storage import notifications
from app.storage.database import Db, Row
from app.storage.tables.runs import evaluation_attempts, trials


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
    row = await db.insert(
        trials,
        id=new_id("trial"),
        project=run.project,
        version_id=run.version_id,
        run_id=run.id,
        number=number,
        corrects=corrects,
        counted=counted,
        expected=expected,
        author=author,
    )
    return _trial(row)


async def get(db: Db, trial_id: str, locking: str = "") -> Trial:
    if row := await db.row(f"SELECT * FROM trials WHERE id = $1 {locking}", trial_id):
        return _trial(row)
    raise NotFound("Trial", trial_id)


async def lock(db: Db, trial_id: str) -> Trial:
    """Whatever changes a Trial, its results or its outcomes holds this."""
    return await get(db, trial_id, "FOR NO KEY UPDATE")


async def get_many(db: Db, ids: Sequence[str]) -> list[Trial]:
    return [_trial(row) for row in await db.rows("SELECT * FROM trials WHERE id = ANY($1)", ids)]


async def of_runs(db: Db, run_ids: Sequence[str]) -> dict[str, list[Trial]]:
    by_run: dict[str, list[Trial]] = {run_id: [] for run_id in run_ids}
    for row in await db.rows(
        "SELECT * FROM trials WHERE run_id = ANY($1) ORDER BY number", run_ids
    ):
        by_run[row["run_id"]].append(_trial(row))
    return by_run


async def tally(db: Db, run_id: str) -> tuple[list[str], int]:
    """The ids of a Run's Trials, and how many of them count."""
    query = "SELECT array_agg(id), count(*) FILTER (WHERE counted) FROM trials WHERE run_id = $1"
    ids, counted = await db.one(query, run_id)
    return ids or [], counted


async def save(db: Db, trial: Trial) -> None:
    await db.execute(
        """UPDATE trials SET submitted = $2, failed = $3, revision = $4, evaluation = $5,
                             measurements = $6, completed_at = $7 WHERE id = $1""",
        *(trial.id, trial.counts.submitted, trial.counts.failed, trial.revision),
        *(trial.evaluation, trial.measurements, trial.completed_at),
    )


async def end_attempt(db: Db, trial_id: str, evaluation: Evaluation, ended_by: str) -> None:
    await db.insert(
        evaluation_attempts,
        trial_id=trial_id,
        attempt=evaluation.attempt,
        evaluation=evaluation,
        ended_by=ended_by,
    )
    await notifications.notify(db, trial_id)


async def attempts(db: Db, trial_id: str) -> list[Attempt]:
    rows = await db.rows(
        "SELECT * FROM evaluation_attempts WHERE trial_id = $1 ORDER BY attempt", trial_id
    )
    return [
        Attempt.of(row["evaluation"], ended_by=row["ended_by"], ended_at=row["created_at"])
        for row in rows
    ]
