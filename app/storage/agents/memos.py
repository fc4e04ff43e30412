"""Project Memos."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.agents.briefs import Memo
from app.storage.database import Db
from app.storage.tables.agents import memos


async def get(db: Db, project: str) -> Memo:
    result = await db.execute(sa.select(memos).filter_by(project=project))
    return Memo.of(result.mappings().first() or {})


async def save(db: Db, project: str, text: str, author: str) -> Memo:
    memo = {"text": text, "author": author, "updated_at": sa.func.now()}
    statement = insert(memos).values(project=project, **memo)
    upsert = statement.on_conflict_do_update(index_elements=["project"], set_=memo)
    return Memo.of((await db.execute(upsert.returning(memos))).mappings().one())
