"""Project Memos."""

from app.domain.agents.briefs import Memo
from app.storage.database import Db


async def get(db: Db, project: str) -> Memo:
    return Memo.of(await db.row("SELECT * FROM memos WHERE project = $1", project) or {})


async def save(db: Db, project: str, text: str, author: str) -> Memo:
    row = await db.one(
        """INSERT INTO memos VALUES ($1, $2, $3, now())
           ON CONFLICT (project) DO UPDATE SET text = $2, author = $3, updated_at = now()
           RETURNING *""",
        *(project, text, author),
    )
    return Memo.of(row)
