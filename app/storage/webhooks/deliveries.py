"""The deliveries of events, which are also their history."""

from collections.abc import Sequence

import sqlalchemy as sa
from pydantic_core import from_json

from app.domain.errors import NotFound
from app.domain.ids import new_id
from app.domain.paging import Page
from app.domain.webhooks.deliveries import HISTORY, Delivery, DeliveryQuery
from app.storage.database import Db, Row
from app.storage.queries import paginate
from app.storage.tables.webhooks import webhook_deliveries as deliveries
from app.storage.tables.webhooks import webhooks

_DUE = sa.select(deliveries.c.id).where(deliveries.c.next_attempt_at <= sa.func.now())
# These bound the work of one sweep, and of one pruning.
_MAX_DUE, _MAX_PRUNED = 200, 10_000


def _delivery(row: Row) -> Delivery:
    return Delivery.of(row, payload=from_json(row["body"]))


async def add(
    db: Db, webhook_ids: Sequence[str], event_id: str, event_type: str, body: bytes
) -> list[Delivery]:
    event = {"event_id": event_id, "type": event_type, "body": body}
    rows = [{"id": new_id("delivery"), "webhook_id": each, **event} for each in webhook_ids]
    added = await db.execute(deliveries.insert().values(rows).returning(deliveries))
    return [_delivery(row) for row in added.mappings()]


async def get(db: Db, webhook_id: str, delivery_id: str) -> tuple[Delivery, bytes]:
    """Read a delivery, and the exact bytes of its body."""
    select = deliveries.select().filter_by(id=delivery_id, webhook_id=webhook_id)
    if row := (await db.execute(select)).mappings().first():
        return _delivery(row), row["body"]
    raise NotFound("delivery", delivery_id)


async def page(db: Db, webhook_id: str, query: DeliveryQuery) -> Page[Delivery]:
    select = deliveries.select().filter_by(webhook_id=webhook_id)
    if query.state:
        select = select.filter_by(state=query.state)
    return await paginate(db, _delivery, select, deliveries.c.id, query, newest_first=True)


async def save(db: Db, delivery: Delivery) -> None:
    changes = {name: getattr(delivery, name) for name in ("state", "attempts", "next_attempt_at")}
    await db.execute(deliveries.update().filter_by(id=delivery.id).values(changes))


async def any_due(db: Db) -> bool:
    return bool(await db.scalar(sa.select(_DUE.exists())))


async def take_due(db: Db) -> list[tuple[str, str, str]]:
    """Take deliveries whose wait is over. Return the Project, the webhook and the id of each."""
    due = _DUE.order_by(deliveries.c.next_attempt_at).limit(_MAX_DUE)
    is_taken = deliveries.c.id.in_(due.with_for_update(skip_locked=True).correlate(None))
    update = deliveries.update().where(is_taken, deliveries.c.webhook_id == webhooks.c.id)
    named = webhooks.c.project, deliveries.c.webhook_id, deliveries.c.id
    rows = await db.execute(update.values(next_attempt_at=None).returning(*named))
    return [(project, webhook_id, delivery_id) for project, webhook_id, delivery_id in rows]


async def prune(db: Db) -> None:
    is_old = deliveries.c.created_at < sa.func.now() - HISTORY
    old = sa.select(deliveries.c.id).where(is_old, deliveries.c.state != "pending")
    await db.execute(
        deliveries.delete().where(deliveries.c.id.in_(old.limit(_MAX_PRUNED).correlate(None)))
    )
