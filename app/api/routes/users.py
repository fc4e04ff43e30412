from fastapi import APIRouter

from app.api.deps import CurrentCaller, InQuery, ReadTx, WriteTx, require
from app.api.idempotency import shown_once
from app.api.route import Route
from app.domain.access.projects import ArchiveQuery
from app.domain.access.tokens import IssuedToken, NewUserToken, Token
from app.domain.access.users import (
    Group,
    Me,
    Member,
    Membership,
    NewGroup,
    NewUser,
    User,
    UserAmendment,
    UserGroup,
)
from app.domain.paging import Page, Paging
from app.services.access import identities, tokens, users
from app.storage.access import users as stored_users

router = APIRouter(tags=["Users and groups"], route_class=Route)
USER, GROUP, MEMBERS = "/v1/users/{user}", "/v1/groups/{group}", "/v1/projects/{project}/members"


@router.get("/v1/me", dependencies=[require("any")])
async def get_me(caller: CurrentCaller) -> Me:
    """Get who this token acts as, and its role in each Project."""
    return tokens.describe_caller(caller.actor)


@router.post("/v1/me/tokens", status_code=201, dependencies=[require("any"), shown_once("token")])
async def issue_own_token(tx: WriteTx, new: NewUserToken) -> IssuedToken:
    """Issue another token for this user. It is never wider than this one, and never outlives it."""
    return await tokens.issue_own_token(tx, new)


@router.get("/v1/me/tokens", dependencies=[require("any")])
async def list_own_tokens(tx: ReadTx, paging: InQuery[Paging]) -> Page[Token]:
    """List this user's tokens. A narrowed token sees only itself."""
    return await tokens.list_own_tokens(tx, paging)


@router.delete("/v1/me/tokens/{token_id}", dependencies=[require("any")])
async def revoke_own_token(tx: WriteTx, token_id: str) -> Token:
    """Revoke one of this user's tokens. It stops working at once, and stays on record."""
    return await tokens.revoke_own_token(tx, token_id)


@router.post("/v1/users", status_code=201, dependencies=[require("admin")])
async def create_user(tx: WriteTx, new: NewUser) -> User:
    """Create a user, who can act once they have a token and a role in a Project."""
    return await users.create_user(tx, new)


@router.get("/v1/users", dependencies=[require("admin")])
async def list_users(tx: ReadTx, query: InQuery[ArchiveQuery]) -> Page[User]:
    """List the instance's users, in key order."""
    return await stored_users.page(tx, query)


@router.get(USER, dependencies=[require("admin")])
async def get_user(tx: ReadTx, user: str) -> User:
    """Get a user by their key."""
    return await stored_users.get(tx, user)


@router.patch(USER, dependencies=[require("admin")])
async def amend_user(tx: WriteTx, user: str, amendment: UserAmendment) -> User:
    """Rename, promote, demote, archive or restore a user. One admin must always remain."""
    return await users.amend_user(tx, user, amendment)


@router.post(
    f"{USER}/tokens", status_code=201, dependencies=[require("admin"), shown_once("token")]
)
async def issue_user_token(tx: WriteTx, user: str, new: NewUserToken) -> IssuedToken:
    """Issue a token that acts as this user, such as their first."""
    return await tokens.issue_user_token(tx, user, new)


@router.get(f"{USER}/tokens", dependencies=[require("admin")])
async def list_user_tokens(tx: ReadTx, user: str, paging: InQuery[Paging]) -> Page[Token]:
    """List every token of this user, without its secret."""
    return await tokens.list_user_tokens(tx, user, paging)


@router.delete(f"{USER}/tokens/{{token_id}}", dependencies=[require("admin")])
async def revoke_user_token(tx: WriteTx, user: str, token_id: str) -> Token:
    """Revoke a user's token. It stops working at once, and stays on record."""
    return await tokens.revoke_user_token(tx, user, token_id)


@router.delete(f"{USER}/identity", dependencies=[require("admin")])
async def unlink_user(tx: WriteTx, user: str) -> User:
    """Part a user from their company account. Its sessions end, and the groups that it gave."""
    return await identities.unlink_user(tx, user)


@router.get(f"{USER}/groups", dependencies=[require("admin")])
async def list_user_groups(tx: ReadTx, user: str, paging: InQuery[Paging]) -> Page[UserGroup]:
    """List the groups that this user is in."""
    return await users.list_user_groups(tx, user, paging)


@router.post("/v1/groups", status_code=201, dependencies=[require("admin")])
async def create_group(tx: WriteTx, new: NewGroup) -> Group:
    """Create a group. Its users hold every role that a Project gives the group."""
    return await users.create_group(tx, new)


@router.get("/v1/groups", dependencies=[require("admin")])
async def list_groups(tx: ReadTx, paging: InQuery[Paging]) -> Page[Group]:
    """List the instance's groups, in key order."""
    return await stored_users.page_groups(tx, paging)


@router.delete(GROUP, dependencies=[require("admin")])
async def delete_group(tx: WriteTx, group: str) -> Group:
    """Delete a group. Its users stay, and lose the roles that they held through it."""
    return await users.delete_group(tx, group)


@router.get(f"{GROUP}/users", dependencies=[require("admin")])
async def list_group_users(tx: ReadTx, group: str, paging: InQuery[Paging]) -> Page[User]:
    """List the users in a group."""
    return await users.list_group_users(tx, group, paging)


@router.put(f"{GROUP}/users/{{user}}", dependencies=[require("admin")])
async def add_group_user(tx: WriteTx, group: str, user: str) -> User:
    """Put a user in a group. Doing so again changes nothing."""
    return await users.add_to_group(tx, group, user)


@router.delete(f"{GROUP}/users/{{user}}", dependencies=[require("admin")])
async def remove_group_user(tx: WriteTx, group: str, user: str) -> User:
    """Take a user out of a group. Doing so again changes nothing."""
    return await users.remove_from_group(tx, group, user)


@router.post(MEMBERS, status_code=201, dependencies=[require("manager")])
async def set_member(tx: WriteTx, project: str, membership: Membership) -> Member:
    """Give a user or a group a role in the Project, in place of any that it had."""
    return await users.set_member(tx, project, membership)


@router.get(MEMBERS, dependencies=[require("viewer")])
async def list_members(tx: ReadTx, project: str, paging: InQuery[Paging]) -> Page[Member]:
    """List the users and groups that have a role in the Project."""
    return await stored_users.page_members(tx, project, paging)


@router.delete(f"{MEMBERS}/{{member_id}}", dependencies=[require("manager")])
async def remove_member(tx: WriteTx, project: str, member_id: str) -> Member:
    """Remove a member. The role ends at once, even for tokens that were already issued."""
    return await users.remove_member(tx, project, member_id)
