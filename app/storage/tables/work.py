"""Background jobs, and the verdicts that they have paid for."""

import sqlalchemy as sa

from app.storage.tables import Key, Moment, created_at, metadata, project_column, required, serial

jobs = sa.Table(
    "jobs",
    metadata,
    serial(primary_key=True),
    required("lane", Key),
    required("kind", Key),
    project_column(),
    required("subject", Key, index=True),
    required("payload", sa.JSON),
    # Its place among the jobs that were added with it. Earlier places are claimed first.
    required("turn", sa.Integer),
    # When it may next be claimed: for a claimed job, the end of its lease.
    required("due_at", Moment),
    required("claimed", sa.Boolean, server_default=sa.false()),
    required("attempt", sa.Integer, server_default="0"),
    required("failures", sa.Integer, server_default="0"),
    sa.Column("last_error", sa.Text),
    sa.Index("jobs_in_turn", "lane", "turn", "id"),
)

verdicts = sa.Table(
    "verdicts",
    metadata,
    sa.Column("project", Key, primary_key=True),
    sa.Column("fingerprint", sa.LargeBinary, primary_key=True),
    required("met", sa.Boolean),
    required("rationale", sa.LargeBinary),
    required("trial_id", Key),
    created_at(),
    info={"append_only": True},
)
