"""Audits, and their reviews."""

import sqlalchemy as sa
from alembic import op

revision = "0020"
down_revision = "0019"


def upgrade() -> None:
    key = sa.Text(collation="C")

    def owner(name: str, target: str, *, index: bool = False) -> sa.Column[str]:
        reference = sa.ForeignKey(target, ondelete="CASCADE")
        return sa.Column(name, key, reference, nullable=False, index=index)

    op.create_table(
        "audits",
        sa.Column("id", key, primary_key=True),
        owner("project", "projects.key"),
        sa.Column("version_id", key, nullable=False, index=True),
        owner("trial_id", "trials.id", index=True),
        sa.Column("baseline_trial_id", key),
        sa.Column("size", sa.Integer(), nullable=False),
        sa.Column("seed", sa.BigInteger(), nullable=False),
        sa.Column("seed_given", sa.Boolean(), nullable=False),
        sa.Column("gates", sa.Boolean(), nullable=False),
        sa.Column("rubrics", sa.JSON(), nullable=False),
        sa.Column("positions", sa.JSON(), nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column(
            "created_at", sa.DateTime(timezone=True), nullable=False, server_default=sa.func.now()
        ),
    )
    op.create_table(
        "audit_reviews",
        owner("contribution_id", "contributions.id"),
        owner("audit_id", "audits.id", index=True),
        sa.PrimaryKeyConstraint("contribution_id"),
    )
    op.execute("CALL protect('audits')")
    op.execute("CALL protect('audit_reviews')")
