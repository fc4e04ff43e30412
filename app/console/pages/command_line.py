"""Letting `trialbook login` in from the browser.

The command makes its own secret, and its link holds only the hash. So no secret passes through the
browser, and the server keeps nothing for a request that nobody has confirmed.
"""

import re
from datetime import UTC, datetime
from typing import Annotated

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.pages.tokens import ACCOUNT, IssuingForm
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.domain.access.tokens import LOGIN_PAGE, NewUserToken, confirmation_code
from app.domain.errors import Invalid
from app.domain.model import Name, Params
from app.services.access import tokens

router = APIRouter(route_class=PageRoute)

TokenHash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]


class Link(Params):
    request: TokenHash | None = None
    machine: Name | None = None


class Confirmation(Params):
    request: TokenHash
    code: str


@router.get(LOGIN_PAGE, dependencies=[require("any")])
async def show_login_request(tx: ReadTx, link: Annotated[Link, fields_as(Link)]) -> Response:
    if link.request is None:
        return see_other(ACCOUNT)
    return Screen(
        "settings/command_line.html",
        link=link,
        now=datetime.now(UTC),
        expires_at=tokens.login_expiry(tx),
    )


@router.post(LOGIN_PAGE, dependencies=[require("any")])
async def confirm_login(
    tx: WriteTx, form: IssuingForm, confirmation: Annotated[Confirmation, fields_as(Confirmation)]
) -> Screen:
    token_hash = bytes.fromhex(confirmation.request)
    # The page does not show the code, so a click on someone else's link is not enough.
    if re.sub(r"\D", "", confirmation.code) != confirmation_code(token_hash).replace("-", ""):
        message = "This is not the code of this request. Read it in your terminal again."
        raise Invalid.at("code", "wrong_code", message)
    token = await tokens.confirm_login(tx, validated(NewUserToken, **form.request()), token_hash)
    return Screen("settings/command_line_done.html", token=token)
