"""Tokens, and the one query that tells who is calling."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from datetime import datetime

import sqlalchemy as sa
from sqlalchemy.dialects.postgresql import insert

from app.domain.access.actors import Actor, Role
from app.domain.access.tokens import Token
from app.domain.errors import Conflict, Unauthenticated
from app.domain.ids import new_id
from app.domain.paging import Page, Paging
from app.storage.access.allowlist import ADMITS
from app.storage.database import Db, Row
from app.storage.queries import paginate
from app.storage.tables.access import tokens, users

_IDENTIFY = sa.text(f"""
    SELECT {ADMITS} AS admitted,
           t.id, t.name, t.user_key, t.project, t.role, t.contribution, t.expires_at, u.admin,
           t.is_sign_in, t.revoked_at IS NOT NULL OR u.archived AS revoked,
           t.expires_at <= now() AS expired,
           ARRAY(
               SELECT (m.project, m.role) FROM members m
               WHERE m.user_key = t.user_key OR m.group_key IN (
                   SELECT group_key FROM group_members WHERE user_key = t.user_key)
           ) AS grants
    FROM (SELECT) AS one
    LEFT JOIN tokens t ON t.hash = :hash
    LEFT JOIN users u ON u.key = t.user_key
""")
_IS_WORKING = sa.and_(
    tokens.c.revoked_at.is_(None),
    sa.func.coalesce(tokens.c.expires_at > sa.func.now(), True),
    tokens.c.contribution.is_(None),
)
# Issuing and revoking take turns, or a token issued during a revocation would escape it.
_ISSUING = "issuing tokens"


async def identify(db: Db, token_hash: bytes, address: str | None) -> Row:
    """Tell whether the address is admitted, and read the token. An unknown one has a null id."""
    return (await db.execute(_IDENTIFY, {"address": address, "hash": token_hash})).mappings().one()


async def newest_hash(db: Db, **where: str) -> bytes | None:
    # Ids follow the clock, which may have been set back since a revoked one was issued.
    order = tokens.c.revoked_at.is_not(None), tokens.c.id.desc()
    select = sa.select(tokens.c.hash).filter_by(**where).order_by(*order).limit(1)
    found: bytes | None = await db.scalar(select)
    return found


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
    issuer: Actor | None = None,
    is_sign_in: bool = False,
) -> Token:
    """A token with a narrowed `issuer` ends when that one is revoked."""
    issuer_id = issuer.token_id if issuer and issuer.narrowed else None
    if issuer_id:
        await db.lock(_ISSUING)
        if await db.scalar(sa.select(tokens.c.revoked_at).filter_by(id=issuer_id)):
            raise Unauthenticated("token_revoked", "This token is revoked. Ask for a new one.")
    statement = tokens.insert().values(
        id=new_id("tok"),
        hash=token_hash,
        name=name,
        author=author,
        user_key=user,
        project=project,
        role=role,
        contribution=contribution,
        expires_at=expires_at,
        issuer_id=issuer_id,
        is_sign_in=is_sign_in,
    )
    return Token.of((await db.execute(statement.returning(tokens))).mappings().one())


async def page(db: Db, paging: Paging, **where: str) -> Page[Token]:
    return await paginate(db, Token.of, sa.select(tokens).filter_by(**where), tokens.c.id, paging)


async def revoke(db: Db, **where: str | bool) -> list[Token]:
    """Revoke the matching tokens, and all that descend from them through narrowed issuers."""
    await db.lock(_ISSUING)
    ended = sa.select(tokens.c.id).filter_by(**where).cte("ended", recursive=True)
    ended = ended.union(sa.select(tokens.c.id).join(ended, tokens.c.issuer_id == ended.c.id))
    revoked = tokens.update().values(
        revoked_at=sa.func.coalesce(tokens.c.revoked_at, sa.func.now())
    )
    revoked = revoked.where(tokens.c.id.in_(sa.select(ended.c.id)))
    return [Token.of(row) for row in (await db.execute(revoked.returning(tokens))).mappings()]


async def remove_expired_sign_ins(db: Db) -> None:
    await db.execute(
        tokens.delete().where(tokens.c.is_sign_in, tokens.c.expires_at < sa.func.now())
    )


async def any_working(db: Db, user: str, project: str) -> bool:
    reaches = tokens.c.project.is_(None) | (tokens.c.project == project)
    exists = sa.exists().where(tokens.c.user_key == user, reaches, _IS_WORKING)
    return bool(await db.scalar(exists.select()))


@asynccontextmanager
async def keeping_an_admin(db: Db, issuer: str | None) -> AsyncIterator[None]:
    """Refuse a change that leaves no admin with a working token, or an account at `issuer`."""
    # Or else two admins could each remove the other.
    await db.lock("admins")
    yield
    admins = sa.select(users.c.key).where(users.c.admin, ~users.c.archived)
    is_whole = tokens.c.user_key == users.c.key, tokens.c.project.is_(None)
    can_sign_in = users.c.issuer == issuer if issuer else sa.false()
    can_act = sa.exists().where(*is_whole, _IS_WORKING) | can_sign_in
    if not await db.scalar(admins.where(can_act).limit(1)):
        detail = "This would leave no admin with a working token. Issue one to an admin first."
        raise Conflict("last_admin", detail)


async def add_first_admin(db: Db, key: str, author: str) -> None:
    """Create the user, or restore them as an admin."""
    statement = insert(users).values(key=key, admin=True, author=author)
    restored = {"admin": True, "archived": False}
    await db.execute(statement.on_conflict_do_update(index_elements=["key"], set_=restored))
