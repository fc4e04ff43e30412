"""Telling who a caller is, and issuing a Project's tokens."""

from app.domain.access import SYSTEM, Actor, held_roles
from app.domain.errors import Forbidden, NotFound, Unauthenticated
from app.domain.paging import Page, Paging
from app.domain.tokens import IssuedToken, NewToken, Token, hash_secret, new_secret
from app.services.runtime import Tx
from app.storage import tokens
from app.storage.database import Db

FIRST_ADMIN = "admin"


async def authenticate(db: Db, secret: str | None, address: str | None) -> Actor:
    """Check the address, then the token. It is read afresh each time, so revocation is instant."""
    token = await tokens.identify(db, hash_secret(secret or ""), address)
    if not token["admitted"]:
        raise Forbidden("ip_restricted", f"The address {address} is not on the IP allowlist.")
    if not secret:
        raise Unauthenticated("token_required", "Send a token, as `Authorization: Bearer TOKEN`.")
    if token["id"] is None:
        raise Unauthenticated("invalid_token", "This token is not known here.")
    for ending in ("revoked", "expired"):
        if token[ending]:
            raise Unauthenticated(f"token_{ending}", f"This token is {ending}. Ask for a new one.")
    user, project, role = token["user_key"], token["project"], token["role"]
    narrowed = project is not None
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
    )


async def set_admin_token(db: Db, name: str, secret: str) -> None:
    """Make `secret` a token of the first admin, in place of the one that was set under `name`."""
    await db.lock("admin token")
    if (await tokens.identify(db, hash_secret(secret), None))["id"] is None:
        await tokens.add_first_admin(db, FIRST_ADMIN, SYSTEM.name)
        await tokens.revoke(db, name=name, user_key=FIRST_ADMIN, author=SYSTEM.name)
        await tokens.add(db, hash_secret(secret), name=name, user=FIRST_ADMIN, author=SYSTEM.name)


async def issue_token(tx: Tx, project: str, new: NewToken) -> IssuedToken:
    tx.actor.require("manager", project)
    secret = new_secret()
    token = await tokens.add(
        tx, hash_secret(secret), project=project, author=tx.actor.name, **dict(new)
    )
    await tx.audit(project, "token.issued", token.id, name=new.name, role=new.role)
    return IssuedToken.of(token, token=secret)


async def list_tokens(tx: Tx, project: str, paging: Paging) -> Page[Token]:
    tx.actor.require("manager", project)
    return await tokens.page(tx, paging, project=project)


async def revoke_token(tx: Tx, project: str, token_id: str) -> Token:
    tx.actor.require("manager", project)
    if not (revoked := await tokens.revoke(tx, project=project, id=token_id)):
        raise NotFound("token", token_id)
    await tx.audit(project, "token.revoked", token_id)
    return revoked[0]
