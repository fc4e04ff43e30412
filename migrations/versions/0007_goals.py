"""Goals, their candidates, receipts and events."""

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

KEY = sa.Text(collation="C")
MOMENT = sa.DateTime(timezone=True)
NOW = sa.text("now()")


def upgrade() -> None:
    op.create_table(
        "goals",
        sa.Column("id", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("benchmark", KEY, nullable=False),
        sa.Column("version_id", KEY, nullable=False),
        sa.Column("contract", sa.JSON(), nullable=False),
        sa.Column("split", sa.JSON(), nullable=False),
        sa.Column("session", sa.JSON(), nullable=False),
        sa.Column("outcome", sa.Text()),
        sa.Column("claim", sa.JSON()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.ForeignKeyConstraint(["version_id"], ["benchmark_versions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_goals_project"), "goals", ["project"])
    op.create_index(op.f("ix_goals_version_id"), "goals", ["version_id"])
    op.create_table(
        "goal_candidates",
        sa.Column("goal_id", KEY, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("reason", sa.JSON()),
        sa.Column("proposal", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["goal_id"], ["goals.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("goal_id", "number"),
    )
    op.create_table(
        "goal_events",
        sa.Column("goal_id", KEY, nullable=False),
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.JSON(), nullable=False),
        sa.Column("candidate", sa.Integer()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["goal_id"], ["goals.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("goal_id", "id"),
    )
    op.create_table(
        "goal_receipts",
        sa.Column("goal_id", KEY, nullable=False),
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("receipt", sa.JSON(), nullable=False),
        sa.Column("positions", sa.JSON(), nullable=False),
        sa.Column("readings", sa.JSON(), nullable=False),
        sa.Column("evaluations", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(["goal_id"], ["goals.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("goal_id", "id"),
    )
    op.execute("CALL protect('goals', 'session', 'outcome', 'claim')")
    op.execute("CALL protect('goal_candidates', 'status', 'reason')")
    op.execute("CALL protect('goal_events')")
    op.execute("CALL protect('goal_receipts')")
