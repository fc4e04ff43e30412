"""Telling who a caller is, and issuing and revoking tokens."""

from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, replace
from datetime import UTC, datetime, timedelta

from app.domain.access.actors import SYSTEM, Actor, held_roles
from app.domain.access.allowlist import plain_address
from app.domain.access.tokens import (
    IssuedToken,
    NewToken,
    NewUserToken,
    Token,
    expiry_within,
    hash_secret,
    new_secret,
)
from app.domain.access.users import Me
from app.domain.errors import Conflict, Forbidden, LinkEnded, NotFound, Unauthenticated
from app.domain.paging import Page, Paging
from app.services.runtime import Tx
from app.storage.access import projects, tokens, users
from app.storage.database import Db, Row

FIRST_ADMIN = "admin"


async def authenticate(db: Db, secret: str | None, address: str | None) -> Actor:
    return await authenticate_hash(db, hash_secret(secret) if secret else None, address)


async def authenticate_hash(db: Db, token_hash: bytes | None, address: str | None) -> Actor:
    """Check the address, then the token. It is read afresh each time, so revocation is instant."""
    address = plain_address(address)
    token = await tokens.identify(db, token_hash or b"", address)
    if not token["admitted"]:
        seen = f"The address {address}" if address else "An address that cannot be read"
        raise Forbidden("ip_restricted", f"{seen} is not on the IP allowlist. Ask an admin.")
    if token_hash is None:
        raise Unauthenticated("token_required", "Send a token, as `Authorization: Bearer TOKEN`.")
    if token["id"] is None:
        raise Unauthenticated("invalid_token", "This token is not known here.")
    if token["expired"] and token["user_key"] and not (token["revoked"] or token["contribution"]):
        detail = (
            f"This token expired on {token['expires_at'].astimezone(UTC):%Y-%m-%d at %H:%M} UTC. "
            "Get a new one with `trialbook login --browser`, or sign in to the console again."
        )
        raise Unauthenticated("token_expired", detail)
    for ending in ("revoked", "expired"):
        if token[ending]:
            refusal = LinkEnded if token["contribution"] else Unauthenticated
            raise refusal(f"token_{ending}", f"This token is {ending}. Ask for a new one.")
    return actor_of(token, address)


def actor_of(token: Row, address: str | None) -> Actor:
    user, project, role = token["user_key"], token["project"], token["role"]
    narrowed = project is not None or token["contribution"] is not None
    grants = token["grants"]
    if narrowed and (user is None or token["admin"]):
        grants = [(project, "manager")]
    return Actor(
        name=user or f"token:{token['name']}",
        token_id=token["id"],
        user=user,
        admin=bool(token["admin"]) and not narrowed,
        roles={} if token["contribution"] else held_roles(grants, project, role),
        narrowed=narrowed,
        contribution=token["contribution"],
        address=address,
        expires_at=None if token["is_sign_in"] else token["expires_at"],
        is_sign_in=token["is_sign_in"],
    )


async def set_admin_token(db: Db, name: str, secret: str) -> None:
    """Make `secret` a token of the first admin, in place of the one that was set under `name`."""
    await db.lock("admin token")
    if (await tokens.identify(db, hash_secret(secret), None))["id"] is None:
        await tokens.add_first_admin(db, FIRST_ADMIN, SYSTEM.name)
        await tokens.revoke(db, name=name, user_key=FIRST_ADMIN, author=SYSTEM.name)
        await tokens.add(db, hash_secret(secret), name=name, user=FIRST_ADMIN, author=SYSTEM.name)


def describe_caller(actor: Actor) -> Me:
    return Me.of(asdict(actor))


async def issue_token(tx: Tx, project: str, new: NewToken) -> IssuedToken:
    return await _issue(tx, None, NewUserToken(project=project, name=new.name).but(**dict(new)))


async def issue_own_token(tx: Tx, new: NewUserToken) -> IssuedToken:
    return await _issue(tx, _own_user(tx.actor), new.within(tx.actor))


async def issue_user_token(tx: Tx, user: str, new: NewUserToken) -> IssuedToken:
    if (await users.get(tx, user)).archived:
        raise Conflict("archived", f"User {user!r} is archived. Set `archived` to false first.")
    return await _issue(tx, user, new.within(tx.actor))


async def confirm_login(tx: Tx, new: NewUserToken, token_hash: bytes) -> Token:
    """Make the secret that `trialbook login` holds a token of the caller's, which expires."""
    user, latest = _own_user(tx.actor), login_expiry(tx)
    await tx.lock("login", token_hash)
    if (await tokens.identify(tx, token_hash, None))["id"]:
        detail = "This request has been answered already. Run `trialbook login` for a new one."
        raise Conflict("already_confirmed", detail)
    new = new.within(tx.actor).but(expires_at=min(new.expires_at or latest, latest))
    return await _add(tx, user, new, token_hash)


def login_expiry(tx: Tx) -> datetime:
    latest = datetime.now(UTC) + timedelta(tx.runtime.settings.login_days)
    return min(latest, tx.actor.expires_at or latest)


def latest_expiry(tx: Tx, user: str | None) -> datetime | None:
    """Return the latest expiry that the caller can give a token of `user`, or of a Project.

    Only a sign-in asks the provider, so a person's own token must not outlast it for long.
    """
    is_own = tx.actor.is_sign_in and user == tx.actor.user
    return login_expiry(tx) if is_own else tx.actor.expires_at


def keeping_an_admin(tx: Tx) -> AbstractAsyncContextManager[None]:
    oidc = tx.runtime.settings.oidc
    return tokens.keeping_an_admin(tx, oidc.issuer if oidc else None)


async def _issue(tx: Tx, user: str | None, new: NewUserToken) -> IssuedToken:
    issuer, secret = replace(tx.actor, expires_at=latest_expiry(tx, user)), new_secret()
    new = new.but(expires_at=expiry_within(issuer, new.expires_at))
    return IssuedToken.of(await _add(tx, user, new, hash_secret(secret)), token=secret)


async def _add(tx: Tx, user: str | None, new: NewUserToken, token_hash: bytes) -> Token:
    if new.project:
        await projects.hold(tx, new.project)
    token = await tokens.add(
        tx, token_hash, user=user, author=tx.actor.name, issuer=tx.actor, **dict(new)
    )
    details = token.model_dump(include={"name", "user", "role", "expires_at"}, exclude_none=True)
    await tx.audit(new.project, "token.issued", token.id, **details)
    return token


def _own_user(actor: Actor) -> str:
    if actor.user is None or actor.contribution:
        raise Forbidden("user_required", "This needs a user's token, not a Project's or a link.")
    return actor.user


def _own_tokens(actor: Actor) -> dict[str, str]:
    """Filter a user's tokens. A narrowed token sees only itself, so cannot revoke wider ones."""
    return {"user_key": _own_user(actor)} | ({"id": actor.token_id or ""} if actor.narrowed else {})


async def list_own_tokens(tx: Tx, paging: Paging) -> Page[Token]:
    return await tokens.page(tx, paging, **_own_tokens(tx.actor))


async def list_user_tokens(tx: Tx, user: str, paging: Paging) -> Page[Token]:
    await users.get(tx, user)
    return await tokens.page(tx, paging, user_key=user)


async def revoke_own_token(tx: Tx, token_id: str) -> Token:
    async with keeping_an_admin(tx):
        return await _revoke(tx, token_id, _own_tokens(tx.actor))


async def revoke_user_token(tx: Tx, user: str, token_id: str) -> Token:
    async with keeping_an_admin(tx):
        return await _revoke(tx, token_id, {"user_key": user})


async def revoke_token(tx: Tx, project: str, token_id: str) -> Token:
    return await _revoke(tx, token_id, {"project": project})


async def _revoke(tx: Tx, token_id: str, among: dict[str, str]) -> Token:
    within_reach = among.get("id", token_id) == token_id
    if not (within_reach and (revoked := await tokens.revoke(tx, **among | {"id": token_id}))):
        raise NotFound("token", token_id)
    by_id = {token.id: token for token in revoked}
    token = by_id.pop(token_id)
    details = {"descendants": sorted(by_id)} if by_id else {}
    await tx.audit(token.project, "token.revoked", token_id, **details)
    return token
