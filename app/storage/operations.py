"""The admin's reads of failed jobs, attempts and stopped evaluations, across all Projects."""

import sqlalchemy as sa

from app.domain.operations import (
    AttemptQuery,
    FailedJob,
    JobAttempt,
    StoppedEvaluation,
    advice_for,
)
from app.domain.paging import Page, Paging
from app.storage.database import Db, Row
from app.storage.queries import paginate
from app.storage.tables.runs import trials
from app.storage.tables.work import job_attempts, jobs


async def failed_jobs(db: Db, paging: Paging) -> Page[FailedJob]:
    def build(row: Row) -> FailedJob:
        return FailedJob.of(row, advice=advice_for(row["subject"]))

    select = sa.select(jobs).where(jobs.c.failed_at.is_not(None))
    return await paginate(db, build, select, jobs.c.id, paging, newest_first=True)


async def attempts(db: Db, query: AttemptQuery) -> Page[JobAttempt]:
    only = query.model_dump(include={"subject"}, exclude_none=True)
    select = sa.select(job_attempts).filter_by(**only)
    return await paginate(db, JobAttempt.of, select, job_attempts.c.id, query, newest_first=True)


async def stopped_evaluations(db: Db, paging: Paging) -> Page[StoppedEvaluation]:
    def build(row: Row) -> StoppedEvaluation:
        return StoppedEvaluation.of(row, cause=row["evaluation"]["cause"])

    # It is searched as text, since `->>` refuses a document that holds U+0000.
    has_stopped = sa.cast(trials.c.evaluation, sa.Text).contains('"admission_failed"')
    select = sa.select(*trials.c["id", "project", "evaluation", "completed_at"]).where(has_stopped)
    return await paginate(db, build, select, trials.c.id, paging, newest_first=True)
