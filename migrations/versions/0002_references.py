"""Reference Materials and drafted Cases."""

import sqlalchemy as sa
from alembic import op
from sqlalchemy.dialects import postgresql

revision = "0002"
down_revision = "0001"

KEY = sa.Text(collation="C")
MOMENT = sa.DateTime(timezone=True)
NOW = sa.text("now()")


def upgrade() -> None:
    op.create_table(
        "case_draftings",
        sa.Column("id", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("request", sa.JSON(), nullable=False),
        sa.Column("sources", sa.JSON(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("outcome", sa.JSON()),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("created_at", MOMENT, server_default=NOW, nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index("case_draftings_by_project", "case_draftings", ["project", "id"])
    op.create_table(
        "reference_blocks",
        sa.Column("id", KEY, nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("material_id", KEY, nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("file", sa.Text(), nullable=False),
        sa.Column("page", sa.Integer()),
        sa.Column("heading", sa.Text()),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("words", postgresql.TSVECTOR(), nullable=False),
        sa.ForeignKeyConstraint(["material_id"], ["assets.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(
        "reference_blocks_by_word", "reference_blocks", ["words"], postgresql_using="gin"
    )
    op.create_index(
        "reference_blocks_in_order", "reference_blocks", ["material_id", "position"], unique=True
    )
    op.create_table(
        "case_drafts",
        sa.Column("id", KEY, nullable=False),
        sa.Column("drafting_id", KEY, nullable=False),
        sa.Column("content", sa.JSON()),
        sa.Column("fault", sa.JSON()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("case_id", KEY),
        sa.Column("decided_by", sa.Text()),
        sa.ForeignKeyConstraint(["drafting_id"], ["case_draftings.id"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("id"),
    )
    op.create_index(op.f("ix_case_drafts_drafting_id"), "case_drafts", ["drafting_id"])
    op.execute("CALL protect('case_draftings', 'state', 'outcome')")
    op.execute("CALL protect('reference_blocks')")
    op.execute("CALL protect('case_drafts', 'status', 'case_id', 'decided_by')")
