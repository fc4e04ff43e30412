from app.api.operations import Routes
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
)
from app.domain.paging import Page, Paging
from app.services.access import tokens, users
from app.services.runtime import Caller, Tx

routes = Routes("Users and groups")
USER, GROUP, MEMBERS = "/v1/users/{user}", "/v1/groups/{group}", "/v1/projects/{project}/members"


@routes.get("/v1/me", None)
async def get_me(caller: Caller) -> Me:
    """Who this token acts as, and its role in each Project."""
    return tokens.describe_caller(caller.actor)


@routes.post("/v1/me/tokens", None, status=201, secret="token")
async def issue_own_token(tx: Tx, new: NewUserToken) -> IssuedToken:
    """Another token for this user. It is never wider than this one, and never lives longer."""
    return await tokens.issue_own_token(tx, new)


@routes.get("/v1/me/tokens", None)
async def list_own_tokens(tx: Tx, paging: Paging) -> Page[Token]:
    """This user's tokens. A narrowed token sees only itself."""
    return await tokens.list_own_tokens(tx, paging)


@routes.delete("/v1/me/tokens/{token_id}", None)
async def revoke_own_token(tx: Tx, token_id: str) -> Token:
    """It stops working at once, and stays on record."""
    return await tokens.revoke_own_token(tx, token_id)


@routes.post("/v1/users", "admin", status=201)
async def create_user(tx: Tx, new: NewUser) -> User:
    """A user can act once they have a token and a role in a Project."""
    return await users.create_user(tx, new)


@routes.get("/v1/users", "admin")
async def list_users(tx: Tx, query: ArchiveQuery) -> Page[User]:
    """The instance's users, in key order."""
    return await users.list_users(tx, query)


@routes.get(USER, "admin")
async def get_user(tx: Tx, user: str) -> User:
    """One user."""
    return await users.get_user(tx, user)


@routes.patch(USER, "admin")
async def amend_user(tx: Tx, user: str, amendment: UserAmendment) -> User:
    """Rename, promote, demote, archive or restore them. The last admin cannot be lost."""
    return await users.amend_user(tx, user, amendment)


@routes.post(f"{USER}/tokens", "admin", status=201, secret="token")
async def issue_user_token(tx: Tx, user: str, new: NewUserToken) -> IssuedToken:
    """A token that acts as this user, such as their first."""
    return await tokens.issue_user_token(tx, user, new)


@routes.get(f"{USER}/tokens", "admin")
async def list_user_tokens(tx: Tx, user: str, paging: Paging) -> Page[Token]:
    """Every token of this user, without its secret."""
    return await tokens.list_user_tokens(tx, user, paging)


@routes.delete(f"{USER}/tokens/{{token_id}}", "admin")
async def revoke_user_token(tx: Tx, user: str, token_id: str) -> Token:
    """It stops working at once, and stays on record."""
    return await tokens.revoke_user_token(tx, user, token_id)


@routes.post("/v1/groups", "admin", status=201)
async def create_group(tx: Tx, new: NewGroup) -> Group:
    """A group's users hold every role that a Project gives the group."""
    return await users.create_group(tx, new)


@routes.get("/v1/groups", "admin")
async def list_groups(tx: Tx, paging: Paging) -> Page[Group]:
    """The instance's groups, in key order."""
    return await users.list_groups(tx, paging)


@routes.delete(GROUP, "admin")
async def delete_group(tx: Tx, group: str) -> Group:
    """Its users stay, and lose the roles that they held through it."""
    return await users.delete_group(tx, group)


@routes.get(f"{GROUP}/users", "admin")
async def list_group_users(tx: Tx, group: str, paging: Paging) -> Page[User]:
    """The users in a group."""
    return await users.list_group_users(tx, group, paging)


@routes.put(f"{GROUP}/users/{{user}}", "admin")
async def add_group_user(tx: Tx, group: str, user: str) -> User:
    """Put a user in a group. Doing so again changes nothing."""
    return await users.add_to_group(tx, group, user)


@routes.delete(f"{GROUP}/users/{{user}}", "admin")
async def remove_group_user(tx: Tx, group: str, user: str) -> User:
    """Take a user out of a group. Doing so again changes nothing."""
    return await users.remove_from_group(tx, group, user)


@routes.post(MEMBERS, "manager", status=201)
async def set_member(tx: Tx, project: str, membership: Membership) -> Member:
    """Give a user or a group a role in the Project, in place of any that it had."""
    return await users.set_member(tx, project, membership)


@routes.get(MEMBERS, "viewer")
async def list_members(tx: Tx, project: str, paging: Paging) -> Page[Member]:
    """The users and groups that have a role in the Project."""
    return await users.list_members(tx, project, paging)


@routes.delete(f"{MEMBERS}/{{member_id}}", "manager")
async def remove_member(tx: Tx, project: str, member_id: str) -> Member:
    """The role ends at once, for tokens that were already issued too."""
    return await users.remove_member(tx, project, member_id)
