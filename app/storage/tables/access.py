"""Projects, and who may reach them."""

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import CIDR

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
    serial,
)

projects = sa.Table(
    "projects",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("name", sa.Text),
    sa.Column("description", sa.Text),
    required("archived", sa.Boolean, server_default=sa.false()),
    *authorship(),
    info={"mutable": ["name", "description", "archived"]},
)

users = sa.Table(
    "users",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("name", sa.Text),
    required("admin", sa.Boolean, server_default=sa.false()),
    required("archived", sa.Boolean, server_default=sa.false()),
    *authorship(),
    sa.Column("email", sa.Text),
    # These name the user at the identity provider.
    sa.Column("issuer", Key),
    sa.Column("subject", Key),
    sa.UniqueConstraint("issuer", "subject"),
)

groups = sa.Table(
    "groups",
    metadata,
    sa.Column("key", Key, primary_key=True),
    sa.Column("name", sa.Text),
    *authorship(),
)

group_members = sa.Table(
    "group_members",
    metadata,
    belongs_to("user_key", "users.key", primary_key=True),
    belongs_to("group_key", "groups.key", primary_key=True),
    required("from_provider", sa.Boolean, server_default=sa.false()),
)

members = sa.Table(
    "members",
    metadata,
    id_column(),
    project_column(),
    belongs_to("user_key", "users.key", nullable=True),
    belongs_to("group_key", "groups.key", nullable=True),
    required("role", sa.Text),
    *authorship(),
    sa.UniqueConstraint("user_key", "project"),
    sa.UniqueConstraint("group_key", "project"),
    sa.CheckConstraint("(user_key IS NULL) <> (group_key IS NULL)", name="user_or_group"),
)

tokens = sa.Table(
    "tokens",
    metadata,
    id_column(),
    required("hash", sa.LargeBinary, unique=True),
    required("name", sa.Text),
    belongs_to("user_key", "users.key", nullable=True),
    project_column(nullable=True),
    sa.Column("role", sa.Text),
    sa.Column("contribution", Key),
    sa.Column("expires_at", Moment),
    sa.Column("revoked_at", Moment),
    *authorship(),
    # It is set only where the issuer is narrowed.
    belongs_to("issuer_id", "tokens.id", nullable=True, index=True),
    # It stands for a company sign-in, and is deleted when that ends.
    required("is_sign_in", sa.Boolean, server_default=sa.false()),
)

ip_allowlist = sa.Table(
    "ip_allowlist",
    metadata,
    sa.Column("network", CIDR, primary_key=True),
    sa.Column("note", sa.Text),
    *authorship(),
)

audit_events = sa.Table(
    "audit_events",
    metadata,
    serial(primary_key=True),
    project_column(nullable=True),
    required("action", Key),
    required("subject", Key),
    required("details", Json),
    sa.Column("token_id", Key),
    sa.Column("address", sa.Text),
    *authorship(),
    sa.Index("audit_events_by_project", "project", "id"),
    info={"append_only": True},
)

idempotency_keys = sa.Table(
    "idempotency_keys",
    metadata,
    # It is empty for a request outside any Project.
    sa.Column("project", Key, primary_key=True),
    sa.Column("key", Key, primary_key=True),
    required("digest", Key),
    sa.Column("answer", sa.LargeBinary),
    created_at(),
)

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
