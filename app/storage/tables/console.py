"""Browsers that are signed in."""

import sqlalchemy as sa

from app.storage.tables import Moment, belongs_to, created_at, metadata, required

console_sessions = sa.Table(
    "console_sessions",
    metadata,
    sa.Column("hash", sa.LargeBinary, primary_key=True),
    belongs_to("token_id", "tokens.id"),
    # A sign-in link, which opens no page and is exchanged for a session once.
    required("is_link", sa.Boolean),
    required("expires_at", Moment),
    created_at(),
)
