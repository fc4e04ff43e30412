"""The record of who changed what."""

from datetime import UTC, datetime
from typing import Annotated

from pydantic import AwareDatetime, Field

from app.domain.model import Json, Ref, View
from app.domain.paging import Paging

Instant = Annotated[
    AwareDatetime, Field(gt=datetime(1900, 1, 1, tzinfo=UTC), lt=datetime(9999, 1, 1, tzinfo=UTC))
]


class AuditEvent(View):
    id: int
    project: str | None
    """The Project's key, or null for an event that concerns the whole instance."""
    action: str
    subject: str
    """The id or key of what was acted on."""
    details: dict[str, Json]
    author: str
    token_id: str | None
    address: str | None
    created_at: datetime


class AuditQuery(Paging):
    action: Ref | None = None
    """A full action, such as `rubrics.approved`, or its prefix, such as `rubrics`."""
    subject: Ref | None = None
    author: Ref | None = None
    token_id: Ref | None = None
    since: Instant | None = None
    """List only events at or after this time."""
    until: Instant | None = None
    """List only events before this time."""


class InstanceAuditQuery(AuditQuery):
    project: Ref | None = None
