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
        sa.Column("id", KEY, primary_key=True),
        sa.Column("number", sa.BigInteger(), sa.Identity(), nullable=False),
        sa.Column("project", KEY, nullable=False),
        sa.Column("benchmark", KEY, nullable=False),
        sa.Column("holder", KEY, nullable=False),
        sa.Column("author", sa.Text(), nullable=False),
        sa.Column("parents", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("origin", KEY),
        sa.Column("kept", sa.Boolean(), nullable=False),
        sa.Column("commits", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("commit", sa.Text()),
        sa.Column("committed_at", sa.DateTime(timezone=True)),
        sa.Column("settled", sa.Boolean(), nullable=False),
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("base", sa.LargeBinary(), nullable=False),
        _of_benchmark(),
    )
    op.create_index("merge_bases_of_holder", "merge_bases", ["project", "benchmark", "holder"])


def _of_benchmark() -> sa.ForeignKeyConstraint:
    return sa.ForeignKeyConstraint(
        ["project", "benchmark"], ["benchmarks.project", "benchmarks.key"], ondelete="CASCADE"
    )
