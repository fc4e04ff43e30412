"""Contributions and their pinned Tasks."""

from collections.abc import Sequence

import sqlalchemy as sa

from app.domain.errors import NotFound
from app.domain.experts.contributions import (
    Attachment,
    Contribution,
    ContributionQuery,
    Interviewer,
    NewContribution,
    Recipient,
    RecipientStatus,
)
from app.domain.experts.tasks import ExpertTask
from app.domain.ids import new_id
from app.domain.paging import Page
from app.storage.database import Db, Row
from app.storage.engine import dump_json
from app.storage.queries import paginate
from app.storage.tables.experts import contribution_tasks, contributions

_ARCHIVED = """(SELECT b.archived OR p.archived
                FROM benchmarks b JOIN projects p ON p.key = b.project
                WHERE b.project = contributions.project AND b.key = contributions.benchmark)"""
_COLUMNS = [column for column in contributions.c if column.name != "attachments"]
_SELECT = sa.select(*_COLUMNS, sa.literal_column(_ARCHIVED).label("archived"))


def _contribution(row: Row) -> Contribution:
    recipient = Recipient.of({"name": row["recipient_name"], "user": row["recipient_user"]})
    return Contribution.of(row, recipient=recipient)


async def add(
    db: Db,
    project: str,
    benchmark: str,
    new: NewContribution,
    tasks: Sequence[ExpertTask],
    author: str,
) -> Contribution:
    statement = contributions.insert().values(
        id=(contribution_id := new_id("ctb")),
        project=project,
        benchmark=benchmark,
        title=new.title,
        objective=new.objective,
        recipient_name=new.recipient.name,
        recipient_user=new.recipient.user,
        attachments=new.attachments,
        interviewer=new.interviewer,
        state="open",
        task_count=len(tasks),
        author=author,
    )
    await db.execute(statement)
    records = [(contribution_id, task.number, dump_json(task)) for task in tasks]
    await db.copy(contribution_tasks, contribution_tasks.c.keys(), records)
    return await get(db, contribution_id)


async def get(db: Db, contribution_id: str, *, lock: bool = False) -> Contribution:
    """Whatever writes to a Contribution holds its lock."""
    select = _SELECT.filter_by(id=contribution_id)
    if lock:
        select = select.with_for_update(key_share=True)
    if row := (await db.execute(select)).mappings().first():
        return _contribution(row)
    raise NotFound("Contribution", contribution_id)


async def save(db: Db, contribution: Contribution) -> None:
    changes = {"state": contribution.state, "finished_tasks": contribution.finished_tasks}
    await db.execute(contributions.update().filter_by(id=contribution.id).values(changes))


async def page(db: Db, query: ContributionQuery, **where: str) -> Page[Contribution]:
    where |= {"state": query.state} if query.state else {}
    select = _SELECT.filter_by(**where)
    return await paginate(db, _contribution, select, contributions.c.id, query, newest_first=True)


async def recipient_statuses(db: Db, ids: Sequence[str]) -> dict[str, RecipientStatus]:
    query = sa.text(
        """SELECT c.id, t.expires_at AS link_expires_at,
                  CASE WHEN t.id IS NULL THEN 'revoked' WHEN t.expires_at <= now() THEN 'expired'
                       ELSE 'working' END AS link,
                  coalesce((SELECT kind = 'fault' FROM contribution_turns
                            WHERE contribution_id = c.id AND task = c.finished_tasks + 1
                            ORDER BY id DESC LIMIT 1), false) AS is_stuck
           FROM contributions c
           LEFT JOIN tokens t ON t.contribution = c.id AND t.revoked_at IS NULL
           WHERE c.id = ANY(:ids)"""
    )
    rows = (await db.execute(query, {"ids": ids})).mappings()
    return {row["id"]: RecipientStatus.of(row) for row in rows}


async def attachments(db: Db, contribution_id: str) -> list[Attachment]:
    stored = await db.scalar(sa.select(contributions.c.attachments).filter_by(id=contribution_id))
    return [Attachment.of(attachment) for attachment in stored]


async def interviewer(db: Db, contribution_id: str) -> Interviewer | None:
    stored = await db.scalar(sa.select(contributions.c.interviewer).filter_by(id=contribution_id))
    return Interviewer.of(stored) if stored else None


async def task(db: Db, contribution_id: str, number: int) -> ExpertTask:
    select = sa.select(contribution_tasks.c.task)
    stored = await db.scalar(select.filter_by(contribution_id=contribution_id, number=number))
    return ExpertTask.of(stored)


async def with_response(db: Db, trial_id: str, positions: Sequence[int]) -> list[int]:
    """Keep those of the positions at which a Trial has a response for an expert to read."""
    # OFFSET 0 makes this one index lookup for each position, even if the statistics are stale.
    query = sa.text(
        """SELECT wanted FROM unnest(CAST(:positions AS int[])) AS wanted, LATERAL (
               SELECT FROM results WHERE trial_id = :trial AND position = wanted AND failure IS NULL
               OFFSET 0) AS found"""
    )
    return list(await db.scalars(query, {"trial": trial_id, "positions": positions}))


async def user_reads(db: Db, user: str, project: str) -> bool | None:
    """Tell whether a user can read the Project's results. Return None if there is no such user."""
    query = sa.text(
        """SELECT admin OR EXISTS (
               SELECT FROM members WHERE project = :project AND (user_key = :user OR group_key IN (
                   SELECT group_key FROM group_members WHERE user_key = :user)))
           FROM users WHERE key = :user AND NOT archived"""
    )
    reads: bool | None = await db.scalar(query, {"user": user, "project": project})
    return reads
