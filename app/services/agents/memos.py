"""The Project Memo. Only the routes and pages that show it to a manager may import this."""

from app.domain.agents.briefs import Memo, NewMemo
from app.services.runtime import Tx
from app.storage.agents import memos


async def save_memo(tx: Tx, project: str, new: NewMemo) -> Memo:
    await tx.audit(project, "memo.saved", project)
    return await memos.save(tx, project, new.text, tx.actor.name)
