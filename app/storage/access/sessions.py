"""Console sessions and sign-in links. Each points at a token, and has no authority of its own."""

from datetime import timedelta

from app.storage.database import Db


async def add(db: Db, secret_hash: bytes, token_hash: bytes, life: timedelta, link: bool) -> None:
    await db.execute("DELETE FROM console_sessions WHERE expires_at <= now()")
    await db.execute(
        """INSERT INTO console_sessions (hash, token_id, is_link, expires_at)
           SELECT $1, id, $3, now() + $4 FROM tokens WHERE hash = $2""",
        *(secret_hash, token_hash, link, life),
    )


async def token_hash(db: Db, secret_hash: bytes) -> bytes | None:
    found: bytes | None = await db.value(
        """SELECT t.hash FROM console_sessions s JOIN tokens t ON t.id = s.token_id
           WHERE s.hash = $1 AND NOT s.is_link AND s.expires_at > now()""",
        secret_hash,
    )
    return found


async def use_link(db: Db, secret_hash: bytes) -> bytes | None:
    """Remove a link, and return the hash of its token."""
    found: bytes | None = await db.value(
        """DELETE FROM console_sessions s USING tokens t
           WHERE s.hash = $1 AND s.is_link AND s.expires_at > now() AND t.id = s.token_id
           RETURNING t.hash""",
        secret_hash,
    )
    return found


async def remove(db: Db, secret_hash: bytes) -> None:
    await db.execute("DELETE FROM console_sessions WHERE hash = $1", secret_hash)
