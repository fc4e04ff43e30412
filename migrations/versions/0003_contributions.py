"""Expert Contributions and labels."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

KEY = sa.Text(collation="C")
MOMENT = sa.DateTime(timezone=True)
NOW = sa.text("now()")


def upgrade() -> None:
    op.create_table(
        "labels",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("trial_id", KEY, nullable=False),
        sa.Column("pair", sa.Integer(), nullable=False),
        sa.Column("labeller", KEY, nullable=False),
        sa.Column("passed", sa.Boolean()),
        sa.Column("comment", sa.Text()),
        sa.Column("made_by", KEY, nullable=False),
        sa.Column("source", KEY, nullable=False),
        sa.Column("blind", sa.Boolean(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("labels_by_pair", "labels", ["trial_id", "pair"])
    op.create_table(
        "contributions",
        sa.Column("id", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("benchmark", KEY, nullable=False),
        sa.Column("title", sa.Text(), nullable=False),
        sa.Column("objective", sa.Text(), nullable=False),
        sa.Column("recipient_name", sa.Text(), nullable=False),
        sa.Column("recipient_user", KEY),
        sa.Column("attachments", sa.JSON(), nullable=False),
        sa.Column("interviewer", sa.JSON()),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("task_count", sa.Integer(), nullable=False),
        sa.Column("finished_tasks", sa.Integer(), server_default="0", nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(
            ["project", "benchmark"], ["benchmarks.project", "benchmarks.key"], ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("contributions_by_benchmark", "contributions", ["project", "benchmark", "id"])
    op.create_index(op.f("ix_contributions_recipient_user"), "contributions", ["recipient_user"])
    op.create_table(
        "artifacts",
        sa.Column("id", KEY, nullable=False),
        sa.Column("contribution_id", KEY, nullable=False),
        sa.Column("task", sa.Integer(), nullable=False),
        sa.Column("proposed_by", sa.Text(), nullable=False),
        sa.Column("proposal", sa.JSON(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["contribution_id"], ["contributions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_artifacts_contribution_id"), "artifacts", ["contribution_id"])
    op.create_table(
        "contribution_answers",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("contribution_id", KEY, nullable=False),
        sa.Column("task", sa.Integer(), nullable=False),
        sa.Column("item", sa.Integer(), nullable=False),
        sa.Column("answer", sa.JSON(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["contribution_id"], ["contributions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("ix_contribution_answers_contribution_id"), "contribution_answers", ["contribution_id"]
    )
    op.create_table(
        "contribution_tasks",
        sa.Column("contribution_id", KEY, nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("task", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["contribution_id"], ["contributions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("contribution_id", "number"),
    )
    op.create_table(
        "contribution_turns",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("contribution_id", KEY, nullable=False),
        sa.Column("task", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("text", sa.JSON(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["contribution_id"], ["contributions.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("ix_contribution_turns_contribution_id"), "contribution_turns", ["contribution_id"]
    )
    op.create_table(
        "artifact_confirmations",
        sa.Column("id", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("artifact_id", KEY, nullable=False),
        sa.Column("task", sa.Integer(), nullable=False),
        sa.Column("decision", sa.Text(), nullable=False),
        sa.Column("edited", sa.JSON()),
        sa.Column("note", sa.Text()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["artifact_id"], ["artifacts.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        op.f("ix_artifact_confirmations_artifact_id"), "artifact_confirmations", ["artifact_id"]
    )
    op.create_table(
        "artifact_reconciliations",
        sa.Column("artifact_id", KEY, nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("edited", sa.JSON()),
        sa.Column("key", KEY),
        sa.Column("asset_id", KEY),
        sa.Column("note", sa.Text()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["artifact_id"], ["artifacts.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("artifact_id"),
    )
    op.execute("CALL protect('labels')")
    op.execute("CALL protect('contributions', 'state', 'finished_tasks')")
    op.execute("CALL protect('artifacts')")
    op.execute("CALL protect('contribution_answers')")
    op.execute("CALL protect('contribution_tasks')")
    op.execute("CALL protect('contribution_turns')")
    op.execute("CALL protect('artifact_confirmations')")
    op.execute("CALL protect('artifact_reconciliations')")
