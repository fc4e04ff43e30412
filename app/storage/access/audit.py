"""The append-only audit log."""

from typing import Any

import asyncpg
import sqlalchemy as sa

from app.domain.access.actors import Actor
from app.domain.access.audit import AuditEvent, AuditQuery
from app.domain.errors import NotFound
from app.domain.paging import Page
from app.storage.database import Db
from app.storage.tables.access import audit_events as events


async def add(
    db: Db, actor: Actor, project: str | None, action: str, subject: str, details: dict[str, Any]
) -> None:
    try:
        await db.execute(
            """INSERT INTO audit_events
                   (project, action, subject, details, author, token_id, address)
               VALUES ($1, $2, $3, $4, $5, $6, $7)""",
            *(project, action, subject, details, actor.name, actor.token_id, actor.address),
        )
    except asyncpg.ForeignKeyViolationError:
        # It was purged while this request was under way.
        raise NotFound("Project", project) from None


async def page(db: Db, project: str | None, query: AuditQuery) -> Page[AuditEvent]:
    exact = query.model_dump(include={"subject", "author", "token_id"}) | {"project": project}
    select = sa.select(events).filter_by(**{name: v for name, v in exact.items() if v is not None})
    if query.action:
        family = sa.func.starts_with(events.c.action, f"{query.action}.")
        select = select.where((events.c.action == query.action) | family)
    if query.since:
        select = select.where(events.c.created_at >= query.since)
    if query.until:
        select = select.where(events.c.created_at < query.until)
    return await db.page(AuditEvent, select, events.c.id, query, newest_first=True)
