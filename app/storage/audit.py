"""The append-only audit log."""

from typing import Any

from app.domain.access import Actor
from app.storage.database import Db


async def add(
    db: Db, actor: Actor, project: str | None, action: str, subject: str, details: dict[str, Any]
) -> None:
    await db.execute(
        """INSERT INTO audit_events (project, action, subject, details, author, token_id, address)
           VALUES ($1, $2, $3, $4, $5, $6, $7)""",
        *(project, action, subject, details, actor.name, actor.token_id, actor.address),
    )
