"""What each Benchmark leaves out, and the bases that benchmark files are merged against."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"

KEY = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "benchmark_selections",
        sa.Column("project", KEY, nullable=False),
        sa.Column("benchmark", KEY, nullable=False),
        sa.Column("selection", sa.LargeBinary(), nullable=False),
        _of_benchmark(),
        sa.PrimaryKeyConstraint("project", "benchmark"),
    )
    op.create_table(
        "merge_bases",
        sa.Column("project", KEY, nullable=False),
        sa.Column("benchmark", KEY, nullable=False),
        sa.Column("holder", KEY, nullable=False),
        sa.Column("base", sa.LargeBinary(), nullable=False),
        sa.Column("settled_at", sa.DateTime(timezone=True)),
        _of_benchmark(),
        sa.PrimaryKeyConstraint("project", "benchmark", "holder"),
    )


def _of_benchmark() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["project", "benchmark"], ["benchmarks.project", "benchmarks.key"], ondelete="CASCADE"
    )
