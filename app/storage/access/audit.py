"""The append-only audit log."""

from typing import Any

import sqlalchemy as sa

from app.domain.access.actors import Actor
from app.domain.access.audit import AuditEvent, AuditQuery
from app.domain.errors import NotFound
from app.domain.paging import Page
from app.storage.database import Db
from app.storage.outages import FOREIGN_KEY_VIOLATION, sqlstate
from app.storage.queries import paginate
from app.storage.tables.access import audit_events as events


async def add(
    db: Db, actor: Actor, project: str | None, action: str, subject: str, details: dict[str, Any]
) -> None:
    event = {"project": project, "action": action, "subject": subject, "details": details}
    by = {"author": actor.name, "token_id": actor.token_id, "address": actor.address}
    try:
        await db.execute(events.insert(), event | by)
    except sa.exc.IntegrityError as error:
        if sqlstate(error) != FOREIGN_KEY_VIOLATION:
            raise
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
    return await paginate(db, AuditEvent.of, select, events.c.id, query, newest_first=True)
