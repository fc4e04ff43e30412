"""Who has a role in a Project, and why someone can or cannot act in it."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.pages.settings import SETTINGS
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.domain.access.actors import Role
from app.domain.access.explanations import AccessQuery, OwnAccessQuery
from app.domain.access.projects import ArchiveQuery
from app.domain.access.users import Membership
from app.domain.errors import Invalid, NotFound
from app.domain.model import Name, Params
from app.domain.paging import Paging
from app.services.access import explanations, users
from app.services.runtime import Tx
from app.storage.access import users as stored_users

router = APIRouter(route_class=PageRoute)
MEMBERS = f"{SETTINGS}/members"


class Grant(Params):
    kind: Literal["user", "group"]
    key: Name
    role: Role


class Question(Params):
    kind: Literal["user", "token_id", "contribution_id"] = "user"
    who: Name | None = None
    role: Role = "viewer"
    address: Name | None = None


@router.get(MEMBERS, dependencies=[require("viewer")])
async def list_members(
    tx: ReadTx, project: str, paging: Annotated[Paging, fields_as(Paging)]
) -> Screen:
    known: list[str] = []
    # Only an admin may list the users and the groups.
    if tx.actor.admin:
        known += [user.key for user in (await stored_users.page(tx, ArchiveQuery())).items]
        known += [group.key for group in (await stored_users.page_groups(tx, Paging())).items]
    members = await stored_users.page_members(tx, project, paging)
    return Screen("settings/members.html", members=members, known=known)


@router.post(MEMBERS, dependencies=[require("manager")])
async def set_member(
    tx: WriteTx, project: str, form: Annotated[Grant, fields_as(Grant)]
) -> Response:
    membership = validated(Membership, **{form.kind: form.key}, role=form.role)
    try:
        await users.set_member(tx, project, membership)
    except NotFound:
        message = f"There is no {form.kind} {form.key!r}. An admin can create one."
        raise Invalid.at("key", "not_found", message) from None
    return see_other(f"{MEMBERS}?saved=true".format(project=project))


@router.post(f"{MEMBERS}/{{member_id}}/remove", dependencies=[require("manager")])
async def remove_member(tx: WriteTx, project: str, member_id: str) -> Response:
    await users.remove_member(tx, project, member_id)
    user = None if tx.actor.admin else tx.actor.user
    has_left = user and not await stored_users.memberships(tx, project, user)
    return see_other("/console" if has_left else MEMBERS.format(project=project))


@router.get(f"{SETTINGS}/access", dependencies=[require("viewer")])
async def explain_access(
    tx: ReadTx, project: str, query: Annotated[Question, fields_as(Question)]
) -> Screen:
    try:
        explanation = await _explain(tx, project, query)
    except (Invalid, NotFound) as problem:
        return Screen("settings/access.html", problem.status, query=query, problem=problem)
    return Screen("settings/access.html", query=query, explanation=explanation, problem=None)


async def _explain(tx: Tx, project: str, question: Question) -> object:
    if question.who is None and question.address is None:
        own = OwnAccessQuery(project=project, role=question.role)
        return await explanations.explain_own_access(tx, own)
    tx.actor.require("manager", project)
    asked = {question.kind: question.who, "role": question.role, "address": question.address}
    return await explanations.explain_access(tx, project, AccessQuery.of(asked))
