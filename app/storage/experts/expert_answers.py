"""An expert's answers, and the turns of their conversations."""

from collections import defaultdict

import sqlalchemy as sa

from app.domain.experts.answers import ExpertAnswer, GivenAnswer
from app.domain.experts.conversations import Turn, TurnKind
from app.storage.database import Db
from app.storage.tables.experts import contribution_answers as answers
from app.storage.tables.experts import contribution_turns


async def add(
    db: Db, contribution_id: str, task: int, item: int, answer: ExpertAnswer, author: str
) -> None:
    where = {"contribution_id": contribution_id, "task": task, "item": item}
    await db.execute(answers.insert().values(**where, answer=answer, author=author))


async def given(db: Db, contribution_id: str, task: int) -> list[GivenAnswer]:
    """List a Task's answers, oldest first, with those that were replaced."""
    is_newest = answers.c.id == sa.func.max(answers.c.id).over(partition_by=answers.c.item)
    select = sa.select(answers, is_newest.label("in_force")).order_by(answers.c.id)
    result = await db.execute(select.filter_by(contribution_id=contribution_id, task=task))
    return [GivenAnswer.of(row) for row in result.mappings()]


async def in_force(db: Db, contribution_id: str, task: int, item: int) -> ExpertAnswer | None:
    query = sa.text(
        """SELECT answer FROM contribution_answers WHERE id = (
               SELECT max(id) FILTER (WHERE item = :item) FROM contribution_answers
               WHERE contribution_id = :contribution AND task = :task)"""
    )
    stored = await db.scalar(query, {"contribution": contribution_id, "task": task, "item": item})
    return None if stored is None else ExpertAnswer.of(stored)


async def answered(db: Db, contribution_id: str) -> dict[int, set[int]]:
    """For each Task, find the items that have an answer."""
    select = sa.select(answers.c.task, sa.func.array_agg(answers.c.item.distinct()))
    rows = await db.execute(select.filter_by(contribution_id=contribution_id).group_by("task"))
    return defaultdict(set, {task: set(items) for task, items in rows})


async def notes(db: Db, contribution_id: str, last_task: int, most: int) -> list[ExpertAnswer]:
    """List the latest answers in force with a comment or an expected answer, oldest first."""
    query = sa.text(
        """SELECT answer FROM contribution_answers WHERE id IN (
               SELECT max(id) FROM contribution_answers
               WHERE contribution_id = :contribution AND task <= :last_task GROUP BY task, item)
           AND coalesce(answer->>'comment', answer->>'expected') IS NOT NULL
           ORDER BY id DESC LIMIT :most"""
    )
    values = {"contribution": contribution_id, "last_task": last_task, "most": most}
    return [ExpertAnswer.of(note) for note in reversed((await db.scalars(query, values)).all())]


async def add_turn(
    db: Db, contribution_id: str, task: int, kind: TurnKind, text: str, author: str
) -> None:
    where = {"contribution_id": contribution_id, "task": task}
    await db.execute(
        contribution_turns.insert().values(**where, kind=kind, text=text, author=author)
    )


async def turns(db: Db, contribution_id: str, task: int) -> list[Turn]:
    select = sa.select(contribution_turns).filter_by(contribution_id=contribution_id, task=task)
    return [Turn.of(row) for row in (await db.execute(select.order_by("id"))).mappings()]
