"""Users, groups and Project members."""

from app.domain.access.users import (
    Group,
    Member,
    Membership,
    NewGroup,
    NewUser,
    User,
    UserAmendment,
    UserGroup,
)
from app.domain.errors import Conflict, NotFound
from app.domain.paging import Page, Paging
from app.services.access.tokens import keeping_an_admin
from app.services.runtime import Tx
from app.storage.access import projects, tokens, users


async def create_user(tx: Tx, new: NewUser) -> User:
    if not (user := await users.add(tx, new, tx.actor.name)):
        raise Conflict("already_exists", f"A user with the key {new.key!r} already exists.")
    await tx.audit(None, "user.created", user.key, admin=user.admin)
    return user


async def amend_user(tx: Tx, key: str, amendment: UserAmendment) -> User:
    async with keeping_an_admin(tx):
        await users.amend(tx, key, amendment)
        if amendment.archived:
            await tokens.revoke(tx, user_key=key)
    await tx.audit(None, "user.amended", key, **amendment.model_dump(exclude_unset=True))
    return await users.get(tx, key)


async def create_group(tx: Tx, new: NewGroup) -> Group:
    if not (group := await users.add_group(tx, new, tx.actor.name)):
        raise Conflict("already_exists", f"A group with the key {new.key!r} already exists.")
    await tx.audit(None, "group.created", group.key)
    return group


async def delete_group(tx: Tx, key: str) -> Group:
    group = await _lock_group(tx, key)
    for member in await users.remove_members(tx, group_key=key):
        await _audit_member(tx, "member.removed", member)
    await users.delete_group(tx, key)
    await tx.audit(None, "group.deleted", key)
    return group


async def list_group_users(tx: Tx, group: str, paging: Paging) -> Page[User]:
    await users.get_group(tx, group)
    return await users.page_in_group(tx, group, paging)


async def list_user_groups(tx: Tx, user: str, paging: Paging) -> Page[UserGroup]:
    await users.get(tx, user)
    return await users.page_groups_of(tx, user, paging)


async def add_to_group(tx: Tx, group: str, key: str) -> User:
    user = await users.get(tx, key)
    await _lock_group(tx, group)
    if await users.join_group(tx, group, key):
        await tx.audit(None, "group.joined", group, user=key)
    return user


async def remove_from_group(tx: Tx, group: str, key: str) -> User:
    user = await users.get(tx, key)
    await _lock_group(tx, group)
    if await users.leave_group(tx, group, key):
        await tx.audit(None, "group.left", group, user=key)
    return user


async def _lock_group(tx: Tx, key: str) -> Group:
    await tx.lock("group", key)
    return await users.get_group(tx, key)


async def set_member(tx: Tx, project: str, membership: Membership) -> Member:
    await projects.hold(tx, project)
    if membership.user:
        await users.get(tx, membership.user)
    if membership.group:
        await _lock_group(tx, membership.group)
    member = await users.set_member(tx, project, membership, tx.actor.name)
    await _audit_member(tx, "member.set", member)
    return member


async def remove_member(tx: Tx, project: str, member_id: str) -> Member:
    if not (removed := await users.remove_members(tx, project=project, id=member_id)):
        raise NotFound("member", member_id)
    await _audit_member(tx, "member.removed", removed[0])
    return removed[0]


async def _audit_member(tx: Tx, action: str, member: Member) -> None:
    grant = member.model_dump(include={"user", "group", "role"}, exclude_none=True)
    await tx.audit(member.project, action, member.id, **grant)
