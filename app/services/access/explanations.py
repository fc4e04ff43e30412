"""Explaining access, with the same rules that grant it."""

from app.domain.access.actors import Actor, held_roles
from app.domain.access.allowlist import plain_address
from app.domain.access.explanations import (
    AccessCheck,
    AccessQuery,
    Explanation,
    Intent,
    OwnAccessQuery,
    ip_check,
    role_checks,
)
from app.domain.errors import Invalid, NotFound
from app.services.access.tokens import actor_of
from app.services.runtime import Tx
from app.storage.access import allowlist, owners, tokens, users
from app.storage.experts import contributions

_WORKING = AccessCheck(check="token", passed=True, detail="The token works.")


async def explain_own_access(tx: Tx, query: OwnAccessQuery) -> Explanation:
    """Explain the caller's own access, without telling a non-member what exists."""
    checks = [ip_check(tx.actor.address, admitted=True), _WORKING]
    return await _explain(tx, query.project, tx.actor, query, checks)


async def explain_access(tx: Tx, project: str, query: AccessQuery) -> Explanation:
    if query.user:
        actor, token = await _as_user(tx, project, query.user)
    elif query.token_id:
        actor, token = await _as_token(tx, "token", project, id=query.token_id)
    elif query.contribution_id:
        link = query.contribution_id
        actor, token = await _as_token(tx, "link to the Contribution", project, contribution=link)
    else:
        actor, token = tx.actor, _WORKING
    address = plain_address(query.address) if query.address else actor.address
    if query.address and address is None:
        raise Invalid.at("address", "invalid_address", "This is not an IPv4 or IPv6 address.")
    checks = [ip_check(address, await allowlist.admits(tx, address)), token]
    return await _explain(tx, project, actor, query, checks)


async def _as_user(tx: Tx, project: str, key: str) -> tuple[Actor, AccessCheck]:
    user = await users.get(tx, key)
    grants = [(project, member.role) for member in await users.memberships(tx, project, key)]
    actor = Actor(name=key, user=key, admin=user.admin, roles=held_roles(grants, None, None))
    if await tokens.any_working(tx, key, project):
        return actor, _WORKING.but(detail=f"{key} has a token that works here.")
    if (oidc := tx.runtime.settings.oidc) and user.issuer == oidc.issuer and not user.archived:
        return actor, _WORKING.but(detail=f"{key} can sign in through the company's provider.")
    lack = "is archived" if user.archived else "has no token that works here"
    return actor, _WORKING.but(passed=False, detail=f"{key} {lack}. Ask an admin.")


async def _as_token(tx: Tx, noun: str, project: str, **where: str) -> tuple[Actor, AccessCheck]:
    if (token_hash := await tokens.newest_hash(tx, project=project, **where)) is None:
        raise NotFound(noun, *where.values())
    token = await tokens.identify(tx, token_hash, None)
    ending = next((ending for ending in ("revoked", "expired") if token[ending]), None)
    ended = _WORKING.but(passed=False, detail=f"The token is {ending}. Issue a new one.")
    return actor_of(token, None), ended if ending else _WORKING


async def _explain(
    tx: Tx, project: str, actor: Actor, intent: Intent, checks: list[AccessCheck]
) -> Explanation:
    if intent.contribution_id:
        checks += await _recipient_checks(tx, project, actor, intent.contribution_id)
    else:
        memberships = await users.memberships(tx, project, actor.user) if actor.user else []
        checks += role_checks(actor, project, intent.role, memberships)
    return Explanation.from_checks(actor.name, checks)


async def _recipient_checks(
    tx: Tx, project: str, actor: Actor, contribution_id: str
) -> list[AccessCheck]:
    if await owners.project_of(tx, "contribution", contribution_id) != project:
        raise NotFound("Contribution", contribution_id)
    contribution = await contributions.get(tx, contribution_id)
    contribution.require_reader(tx.actor)
    found = contribution.availability(actor)
    if not found.is_recipient:
        tx.actor.require("viewer", project, ("Contribution", contribution_id))
        return [AccessCheck(check="recipient", passed=False, detail=found.reason)]
    return [
        AccessCheck(check="recipient", passed=True, detail=f"{actor.name} is its recipient."),
        AccessCheck(check="task_readiness", passed=found.ready_tasks > 0, detail=found.reason),
    ]
