"""Webhooks. Only `signing_secrets` reads a secret."""

from datetime import timedelta

import sqlalchemy as sa

from app.domain.errors import NotFound
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.domain.webhooks.webhooks import NewWebhook, Webhook
from app.storage.database import Db
from app.storage.queries import paginate
from app.storage.tables.webhooks import webhooks

_COLUMNS = [webhooks.c[name] for name in Webhook.model_fields]
# Every evaluation runs this as it ends. The lock keeps a webhook until its deliveries commit.
_SUBSCRIBERS = (
    sa.select(webhooks.c.id)
    .filter_by(project=sa.bindparam("project"), enabled=True)
    .where(sa.bindparam("type", type_=sa.Text) == sa.any_(webhooks.c.events))
    .with_for_update(read=True, key_share=True)
)


async def add(db: Db, project: str, new: NewWebhook, secret: str, author: str) -> Webhook:
    values = dict(new, id=new_id("webhook"), project=project, secret=secret, author=author)
    added = await db.execute(webhooks.insert().values(values).returning(*_COLUMNS))
    return Webhook.of(added.mappings().one())


async def get(db: Db, webhook_id: str, *, lock: bool = False) -> Webhook:
    """Whatever changes a webhook, or records an attempt to reach it, takes its lock first."""
    select = sa.select(*_COLUMNS).filter_by(id=webhook_id)
    if lock:
        select = select.with_for_update(key_share=True)
    if row := (await db.execute(select)).mappings().first():
        return Webhook.of(row)
    raise NotFound("webhook", webhook_id)


async def page(db: Db, project: str, paging: Paging) -> Page[Webhook]:
    select = sa.select(*_COLUMNS).filter_by(project=project)
    return await paginate(db, Webhook.of, select, webhooks.c.id, paging)


async def count(db: Db, project: str) -> int:
    return int(await db.scalar(sa.select(sa.func.count()).where(webhooks.c.project == project)))


async def subscribers(db: Db, project: str, event_type: str) -> list[str]:
    return list(await db.scalars(_SUBSCRIBERS, {"project": project, "type": event_type}))


async def save(db: Db, webhook: Webhook) -> None:
    changes = {"url": webhook.url, "events": webhook.events, "enabled": webhook.enabled}
    await db.execute(webhooks.update().filter_by(id=webhook.id).values(changes))


async def replace_secret(db: Db, webhook_id: str, secret: str, overlap: timedelta) -> None:
    update = webhooks.update().filter_by(id=webhook_id)
    expiry = sa.func.now() + overlap
    await db.execute(
        update.values(secret=secret, old_secret=webhooks.c.secret, old_secret_expires_at=expiry)
    )


async def signing_secrets(db: Db, webhook_id: str) -> list[str]:
    old = sa.case((webhooks.c.old_secret_expires_at > sa.func.now(), webhooks.c.old_secret))
    rows = await db.execute(sa.select(webhooks.c.secret, old).filter_by(id=webhook_id))
    return [secret for secret in rows.one() if secret]


async def remove(db: Db, webhook_id: str) -> None:
    await db.execute(webhooks.delete().filter_by(id=webhook_id))
