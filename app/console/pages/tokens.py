"""Issuing and revoking tokens: a Project's, one's own, and for an admin those of any user.

A new secret is the answer to its POST. No address holds it, and no record of the form does.
"""

from datetime import UTC, datetime, timedelta
from typing import Annotated, Any

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.pages.admin import ADMIN
from app.console.pages.settings import SETTINGS
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.domain.access.actors import Role
from app.domain.access.tokens import NewToken, NewUserToken
from app.domain.model import Name, Params
from app.domain.paging import Paging
from app.services.access import tokens
from app.services.runtime import Tx
from app.storage.access import tokens as stored_tokens

router = APIRouter(route_class=PageRoute)
OF_PROJECT, ACCOUNT, USER = f"{SETTINGS}/tokens", "/console/account", f"{ADMIN}/users/{{user}}"
_REVOKE = "/{token_id}/revoke"


class Issuing(Params):
    name: Name
    project: Name | None = None
    role: Role | None = None
    days: int | None = Field(None, ge=1, le=3650)

    def request(self) -> dict[str, Any]:
        expiry = {"expires_at": datetime.now(UTC) + timedelta(self.days)} if self.days else {}
        return self.model_dump(exclude={"days"}, exclude_none=True) | expiry


IssuingForm = Annotated[Issuing, fields_as(Issuing)]


def token_times(tx: Tx, user: str | None) -> dict[str, Any]:
    """Return what the macros need to list the tokens of a user or a Project, and to issue one."""
    return {"now": datetime.now(UTC), "latest_expiry": tokens.latest_expiry(tx, user)}


@router.get(OF_PROJECT, dependencies=[require("manager")])
async def list_project_tokens(
    tx: ReadTx, project: str, paging: Annotated[Paging, fields_as(Paging)]
) -> Screen:
    page = await stored_tokens.page(tx, paging, project=project)
    return Screen("settings/tokens.html", tokens=page, **token_times(tx, None))


@router.post(OF_PROJECT, dependencies=[require("manager")])
async def issue_project_token(tx: WriteTx, project: str, form: IssuingForm) -> Screen:
    issued = await tokens.issue_token(tx, project, validated(NewToken, **form.request()))
    return Screen("settings/secret.html", issued=issued, back=OF_PROJECT.format(project=project))


@router.post(OF_PROJECT + _REVOKE, dependencies=[require("manager")])
async def revoke_project_token(tx: WriteTx, project: str, token_id: str) -> Response:
    await tokens.revoke_token(tx, project, token_id)
    return see_other(OF_PROJECT.format(project=project))


@router.get(ACCOUNT, dependencies=[require("any")])
async def show_account(tx: ReadTx, paging: Annotated[Paging, fields_as(Paging)]) -> Screen:
    is_user = tx.actor.user and not tx.actor.contribution
    page = await tokens.list_own_tokens(tx, paging) if is_user else None
    return Screen("settings/account.html", tokens=page, **token_times(tx, tx.actor.user))


@router.post(f"{ACCOUNT}/tokens", dependencies=[require("any")])
async def issue_own_token(tx: WriteTx, form: IssuingForm) -> Screen:
    issued = await tokens.issue_own_token(tx, validated(NewUserToken, **form.request()))
    return Screen("settings/secret.html", issued=issued, back=ACCOUNT)


@router.post(f"{ACCOUNT}/tokens{_REVOKE}", dependencies=[require("any")])
async def revoke_own_token(tx: WriteTx, token_id: str) -> Response:
    await tokens.revoke_own_token(tx, token_id)
    return see_other(ACCOUNT)


@router.post(f"{USER}/tokens", dependencies=[require("admin")])
async def issue_user_token(tx: WriteTx, user: str, form: IssuingForm) -> Screen:
    issued = await tokens.issue_user_token(tx, user, validated(NewUserToken, **form.request()))
    return Screen("settings/secret.html", issued=issued, back=USER.format(user=user))


@router.post(f"{USER}/tokens{_REVOKE}", dependencies=[require("admin")])
async def revoke_user_token(tx: WriteTx, user: str, token_id: str) -> Response:
    await tokens.revoke_user_token(tx, user, token_id)
    return see_other(USER.format(user=user))
