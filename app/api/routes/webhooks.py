from fastapi import APIRouter

from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.idempotency import shown_once
from app.api.route import Route
from app.domain.paging import Page, Paging
from app.domain.webhooks.deliveries import Delivery, DeliveryQuery
from app.domain.webhooks.webhooks import (
    NewWebhook,
    SecretRotation,
    Webhook,
    WebhookAmendment,
    WebhookWithSecret,
)
from app.services.webhooks import webhooks
from app.storage.webhooks import deliveries
from app.storage.webhooks import webhooks as stored_webhooks

router = APIRouter(tags=["Webhooks"], route_class=Route, dependencies=[require("manager")])
WEBHOOKS, WEBHOOK = "/v1/projects/{project}/webhooks", "/v1/webhooks/{webhook}"

_USUAL = SecretRotation()


@router.post(WEBHOOKS, status_code=201, dependencies=[shown_once("secret")])
async def create_webhook(tx: WriteTx, project: str, new: NewWebhook) -> WebhookWithSecret:
    """Have the Project's events posted to a URL. The signing secret is shown only now."""
    return await webhooks.create_webhook(tx, project, new)


@router.get(WEBHOOKS)
async def list_webhooks(tx: ReadTx, project: str, paging: InQuery[Paging]) -> Page[Webhook]:
    """List the Project's webhooks, oldest first and without their secrets."""
    return await stored_webhooks.page(tx, project, paging)


@router.get(WEBHOOK)
async def get_webhook(tx: ReadTx, webhook: str) -> Webhook:
    """Get a webhook, without its secret."""
    return await stored_webhooks.get(tx, webhook)


@router.patch(WEBHOOK)
async def amend_webhook(tx: WriteTx, webhook: str, amendment: WebhookAmendment) -> Webhook:
    """Change a webhook's URL or events, or enable or disable it."""
    return await webhooks.amend_webhook(tx, webhook, amendment)


@router.delete(WEBHOOK)
async def remove_webhook(tx: WriteTx, webhook: str) -> Webhook:
    """Remove a webhook, with its history and the deliveries that are still pending."""
    return await webhooks.remove_webhook(tx, webhook)


@router.post(f"{WEBHOOK}/rotate-secret", dependencies=[shown_once("secret")])
async def rotate_webhook_secret(
    tx: WriteTx, webhook: str, rotation: SecretRotation = _USUAL
) -> WebhookWithSecret:
    """Replace the signing secret. For a while, deliveries are signed with the old one too."""
    return await webhooks.rotate_secret(tx, webhook, rotation)


@router.post(f"{WEBHOOK}/test", status_code=201)
async def send_test_event(tx: WriteTx, webhook: str) -> Delivery:
    """Queue a `webhook.test` event for this webhook."""
    return await webhooks.send_test_event(tx, webhook)


@router.get(f"{WEBHOOK}/deliveries")
async def list_deliveries(
    tx: ReadTx, webhook: str, query: InQuery[DeliveryQuery]
) -> Page[Delivery]:
    """List a webhook's deliveries of the last 30 days with their attempts, newest first."""
    return await deliveries.page(tx, webhook, query)


@router.post(f"{WEBHOOK}/deliveries/{{delivery_id}}/redeliver", status_code=201)
async def redeliver_event(tx: WriteTx, webhook: str, delivery_id: str) -> Delivery:
    """Queue a delivery's event again, with the same body and `webhook-id`."""
    return await webhooks.redeliver(tx, webhook, delivery_id)
