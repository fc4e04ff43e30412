"""Tokens, and the one query that tells who is calling."""

from datetime import datetime

import sqlalchemy as sa

from app.domain.access import Role
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.domain.tokens import Token
from app.storage.database import Db, Row
from app.storage.tables.access import tokens

_IDENTIFY = """
    SELECT NOT EXISTS (SELECT FROM ip_allowlist)
           OR EXISTS (SELECT FROM ip_allowlist WHERE network >>= $2::text::inet) AS admitted,
           t.id, t.name, t.user_key, t.project, t.role, t.contribution, u.admin,
           t.revoked_at IS NOT NULL OR u.archived AS revoked,
           t.expires_at <= now() AS expired,
           ARRAY(
               SELECT (m.project, m.role) FROM members m
               WHERE m.user_key = t.user_key OR m.group_key IN (
                   SELECT group_key FROM group_members WHERE user_key = t.user_key)
           ) AS grants
    FROM (SELECT) AS one
    LEFT JOIN tokens t ON t.hash = $1
    LEFT JOIN users u ON u.key = t.user_key
"""


async def identify(db: Db, token_hash: bytes, address: str | None) -> Row:
    """Whether the address is admitted and, with a null id if it is unknown, the token."""
    return await db.one(_IDENTIFY, token_hash, address)


async def add(
    db: Db,
    token_hash: bytes,
    *,
    name: str,
    author: str,
    user: str | None = None,
    project: str | None = None,
    role: Role | None = None,
    contribution: str | None = None,
    expires_at: datetime | None = None,
) -> Token:
    row = await db.insert(
        tokens,
        id=new_id("tok"),
        hash=token_hash,
        name=name,
        author=author,
        user_key=user,
        project=project,
        role=role,
        contribution=contribution,
        expires_at=expires_at,
    )
    return Token.of(row)


async def page(db: Db, paging: Paging, **where: str) -> Page[Token]:
    return await db.page(Token, sa.select(tokens).filter_by(**where), tokens.c.id, paging)


async def revoke(db: Db, **where: str) -> list[Token]:
    revoked = tokens.update().values(
        revoked_at=sa.func.coalesce(tokens.c.revoked_at, sa.func.now())
    )
    return [Token.of(row) for row in await db.rows(revoked.filter_by(**where).returning(*tokens.c))]


async def add_first_admin(db: Db, key: str, author: str) -> None:
    await db.execute(
        "INSERT INTO users (key, admin, author) VALUES ($1, true, $2) ON CONFLICT DO NOTHING",
        key,
        author,
    )
