"""An expert's answers, and the turns of their conversations."""

from collections import defaultdict

from app.domain.experts.answers import ExpertAnswer, GivenAnswer
from app.domain.experts.conversations import Turn, TurnKind
from app.storage.database import Db
from app.storage.tables.experts import contribution_answers, contribution_turns


async def add(
    db: Db, contribution_id: str, task: int, item: int, answer: ExpertAnswer, author: str
) -> None:
    where = {"contribution_id": contribution_id, "task": task, "item": item}
    await db.insert(contribution_answers, **where, answer=answer, author=author)


async def given(db: Db, contribution_id: str, task: int) -> list[GivenAnswer]:
    """Oldest first, with those that were replaced."""
    rows = await db.rows(
        """SELECT *, id = max(id) OVER (PARTITION BY item) AS in_force
           FROM contribution_answers WHERE contribution_id = $1 AND task = $2 ORDER BY id""",
        *(contribution_id, task),
    )
    return [GivenAnswer.of(row) for row in rows]


async def in_force(db: Db, contribution_id: str, task: int, item: int) -> ExpertAnswer | None:
    stored = await db.value(
        """SELECT answer FROM contribution_answers WHERE id = (
               SELECT max(id) FILTER (WHERE item = $3) FROM contribution_answers
               WHERE contribution_id = $1 AND task = $2)""",
        *(contribution_id, task, item),
    )
    return None if stored is None else ExpertAnswer.of(stored)


async def answered(db: Db, contribution_id: str) -> dict[int, set[int]]:
    """For each Task, the items that have an answer."""
    query = """SELECT task, array_agg(DISTINCT item) FROM contribution_answers
               WHERE contribution_id = $1 GROUP BY task"""
    rows = await db.rows(query, contribution_id)
    return defaultdict(set, {task: set(items) for task, items in rows})


async def notes(db: Db, contribution_id: str, last_task: int, most: int) -> list[ExpertAnswer]:
    """The latest answers in force that have a comment or an expected answer, oldest first."""
    rows = await db.rows(
        """SELECT answer FROM contribution_answers WHERE id IN (
               SELECT max(id) FROM contribution_answers
               WHERE contribution_id = $1 AND task <= $2 GROUP BY task, item)
           AND coalesce(answer->>'comment', answer->>'expected') IS NOT NULL
           ORDER BY id DESC LIMIT $3""",
        *(contribution_id, last_task, most),
    )
    return [ExpertAnswer.of(row[0]) for row in reversed(rows)]


async def add_turn(
    db: Db, contribution_id: str, task: int, kind: TurnKind, text: str, author: str
) -> None:
    where = {"contribution_id": contribution_id, "task": task}
    await db.insert(contribution_turns, **where, kind=kind, text=text, author=author)


async def turns(db: Db, contribution_id: str, task: int) -> list[Turn]:
    query = "SELECT * FROM contribution_turns WHERE contribution_id = $1 AND task = $2 ORDER BY id"
    return [Turn.of(row) for row in await db.rows(query, contribution_id, task)]
