"""What a manager does with webhooks."""

from datetime import timedelta
from urllib.parse import urlsplit

from app.domain.errors import Conflict
from app.domain.webhooks.addresses import require_allowed_host
from app.domain.webhooks.deliveries import Delivery
from app.domain.webhooks.events import PingData, WebhookTested
from app.domain.webhooks.signing import new_signing_secret
from app.domain.webhooks.webhooks import (
    MAX_WEBHOOKS,
    NewWebhook,
    SecretRotation,
    Webhook,
    WebhookAmendment,
    WebhookWithSecret,
)
from app.services.access.projects import require_open_project
from app.services.runtime import Tx
from app.services.webhooks import events
from app.storage import jobs
from app.storage.webhooks import deliveries, webhooks


async def create_webhook(tx: Tx, project: str, new: NewWebhook) -> WebhookWithSecret:
    require_allowed_host(new.url, tx.runtime.settings.webhook_networks)
    await require_open_project(tx, project)
    await tx.lock("webhooks", project)
    if await webhooks.count(tx, project) >= MAX_WEBHOOKS:
        detail = f"A Project has {MAX_WEBHOOKS} webhooks at most. Remove one first."
        raise Conflict("too_many_webhooks", detail)
    secret = new_signing_secret()
    webhook = await webhooks.add(tx, project, new, secret, tx.actor.name)
    await _audit_settings(tx, "webhook.created", webhook)
    return WebhookWithSecret.of(webhook, secret=secret)


async def amend_webhook(tx: Tx, webhook_id: str, amendment: WebhookAmendment) -> Webhook:
    before = await webhooks.get(tx, webhook_id, lock=True)
    webhook = before.model_copy(update=amendment.model_dump(exclude_none=True))
    if webhook.url != before.url:
        require_allowed_host(webhook.url, tx.runtime.settings.webhook_networks)
    await webhooks.save(tx, webhook)
    await _audit_settings(tx, "webhook.amended", webhook)
    return webhook


async def rotate_secret(tx: Tx, webhook_id: str, rotation: SecretRotation) -> WebhookWithSecret:
    secret, overlap = new_signing_secret(), timedelta(hours=rotation.overlap_hours)
    await webhooks.replace_secret(tx, webhook_id, secret, overlap)
    webhook = await webhooks.get(tx, webhook_id)
    await tx.audit(webhook.project, "webhook.secret_rotated", webhook_id, **dict(rotation))
    return WebhookWithSecret.of(webhook, secret=secret)


async def remove_webhook(tx: Tx, webhook_id: str) -> Webhook:
    webhook = await webhooks.get(tx, webhook_id, lock=True)
    await webhooks.remove(tx, webhook_id)
    await jobs.cancel(tx, webhook_id)
    await _audit_settings(tx, "webhook.removed", webhook)
    return webhook


async def send_test_event(tx: Tx, webhook_id: str) -> Delivery:
    webhook = await webhooks.get(tx, webhook_id, lock=True)
    webhook.require_enabled()
    event = WebhookTested(data=PingData(project=webhook.project, webhook_id=webhook_id))
    (delivery,) = await events.send(tx, [webhook_id], event)
    await tx.audit(webhook.project, "webhook.tested", webhook_id)
    return delivery


async def redeliver(tx: Tx, webhook_id: str, delivery_id: str) -> Delivery:
    """Send a delivery's event again, as a new delivery. The first keeps its history."""
    webhook = await webhooks.get(tx, webhook_id, lock=True)
    first, body = await deliveries.get(tx, webhook_id, delivery_id)
    webhook.require_enabled()
    (delivery,) = await deliveries.add(tx, [webhook_id], first.event_id, first.type, body)
    await events.queue(tx, webhook.project, delivery)
    await tx.audit(webhook.project, "webhook.redelivered", webhook_id, event_id=first.event_id)
    return delivery


async def _audit_settings(tx: Tx, action: str, webhook: Webhook) -> None:
    # Many services put a credential in the URL's path, so only the host is kept for good.
    details = {"events": webhook.events, "enabled": webhook.enabled}
    await tx.audit(
        webhook.project, action, webhook.id, host=urlsplit(webhook.url).netloc, **details
    )
