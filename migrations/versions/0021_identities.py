"""Users' emails and identities, and what a company sign-in gives them."""

import sqlalchemy as sa
from alembic import op

revision = "0021"
down_revision = "0020"

KEY = sa.Text(collation="C")


def upgrade() -> None:
    op.add_column("users", sa.Column("email", sa.Text()))
    op.add_column("users", sa.Column("issuer", KEY))
    op.add_column("users", sa.Column("subject", KEY))
    op.create_unique_constraint("users_issuer_subject_key", "users", ["issuer", "subject"])
    for table, flag in {"group_members": "from_provider", "tokens": "is_sign_in"}.items():
        op.add_column(
            table, sa.Column(flag, sa.Boolean(), nullable=False, server_default=sa.false())
        )
