"""Deliveries: one event on its way to one webhook, and when it is tried again."""

import random
from datetime import datetime, timedelta
from typing import Literal, NamedTuple

from app.domain.jobs import JobPayload
from app.domain.model import Json, View
from app.domain.paging import Paging

DeliveryState = Literal["pending", "delivered", "failed"]

HISTORY = timedelta(days=30)

_HOUR = 3600
# This is the schedule that the specification suggests: ten attempts in a little over three days.
_WAITS = (5, 300, 1800, 2 * _HOUR, 5 * _HOUR, 10 * _HOUR, 14 * _HOUR, 20 * _HOUR, 24 * _HOUR)


class ReceiverAnswer(NamedTuple):
    status: int | None = None
    error: str | None = None
    retry_after: float | None = None


class DeliveryAttempt(View):
    at: datetime
    status: int | None
    """The receiver's HTTP status, or null if it gave none."""
    error: str | None
    """Why the attempt failed, or null if it succeeded."""


class Delivery(View):
    id: str
    webhook_id: str
    event_id: str
    """It is sent as `webhook-id`, and is the same in every attempt and redelivery."""
    type: str
    payload: dict[str, Json]
    """The body that is posted."""
    state: DeliveryState
    """A `pending` delivery will be tried, or tried again. A `failed` one can be redelivered."""
    attempts: list[DeliveryAttempt]
    next_attempt_at: datetime | None
    """When it is tried again. It is null while an attempt is queued or under way."""
    created_at: datetime

    def after(self, answer: ReceiverAnswer, now: datetime, *, may_retry: bool) -> "Delivery":
        attempt = DeliveryAttempt(at=now, status=answer.status, error=answer.error)
        tried = self.but(attempts=[*self.attempts, attempt], next_attempt_at=None)
        if answer.error is None:
            return tried.but(state="delivered")
        if not may_retry or len(self.attempts) >= len(_WAITS):
            return tried.but(state="failed")
        # The jitter keeps deliveries that failed together from coming back together.
        wait = _WAITS[len(self.attempts)] * random.uniform(1, 1.1)
        wait = max(wait, min(answer.retry_after or 0, _WAITS[-1]))
        return tried.but(next_attempt_at=now + timedelta(seconds=wait))


class DeliveryQuery(Paging):
    state: DeliveryState | None = None


class DeliverEvent(JobPayload):
    """Make one attempt. The subject is the webhook, so a slow receiver takes only a few slots."""

    kind = "deliver_event"
    lane = "webhooks"

    delivery_id: str
