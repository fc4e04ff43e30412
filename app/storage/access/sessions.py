"""Console sessions and sign-in links. Each points at a token, and has no authority of its own."""

from datetime import timedelta

import sqlalchemy as sa

from app.storage.database import Db
from app.storage.tables.access import console_sessions as sessions
from app.storage.tables.access import tokens

_OF_TOKEN = sessions.c.token_id == tokens.c.id
_IS_LIVE = sessions.c.expires_at > sa.func.now()


async def add(db: Db, secret_hash: bytes, token_hash: bytes, life: timedelta, link: bool) -> None:
    await db.execute(sessions.delete().where(~_IS_LIVE))
    # The lock waits for a purge that is removing the token, and then finds none.
    statement = sa.text(
        """INSERT INTO console_sessions (hash, token_id, is_link, expires_at)
           SELECT :hash, id, :link, now() + :life FROM tokens WHERE hash = :token FOR KEY SHARE"""
    )
    await db.execute(
        statement, {"hash": secret_hash, "token": token_hash, "link": link, "life": life}
    )


async def token_hash(db: Db, secret_hash: bytes) -> bytes | None:
    is_session = sessions.c.hash == secret_hash, ~sessions.c.is_link, _IS_LIVE
    found: bytes | None = await db.scalar(sa.select(tokens.c.hash).where(_OF_TOKEN, *is_session))
    return found


async def use_link(db: Db, secret_hash: bytes) -> bytes | None:
    """Remove a link, and return the hash of its token."""
    used = sessions.delete().filter_by(hash=secret_hash, is_link=True).where(_IS_LIVE, _OF_TOKEN)
    found: bytes | None = await db.scalar(used.returning(tokens.c.hash))
    return found


async def remove(db: Db, secret_hash: bytes) -> None:
    is_this = sessions.c.hash == secret_hash
    await db.execute(tokens.delete().where(tokens.c.is_sign_in, _OF_TOKEN, is_this))
    await db.execute(sessions.delete().where(is_this))
