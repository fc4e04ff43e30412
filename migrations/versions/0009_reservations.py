"""Reservations of budget, and provider shares that hold no time of day."""

import sqlalchemy as sa
from alembic import op

revision = "0009"
down_revision = "0008"

KEY = sa.Text(collation="C")


def upgrade() -> None:
    op.create_table(
        "budget_reservations",
        sa.Column("project", KEY, nullable=False),
        sa.Column("holder", KEY, nullable=False),
        sa.Column("month", sa.Date(), nullable=False),
        sa.Column("calls", sa.BigInteger(), nullable=False),
        sa.Column("tokens", sa.BigInteger(), nullable=False),
        sa.Column("cost", sa.Double(), nullable=False),
        sa.Column("reserved_calls", sa.BigInteger(), nullable=False),
        sa.Column("reserved_tokens", sa.BigInteger(), nullable=False),
        sa.Column("reserved_cost", sa.Double(), nullable=False),
        sa.Column("renewed_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["project"], ["projects.key"], ondelete="CASCADE"),
        sa.PrimaryKeyConstraint("project", "holder"),
    )
    # A share lasts five seconds, so nothing is lost with the rows.
    op.execute("DELETE FROM provider_shares")
    op.drop_column("provider_shares", "paused_until")
    op.drop_column("provider_shares", "expires_at")
    op.add_column("provider_shares", sa.Column("pause", sa.Double(), nullable=False))
    op.add_column("provider_shares", sa.Column("renewals", sa.BigInteger(), nullable=False))
