"""Goals, with their candidates, receipts and chronology."""

import sqlalchemy as sa

from app.storage.tables import (
    Json,
    Key,
    authorship,
    belongs_to,
    id_column,
    metadata,
    project_column,
    required,
    serial,
)

goals = sa.Table(
    "goals",
    metadata,
    id_column(),
    project_column(index=True),
    required("benchmark", Key),
    belongs_to("version_id", "benchmark_versions.id", index=True),
    required("contract", Json),
    # Positions of the development Cases, and of the held-out ones.
    required("split", Json),
    required("session", Json),
    sa.Column("outcome", sa.Text),
    sa.Column("claim", Json),
    *authorship(),
    info={"mutable": ["session", "outcome", "claim"], "path": ("goal", "Goal")},
)

goal_candidates = sa.Table(
    "goal_candidates",
    metadata,
    belongs_to("goal_id", "goals.id", primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    required("status", sa.Text),
    sa.Column("reason", Json),
    required("proposal", Json),
    info={"mutable": ["status", "reason"]},
)

goal_receipts = sa.Table(
    "goal_receipts",
    metadata,
    belongs_to("goal_id", "goals.id", primary_key=True),
    serial(primary_key=True),
    required("receipt", Json),
    required("positions", Json),
    required("readings", Json),
    required("evaluations", sa.Integer),
    info={"append_only": True},
)

goal_events = sa.Table(
    "goal_events",
    metadata,
    belongs_to("goal_id", "goals.id", primary_key=True),
    serial(primary_key=True),
    required("kind", sa.Text),
    required("text", Json),
    sa.Column("candidate", sa.Integer),
    *authorship(),
    info={"append_only": True},
)
