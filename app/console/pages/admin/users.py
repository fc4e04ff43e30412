"""Users and groups."""

from typing import Annotated

from fastapi import APIRouter, Response

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import SentFields, fields_as, require
from app.console.pages.admin import ADMIN
from app.console.pages.tokens import token_times
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.console.text_edits import edited_texts
from app.domain.access.projects import ArchiveQuery
from app.domain.access.users import NewGroup, NewUser, UserAmendment
from app.domain.model import Name, Params
from app.domain.paging import Paging
from app.services.access import identities, tokens, users
from app.storage.access import users as stored_users

router = APIRouter(route_class=PageRoute)
USER, GROUPS = f"{ADMIN}/users/{{user}}", f"{ADMIN}/groups"
GROUP = f"{GROUPS}/{{group}}"

_OFFERED = Paging(limit=1000)


class Standing(Params):
    """The button that was pressed sets one of these."""

    admin: bool = False
    archived: bool = False


class Belonging(Params):
    group: Name
    user: Name
    leave: bool = False
    from_user: bool = False
    """Whether the form is on the user's page, and not the group's."""


@router.get(ADMIN, dependencies=[require("admin")])
async def list_users(tx: ReadTx, query: Annotated[ArchiveQuery, fields_as(ArchiveQuery)]) -> Screen:
    return Screen("admin/users.html", users=await stored_users.page(tx, query), query=query)


@router.post(f"{ADMIN}/users", dependencies=[require("admin")])
async def create_user(tx: WriteTx, form: Annotated[NewUser, fields_as(NewUser)]) -> Response:
    return see_other(USER.format(user=(await users.create_user(tx, form)).key))


@router.get(USER, dependencies=[require("admin")])
async def show_user(tx: ReadTx, user: str, paging: Annotated[Paging, fields_as(Paging)]) -> Screen:
    return Screen(
        "admin/user.html",
        user=await stored_users.get(tx, user),
        groups=await users.list_user_groups(tx, user, _OFFERED),
        all_groups=await stored_users.page_groups(tx, _OFFERED),
        tokens=await tokens.list_user_tokens(tx, user, paging),
        **token_times(tx, user),
    )


@router.post(USER, dependencies=[require("admin")])
async def describe_user(tx: WriteTx, user: str, fields: SentFields) -> Response:
    await tx.lock("user", user)
    found = await stored_users.get(tx, user)
    if edited := edited_texts({"name": found.name or "", "email": found.email or ""}, fields):
        changes = {name: text.strip() or None for name, text in edited.items()}
        await users.amend_user(tx, user, validated(UserAmendment, **changes))
    return see_other(f"{USER}?saved=true".format(user=user))


@router.post(f"{USER}/standing", dependencies=[require("admin")])
async def change_standing(
    tx: WriteTx, user: str, form: Annotated[Standing, fields_as(Standing)]
) -> Response:
    amended = await users.amend_user(tx, user, UserAmendment(**form.model_dump(exclude_unset=True)))
    has_stepped_down = user == tx.actor.user and not amended.admin
    return see_other("/console" if has_stepped_down else USER.format(user=user))


@router.post(f"{USER}/unlink", dependencies=[require("admin")])
async def unlink_user(tx: WriteTx, user: str) -> Response:
    await identities.unlink_user(tx, user)
    return see_other(USER.format(user=user))


@router.get(GROUPS, dependencies=[require("admin")])
async def list_groups(tx: ReadTx, paging: Annotated[Paging, fields_as(Paging)]) -> Screen:
    return Screen("admin/groups.html", groups=await stored_users.page_groups(tx, paging))


@router.post(GROUPS, dependencies=[require("admin")])
async def create_group(tx: WriteTx, form: Annotated[NewGroup, fields_as(NewGroup)]) -> Response:
    return see_other(GROUP.format(group=(await users.create_group(tx, form)).key))


@router.get(GROUP, dependencies=[require("admin")])
async def show_group(
    tx: ReadTx, group: str, paging: Annotated[Paging, fields_as(Paging)]
) -> Screen:
    return Screen(
        "admin/group.html",
        group=await stored_users.get_group(tx, group),
        users=await stored_users.page_in_group(tx, group, paging),
        known=await stored_users.page(tx, ArchiveQuery()),
    )


@router.post(f"{GROUP}/delete", dependencies=[require("admin")])
async def delete_group(tx: WriteTx, group: str) -> Response:
    await users.delete_group(tx, group)
    return see_other(GROUPS)


@router.post(f"{ADMIN}/group-users", dependencies=[require("admin")])
async def change_group_users(
    tx: WriteTx, form: Annotated[Belonging, fields_as(Belonging)]
) -> Response:
    change = users.remove_from_group if form.leave else users.add_to_group
    await change(tx, form.group, form.user)
    return see_other((USER if form.from_user else GROUP).format(user=form.user, group=form.group))
