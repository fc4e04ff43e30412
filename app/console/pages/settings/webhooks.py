"""A Project's webhooks, and each one's deliveries. A new secret is the answer to its POST."""

from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.pages.settings import SETTINGS
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.domain.model import Params
from app.domain.paging import Paging
from app.domain.webhooks.deliveries import DeliveryQuery
from app.domain.webhooks.events import EVENT_TYPES, EVENTS
from app.domain.webhooks.webhooks import NewWebhook, SecretRotation, WebhookAmendment
from app.services.webhooks import webhooks
from app.storage.access import projects
from app.storage.webhooks import deliveries
from app.storage.webhooks import webhooks as stored_webhooks

router = APIRouter(route_class=PageRoute, dependencies=[require("manager")])
WEBHOOKS, WEBHOOK = f"{SETTINGS}/webhooks", "/console/webhooks/{webhook}"

_MEANINGS = {name: EVENTS[name].__doc__ for name in EVENT_TYPES}


class Subscription(Params):
    url: str = ""
    events: list[str] = Field(default_factory=list)
    shown_url: str = ""
    shown_events: list[str] = Field(default_factory=list)


class Switch(Params):
    enabled: bool


class Overlap(Params):
    overlap_hours: float


class DeliveryPaging(DeliveryQuery):
    limit: int = Field(25, ge=1, le=100)


SubscriptionForm = Annotated[Subscription, fields_as(Subscription)]


@router.get(WEBHOOKS)
async def list_webhooks(tx: ReadTx, project: str) -> Screen:
    return Screen(
        "settings/webhooks.html",
        webhooks=(await stored_webhooks.page(tx, project, Paging())).items,
        is_archived=(await projects.get(tx, project)).archived,
        meanings=_MEANINGS,
    )


@router.post(WEBHOOKS)
async def create_webhook(tx: WriteTx, project: str, form: SubscriptionForm) -> Screen:
    new = validated(NewWebhook, url=form.url, events=form.events)
    created = await webhooks.create_webhook(tx, project, new)
    return Screen("settings/webhook_secret.html", webhook=created)


@router.get(WEBHOOK)
async def show_webhook(
    tx: ReadTx, webhook: str, query: Annotated[DeliveryPaging, fields_as(DeliveryPaging)]
) -> Screen:
    return Screen(
        "settings/webhook.html",
        webhook=await stored_webhooks.get(tx, webhook),
        deliveries=await deliveries.page(tx, webhook, query),
        state=query.state,
        meanings=_MEANINGS,
    )


@router.post(WEBHOOK)
async def save_webhook(tx: WriteTx, webhook: str, form: SubscriptionForm) -> Response:
    """Save only what was edited, so that another manager's change to the rest stays."""
    amendment = validated(
        WebhookAmendment,
        url=None if form.url == form.shown_url else form.url,
        events=None if {*form.events} == {*form.shown_events} else form.events,
    )
    await webhooks.amend_webhook(tx, webhook, amendment)
    return see_other(f"{WEBHOOK}?saved=true".format(webhook=webhook))


@router.post(f"{WEBHOOK}/switch")
async def switch_webhook(
    tx: WriteTx, webhook: str, form: Annotated[Switch, fields_as(Switch)]
) -> Response:
    await webhooks.amend_webhook(tx, webhook, WebhookAmendment(enabled=form.enabled))
    return see_other(WEBHOOK.format(webhook=webhook))


@router.post(f"{WEBHOOK}/rotate-secret")
async def rotate_webhook_secret(
    tx: WriteTx, webhook: str, form: Annotated[Overlap, fields_as(Overlap)]
) -> Screen:
    rotated = await webhooks.rotate_secret(tx, webhook, validated(SecretRotation, **dict(form)))
    return Screen("settings/webhook_secret.html", webhook=rotated)


@router.post(f"{WEBHOOK}/test")
async def send_test_event(tx: WriteTx, webhook: str) -> Response:
    await webhooks.send_test_event(tx, webhook)
    return see_other(WEBHOOK.format(webhook=webhook))


@router.post(f"{WEBHOOK}/deliveries/{{delivery_id}}/redeliver")
async def redeliver_event(tx: WriteTx, webhook: str, delivery_id: str) -> Response:
    await webhooks.redeliver(tx, webhook, delivery_id)
    return see_other(WEBHOOK.format(webhook=webhook))


@router.post(f"{WEBHOOK}/remove")
async def remove_webhook(tx: WriteTx, webhook: str) -> Response:
    removed = await webhooks.remove_webhook(tx, webhook)
    return see_other(WEBHOOKS.format(project=removed.project))
