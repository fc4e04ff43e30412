"""Audits. None is ever changed or removed."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.domain.audits.audits import Audit
from app.domain.errors import NotFound
from app.domain.paging import Page, Paging
from app.storage.database import Db
from app.storage.queries import among, paginate
from app.storage.runs.runs import FROM_GOAL
from app.storage.tables.audits import audit_reviews, audits
from app.storage.tables.runs import runs, trials

_AUDIT = sa.select(*(audits.c[name] for name in Audit.model_fields))


async def add(db: Db, audit: Audit, positions: Sequence[int]) -> None:
    await db.execute(audits.insert().values(**dict(audit), positions=positions))


async def get(db: Db, audit_id: str) -> Audit:
    if row := (await db.execute(_AUDIT.filter_by(id=audit_id))).mappings().first():
        return Audit.of(row)
    raise NotFound("audit", audit_id)


async def positions(db: Db, audit_id: str) -> list[int]:
    return list(await db.scalar(sa.select(audits.c.positions).filter_by(id=audit_id)))


async def page(db: Db, paging: Paging, **matching: str) -> Page[Audit]:
    select = _AUDIT.filter_by(**matching)
    return await paginate(db, Audit.of, select, audits.c.id, paging, newest_first=True)


async def gating(db: Db, trial_ids: Sequence[str]) -> dict[str, Audit]:
    """Find, by Trial, the audit that a gate reads."""
    select = _AUDIT.where(audits.c.gates, among(audits.c.trial_id, trial_ids))
    return {row["trial_id"]: Audit.of(row) for row in (await db.execute(select)).mappings()}


async def of_same_responses(db: Db, version_id: str, trial_ids: Sequence[str]) -> list[Audit]:
    """List the audits of these Trials and of any with the same responses, largest first."""
    # OFFSET 0 makes this an index lookup for each result, so it stops at the first difference.
    query = sa.text(
        """SELECT other.id FROM trials other, trials own
           WHERE own.id = ANY(:trials) AND other.submitted = own.submitted
           AND other.id IN (SELECT trial_id FROM audits WHERE version_id = :version)
           AND CASE WHEN other.id = own.id THEN true ELSE NOT EXISTS (
               SELECT FROM results a LEFT JOIN LATERAL (
                   SELECT * FROM results WHERE trial_id = other.id AND position = a.position
                   OFFSET 0) AS b ON true
               WHERE a.trial_id = own.id AND (a.response, a.trajectory, a.context)
                     IS DISTINCT FROM (b.response, b.trajectory, b.context) OFFSET 0) END"""
    )
    alike = list(await db.scalars(query, {"version": version_id, "trials": trial_ids}))
    select = _AUDIT.where(among(audits.c.trial_id, alike))
    rows = await db.execute(select.order_by(audits.c.size.desc(), audits.c.id))
    return [Audit.of(row) for row in rows.mappings()]


async def gating_of_runs(db: Db, run_ids: Sequence[str]) -> dict[str, Audit]:
    """Find, by Run, the audit that a gate reads of its first Trial."""
    select = _AUDIT.add_columns(trials.c.run_id).join(trials)
    select = select.where(audits.c.gates, trials.c.number == 1, among(trials.c.run_id, run_ids))
    return {row["run_id"]: Audit.of(row) for row in (await db.execute(select)).mappings()}


async def completed_trials(db: Db, version_id: str, most: int) -> list[str]:
    """List ids, the newest Run's first. A Goal's Runs are left out."""
    select = sa.select(trials.c.id).join(runs).where(runs.c.version_id == version_id)
    select = select.where(trials.c.completed_at.is_not(None))
    select = select.where(~FROM_GOAL)
    return list(
        await db.scalars(select.order_by(runs.c.number.desc(), trials.c.number).limit(most))
    )


async def add_review(db: Db, audit_id: str, contribution_id: str) -> None:
    await db.execute(
        audit_reviews.insert().values(audit_id=audit_id, contribution_id=contribution_id)
    )


async def reviews(db: Db, audit_id: str) -> list[str]:
    select = sa.select(audit_reviews.c.contribution_id).filter_by(audit_id=audit_id)
    return list(await db.scalars(select.order_by("contribution_id")))
