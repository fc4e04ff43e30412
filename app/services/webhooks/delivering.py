"""The job that makes one attempt at a delivery, and the sweep's part in the later ones."""

import time
from contextlib import suppress
from datetime import UTC, datetime
from http import HTTPStatus
from itertools import groupby

from app.adapters.logs import log
from app.domain.access.actors import SYSTEM
from app.domain.errors import Conflict, NotFound
from app.domain.webhooks.deliveries import DeliverEvent, ReceiverAnswer
from app.domain.webhooks.signing import signed_headers
from app.services.runtime import Caller, Runtime, Tx
from app.services.work import JobContext
from app.storage.webhooks import deliveries, webhooks

_DISABLED = ReceiverAnswer(error="The webhook is disabled, so nothing was sent.")


async def deliver_event(context: JobContext, payload: DeliverEvent) -> None:
    """A worker that dies before it has recorded the answer leaves the job to be done again."""
    # The import is deferred, so that a server without webhooks never loads the HTTP library.
    from app.adapters import receivers

    answer, url = _DISABLED, None
    # The webhook may have been removed, and `record_attempt` then only ends the job.
    with suppress(NotFound):
        async with context.reading() as tx:
            webhook = await webhooks.get(tx, context.job.subject)
            delivery, body = await deliveries.get(tx, webhook.id, payload.delivery_id)
            secrets = await webhooks.signing_secrets(tx, webhook.id)
        if webhook.enabled:
            headers = signed_headers(secrets, delivery.event_id, int(time.time()), body)
            url, networks = webhook.url, context.runtime.settings.webhook_networks
            answer = await receivers.post(url, headers, body, networks)
    async with context.writing() as tx:
        await record_attempt(context, tx, answer, url)


async def give_up(context: JobContext, reason: str) -> None:
    async with context.writing() as tx:
        answer = ReceiverAnswer(error=f"The attempt could not be made. {reason}")
        await record_attempt(context, tx, answer)


async def record_attempt(
    context: JobContext, tx: Tx, answer: ReceiverAnswer, url: str | None = None
) -> None:
    """Record what `url` answered, plan the next attempt if there is to be one, and end the job."""
    with suppress(NotFound):
        webhook = await webhooks.get(tx, context.job.subject, lock=True)
        delivery, _ = await deliveries.get(tx, webhook.id, context.job.payload["delivery_id"])
        # A 410 from a URL that has been replaced meanwhile says nothing of the new one.
        if answer.status == HTTPStatus.GONE and webhook.enabled and webhook.url == url:
            await webhooks.save(tx, webhook := webhook.but(enabled=False))
            await tx.audit(webhook.project, "webhook.disabled", webhook.id)
        delivery = delivery.after(answer, datetime.now(UTC), may_retry=webhook.enabled)
        await deliveries.save(tx, delivery)
        if delivery.state == "failed":
            log.warning("delivery failed", webhook=webhook.id, delivery=delivery.id)
    await context.finish(tx)


async def queue_due(runtime: Runtime) -> None:
    """Give a job to each delivery whose wait is over. A job cannot itself wait for hours."""
    async with runtime.database.connect() as db:
        if not await deliveries.any_due(db):
            return
    # The conflict is with a purge, and the next sweep takes what is left.
    with suppress(Conflict):
        async with Caller(runtime, SYSTEM).writing() as tx:
            due = sorted(await deliveries.take_due(tx))
            for (project, webhook_id), rows in groupby(due, lambda row: row[:2]):
                await tx.enqueue(
                    project, webhook_id, [DeliverEvent(delivery_id=r[2]) for r in rows]
                )
