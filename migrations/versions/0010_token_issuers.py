"""Which narrowed token issued a token, so that revoking the one ends the other."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("tokens", sa.Column("issuer_id", sa.Text(collation="C")))
    op.create_foreign_key(None, "tokens", "tokens", ["issuer_id"], ["id"], ondelete="CASCADE")
    op.create_index(op.f("ix_tokens_issuer_id"), "tokens", ["issuer_id"])
    # The audit log has recorded the token behind every issue and every invitation.
    op.execute(
        """UPDATE tokens SET issuer_id = issuer.id
           FROM audit_events event JOIN tokens issuer ON issuer.id = event.token_id
           WHERE issuer.project IS NOT NULL AND tokens.id = CASE event.action
               WHEN 'token.issued' THEN event.subject
               WHEN 'contribution.invited' THEN event.details ->> 'token_id' END"""
    )
    op.execute(
        """WITH RECURSIVE ended AS (
               SELECT id FROM tokens WHERE revoked_at IS NOT NULL
               UNION SELECT issued.id FROM tokens issued JOIN ended ON issued.issuer_id = ended.id
           )
           UPDATE tokens SET revoked_at = now()
           WHERE revoked_at IS NULL AND id IN (SELECT id FROM ended)"""
    )
