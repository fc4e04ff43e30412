"""A failed state for jobs, and the history of their attempts."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"

KEY = sa.Text(collation="C")
MOMENT = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.add_column("jobs", sa.Column("claimed_at", MOMENT))
    op.add_column("jobs", sa.Column("failed_at", MOMENT))
    op.create_table(
        "job_attempts",
        sa.Column("id", sa.BigInteger(), sa.Identity(), primary_key=True),
        sa.Column("job_id", sa.BigInteger(), nullable=False),
        sa.Column("attempt", sa.Integer(), nullable=False),
        sa.Column("kind", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("subject", KEY, nullable=False),
        sa.Column("started_at", MOMENT),
        sa.Column("ended_at", MOMENT, nullable=False),
        sa.Column("outcome", KEY, nullable=False),
        sa.Column("error", sa.Text()),
    )
    op.create_index(op.f("ix_job_attempts_ended_at"), "job_attempts", ["ended_at"])
