"""Webhooks: the URLs to which a Project's events are posted."""

from datetime import datetime
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field, HttpUrl, ValidationError

from app.domain.errors import Conflict
from app.domain.model import Many, Model, View
from app.domain.webhooks.events import EventType

MAX_WEBHOOKS = 20


def _plain_url(text: str) -> str:
    """Normalize a URL as a browser does, which also spells out hosts such as `0x7f.1`."""
    try:
        url = HttpUrl(text)
    except ValidationError:
        raise ValueError("write a whole URL, such as https://example.com/hooks") from None
    if url.username or url.password:
        raise ValueError("remove the user name and password; the signature proves the sender")
    return str(url).partition("#")[0]


Url = Annotated[str, Field(max_length=2000), AfterValidator(_plain_url)]
EventTypes = Annotated[
    Many[EventType],
    Field(min_length=1, max_length=100),
    AfterValidator(lambda types: list(dict.fromkeys(types))),
]


class NewWebhook(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"url": "https://example.com/hooks", "events": ["evaluation.finished"]}]
        }
    )

    url: Url
    """Where the events are posted. It must lead to a public address, or to an allowed network."""
    events: EventTypes
    enabled: bool = True


class WebhookAmendment(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"enabled": False}]})

    url: Url | None = None
    events: EventTypes | None = None
    enabled: bool | None = None


class SecretRotation(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"overlap_hours": 24}]})

    overlap_hours: float = Field(24, ge=0, le=168)
    """For how long deliveries are signed with the old secret too."""


class Webhook(View):
    id: str
    project: str
    url: str
    events: list[EventType]
    enabled: bool
    """A disabled webhook is sent nothing. A receiver disables it by answering 410."""
    old_secret_expires_at: datetime | None
    """Until when the secret that was last replaced signs deliveries too."""
    author: str
    created_at: datetime

    def require_enabled(self) -> None:
        if not self.enabled:
            raise Conflict("webhook_disabled", "This webhook is disabled. Enable it first.")


class WebhookWithSecret(Webhook):
    secret: str | None = Field(repr=False)
    """The signing secret, which is shown once. It is null in an idempotent replay."""
