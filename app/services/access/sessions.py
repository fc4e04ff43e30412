"""Signing a browser in and out. A session stands for a token, which is checked at every use."""

import secrets
from datetime import timedelta

from app.domain.access.actors import Actor
from app.domain.access.tokens import hash_secret
from app.domain.errors import Unauthenticated
from app.services.access.tokens import authenticate_hash
from app.storage.access import sessions
from app.storage.database import Db

SESSION_LIFE = timedelta(days=7)
LINK_LIFE = timedelta(minutes=15)


def new_session_secret() -> str:
    return secrets.token_urlsafe(32)


async def authenticate(db: Db, session: str, address: str | None) -> Actor:
    return await authenticate_hash(db, await sessions.token_hash(db, hash_secret(session)), address)


async def sign_in(db: Db, token: str, address: str | None) -> tuple[str, Actor]:
    """Open a session, and return its secret and its actor."""
    return await open_session(db, hash_secret(token), address)


async def sign_in_by_link(db: Db, link: str, address: str | None) -> tuple[str, Actor]:
    if (token_hash := await sessions.use_link(db, hash_secret(link))) is None:
        detail = "This link has been used, or has expired. Sign in with a token instead."
        raise Unauthenticated("invalid_link", detail)
    return await open_session(db, token_hash, address)


async def open_session(
    db: Db, token_hash: bytes, address: str | None, life: timedelta = SESSION_LIFE
) -> tuple[str, Actor]:
    actor, secret = await authenticate_hash(db, token_hash, address), new_session_secret()
    await sessions.add(db, hash_secret(secret), token_hash, life, link=False)
    return secret, actor


async def issue_link(db: Db, token: str) -> str:
    secret = new_session_secret()
    await sessions.add(db, hash_secret(secret), hash_secret(token), LINK_LIFE, link=True)
    return secret


async def sign_out(db: Db, session: str) -> None:
    await sessions.remove(db, hash_secret(session))
