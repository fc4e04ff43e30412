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
    Reach,
    Recipient,
)
from app.domain.experts.tasks import ExpertTask
from app.domain.ids import new_id
from app.domain.paging import Page
from app.storage.database import Db, Row
from app.storage.tables.experts import contribution_tasks, contributions

_ARCHIVED = """(SELECT b.archived OR p.archived
                FROM benchmarks b JOIN projects p ON p.key = b.project
                WHERE b.project = contributions.project AND b.key = contributions.benchmark)"""
_COLUMNS = [column for column in contributions.c if column.name != "attachments"]
_SELECT = f"""SELECT {", ".join(column.name for column in _COLUMNS)}, {_ARCHIVED} AS archived
              FROM contributions WHERE id = $1"""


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
    await db.insert(
        contributions,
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
    records = [(contribution_id, task.number, task) for task in tasks]
    await db.copy(contribution_tasks, contribution_tasks.c.keys(), records)
    return await get(db, contribution_id)


async def get(db: Db, contribution_id: str, *, lock: bool = False) -> Contribution:
    """Whatever writes to a Contribution holds its lock."""
    if row := await db.row(_SELECT + " FOR NO KEY UPDATE" * lock, contribution_id):
        return _contribution(row)
    raise NotFound("Contribution", contribution_id)


async def save(db: Db, contribution: Contribution) -> None:
    await db.execute(
        "UPDATE contributions SET state = $2, finished_tasks = $3 WHERE id = $1",
        *(contribution.id, contribution.state, contribution.finished_tasks),
    )


async def page(db: Db, query: ContributionQuery, **where: str) -> Page[Contribution]:
    where |= {"state": query.state} if query.state else {}
    select = sa.select(*_COLUMNS, sa.literal_column(_ARCHIVED).label("archived")).filter_by(**where)
    rows, cursor = await db.page_rows(select, contributions.c.id, query, newest_first=True)
    return Page(items=[_contribution(row) for row in rows], next_cursor=cursor)


async def reach(db: Db, ids: Sequence[str]) -> dict[str, Reach]:
    rows = await db.rows(
        """SELECT c.id, t.expires_at AS link_expires_at,
                  CASE WHEN t.id IS NULL THEN 'revoked' WHEN t.expires_at <= now() THEN 'expired'
                       ELSE 'working' END AS link,
                  coalesce((SELECT kind = 'fault' FROM contribution_turns
                            WHERE contribution_id = c.id AND task = c.finished_tasks + 1
                            ORDER BY id DESC LIMIT 1), false) AS is_stuck
           FROM contributions c
           LEFT JOIN tokens t ON t.contribution = c.id AND t.revoked_at IS NULL
           WHERE c.id = ANY($1)""",
        ids,
    )
    return {row["id"]: Reach.of(row) for row in rows}


async def attachments(db: Db, contribution_id: str) -> list[Attachment]:
    stored = await db.value("SELECT attachments FROM contributions WHERE id = $1", contribution_id)
    return [Attachment.of(attachment) for attachment in stored]


async def interviewer(db: Db, contribution_id: str) -> Interviewer | None:
    stored = await db.value("SELECT interviewer FROM contributions WHERE id = $1", contribution_id)
    return Interviewer.of(stored) if stored else None


async def task(db: Db, contribution_id: str, number: int) -> ExpertTask:
    query = "SELECT task FROM contribution_tasks WHERE contribution_id = $1 AND number = $2"
    return ExpertTask.of(await db.value(query, contribution_id, number))


async def with_response(db: Db, trial_id: str, positions: Sequence[int]) -> list[int]:
    """Those of the positions at which a Trial has a response for an expert to read."""
    # A lateral join keeps to the index even when a bulk load has left the statistics stale.
    rows = await db.rows(
        """SELECT wanted FROM unnest($2::int[]) AS wanted, LATERAL (
               SELECT FROM results WHERE trial_id = $1 AND position = wanted AND failure IS NULL
               LIMIT 1) AS found""",
        *(trial_id, positions),
    )
    return [row[0] for row in rows]


async def user_reads(db: Db, user: str, project: str) -> bool | None:
    """Whether a user can read the Project's results. None when there is no such user."""
    reads: bool | None = await db.value(
        """SELECT admin OR EXISTS (
               SELECT FROM members WHERE project = $2 AND (user_key = $1 OR group_key IN (
                   SELECT group_key FROM group_members WHERE user_key = $1)))
           FROM users WHERE key = $1 AND NOT archived""",
        *(user, project),
    )
    return reads
