"""Signing in someone whom the identity provider has vouched for."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta

from app.domain.access.identities import Identity, OidcSettings
from app.domain.access.tokens import hash_secret, new_secret
from app.domain.access.users import NewGroup, NewUser, User
from app.domain.errors import Forbidden
from app.services.access import sessions
from app.services.access.tokens import keeping_an_admin
from app.services.runtime import Tx
from app.storage.access import identities, tokens, users


async def sign_in(tx: Tx, settings: OidcSettings, identity: Identity) -> str:
    """Return the secret of a session. It stands for a token whose own secret nobody has."""
    await identities.lock(tx)
    user = await identities.find(tx, identity) or await _first_sign_in(tx, settings, identity)
    if user.archived:
        raise Forbidden("archived", f"The user {user.key!r} is archived. Ask an admin.")
    await identities.link(tx, user, identity)
    await _set_groups(tx, user.key, identity.groups)

    life, token_hash = timedelta(hours=settings.session_hours), hash_secret(new_secret())
    await tokens.remove_expired_sign_ins(tx)
    token = await tokens.add(
        tx,
        token_hash,
        name="Company sign-in",
        author=user.key,
        user=user.key,
        expires_at=datetime.now(UTC) + life,
        is_sign_in=True,
    )
    await tx.audit(None, "user.signed_in", user.key, token_id=token.id)
    secret, _ = await sessions.open_session(tx, token_hash, tx.actor.address, life)
    return secret


async def unlink_user(tx: Tx, key: str) -> User:
    await identities.lock(tx)
    if (await users.get(tx, key)).subject:
        async with keeping_an_admin(tx):
            await identities.unlink(tx, key)
            await tokens.revoke(tx, user_key=key, is_sign_in=True)
        await _set_groups(tx, key, ())
        await tx.audit(None, "user.unlinked", key)
    return await users.get(tx, key)


async def _first_sign_in(tx: Tx, settings: OidcSettings, identity: Identity) -> User:
    """Find the user that an admin has prepared, or else create one who has no role."""
    named = {"issuer": identity.issuer, "provider_subject": identity.subject}
    if settings.link_by_email and (prepared := await _prepared_user(tx, identity)):
        await tx.audit(None, "user.linked", prepared.key, **named)
        return prepared
    for key in identity.user_keys() if settings.create_users else ():
        if user := await users.add(tx, NewUser(key=key), tx.actor.name):
            await tx.audit(None, "user.created", key, admin=False, **named)
            return user
    who = identity.email or "you, and the provider gave no verified email"
    raise Forbidden("no_user", f"There is no user here for {who}. Ask an admin to add you.")


async def _prepared_user(tx: Tx, identity: Identity) -> User | None:
    """A former provider's user counts too, since a new one would lack their roles or their ban."""
    if not identity.email:
        return None
    found = await identities.with_email_outside(tx, identity.issuer, identity.email)
    if not (active := [user for user in found if not user.archived]):
        return next(iter(found), None)
    unlinked = [user for user in active if not user.subject]
    if not unlinked:
        detail = f"The user {active[0].key!r} has your email, and is linked to another provider."
        raise Forbidden("linked_elsewhere", f"{detail} Ask an admin to unlink it.")
    if len(unlinked) > 1:
        detail = f"Several users have the email {identity.email}."
        raise Forbidden("ambiguous_email", f"{detail} Ask an admin to archive all but one.")
    return unlinked[0]


async def _set_groups(tx: Tx, user: str, groups: Collection[str]) -> None:
    for key in sorted(groups):
        await tx.lock("group", key)
        if await users.add_group(tx, NewGroup(key=key), tx.actor.name):
            await tx.audit(None, "group.created", key)
    for key in await identities.leave_other_groups(tx, user, groups):
        await tx.audit(None, "group.left", key, user=user, from_provider=True)
    for key in await identities.join_groups(tx, user, groups):
        await tx.audit(None, "group.joined", key, user=user, from_provider=True)
