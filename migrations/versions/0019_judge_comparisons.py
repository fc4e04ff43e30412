"""Judge comparisons, and what their contenders answered."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects.postgresql import ARRAY

revision = "0019"
down_revision = "0018"

KEY = sa.Text(collation="C")


def upgrade() -> None:
    project = sa.ForeignKey("projects.key", ondelete="CASCADE")
    version = sa.ForeignKey("benchmark_versions.id", ondelete="CASCADE")
    op.create_table(
        "judge_comparisons",
        sa.Column("id", KEY, primary_key=True),
        sa.Column("project", KEY, project, nullable=False, index=True),
        sa.Column("version_id", KEY, version, nullable=False, index=True),
        sa.Column("trial_ids", sa.JSON(), nullable=False),
        sa.Column("labels", sa.Text(), nullable=False),
        sa.Column("pinned_labels", sa.JSON(), nullable=False),
        sa.Column("contenders", sa.JSON(), nullable=False),
        sa.Column("rubric_keys", ARRAY(sa.Text()), nullable=False),
        sa.Column("contender_digests", ARRAY(sa.Text()), nullable=False),
        sa.Column("estimate", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("causes", sa.JSON(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column(
            "created_at", sa.DateTime(timezone=True), server_default=sa.func.now(), nullable=False
        ),
    )
    comparison = sa.ForeignKey("judge_comparisons.id", ondelete="CASCADE")
    op.create_table(
        "contender_answers",
        sa.Column("comparison_id", KEY, comparison, primary_key=True),
        sa.Column("contender", sa.Integer(), primary_key=True),
        sa.Column("item", sa.Integer(), primary_key=True),
        sa.Column("passed", sa.Boolean()),
        sa.Column("value", sa.Double()),
        sa.Column("rationale", sa.LargeBinary(), nullable=False),
        sa.Column("tokens", sa.BigInteger()),
        sa.Column("cost", sa.Double()),
        sa.Column("seconds", sa.Double()),
    )
    op.execute("CALL protect('judge_comparisons', 'state', 'causes')")
