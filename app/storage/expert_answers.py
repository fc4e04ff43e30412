"""An expert's answers, and the turns of their conversations."""

from app.domain.experts.answers import ExpertAnswer, GivenAnswer
from app.domain.experts.conversations import Turn, TurnKind
from app.storage.database import Db
from app.storage.tables.contributions import contribution_answers, contribution_turns


async def add(
    db: Db, contribution_id: str, task: int, item: int, answer: ExpertAnswer, author: str
) -> None:
    where = {"contribution_id": contribution_id, "task": task, "item": item}
    await db.insert(contribution_answers, **where, answer=answer, author=author)


async def given(db: Db, contribution_id: str, tasks: range) -> list[GivenAnswer]:
    """Oldest first."""
    rows = await db.rows(
        """SELECT *, id = max(id) OVER (PARTITION BY task, item) AS in_force
           FROM contribution_answers WHERE contribution_id = $1 AND task = ANY($2) ORDER BY id""",
        *(contribution_id, list(tasks)),
    )
    return [GivenAnswer.of(row) for row in rows]


async def add_turn(
    db: Db, contribution_id: str, task: int, kind: TurnKind, text: str, author: str
) -> None:
    where = {"contribution_id": contribution_id, "task": task}
    await db.insert(contribution_turns, **where, kind=kind, text=text, author=author)


async def turns(db: Db, contribution_id: str, task: int) -> list[Turn]:
    query = "SELECT * FROM contribution_turns WHERE contribution_id = $1 AND task = $2 ORDER BY id"
    return [Turn.of(row) for row in await db.rows(query, contribution_id, task)]
