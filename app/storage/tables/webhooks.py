"""Webhooks, and the deliveries of events to them."""

import sqlalchemy as sa

from app.storage.tables import (
    Json,
    Key,
    Moment,
    authorship,
    belongs_to,
    created_at,
    id_column,
    metadata,
    project_column,
    required,
)

webhooks = sa.Table(
    "webhooks",
    metadata,
    id_column(),
    project_column(index=True),
    required("url", sa.Text),
    required("events", sa.ARRAY(sa.Text)),
    required("enabled", sa.Boolean),
    # Signing needs the secret itself, so it cannot be stored as a hash.
    required("secret", sa.Text),
    sa.Column("old_secret", sa.Text),
    sa.Column("old_secret_expires_at", Moment),
    *authorship(),
    info={"path": ("webhook", "webhook")},
)

webhook_deliveries = sa.Table(
    "webhook_deliveries",
    metadata,
    id_column(),
    belongs_to("webhook_id", "webhooks.id"),
    required("event_id", Key),
    required("type", Key),
    # These are the exact bytes that are signed and sent.
    required("body", sa.LargeBinary),
    required("state", sa.Text, server_default="pending"),
    required("attempts", Json, server_default="[]"),
    # A pending delivery has either a job or this time, at which the sweep gives it one.
    sa.Column("next_attempt_at", Moment, index=True),
    created_at(),
    sa.Index("webhook_deliveries_in_order", "webhook_id", "id"),
    sa.Index("webhook_deliveries_by_age", "created_at"),
)
