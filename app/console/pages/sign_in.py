"""Signing in and out."""

import re
from typing import Annotated

from fastapi import APIRouter, Request, Response

from app.console import cookies
from app.console.deps import PUBLIC, Visitor, fields_as
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.domain.errors import Unauthenticated
from app.domain.model import Params
from app.services.access import sessions

router = APIRouter(route_class=PageRoute)

_OWN_PAGE = re.compile(r"/console/[\w/:-]+(\.[\w:-][\w/:-]*)*(\?[!-~]*)?", re.ASCII)


class SignIn(Params):
    next: str = ""
    token: str = ""
    link: str = ""


@router.get("/", dependencies=[PUBLIC])
async def open_console() -> Response:
    return see_other("/console")


@router.get("/console/sign-in", dependencies=[PUBLIC])
async def show_sign_in(query: Annotated[SignIn, fields_as(SignIn)]) -> Screen:
    return Screen("sign_in.html", next=query.next, problem=None)


@router.post("/console/sign-in", dependencies=[PUBLIC])
async def sign_in(request: Request, form: Annotated[SignIn, fields_as(SignIn)]) -> Response:
    try:
        secret, _ = await cookies.sign_in(request, form.link or form.token, link=bool(form.link))
    except Unauthenticated as problem:
        return Screen("sign_in.html", problem.status, next=form.next, problem=problem)
    response = see_other(form.next if _OWN_PAGE.fullmatch(form.next) else "/console")
    cookies.set_cookie(request, response, secret)
    return response


@router.post("/console/sign-out", dependencies=[PUBLIC])
async def sign_out(request: Request, caller: Visitor) -> Response:
    async with request.app.state.runtime.database.transaction() as db:
        await sessions.sign_out(db, cookies.secret_of(request))
    # An expert has a link, and no token to sign in with.
    is_expert = caller and caller.actor.contribution
    response = see_other("/console/expert" if is_expert else "/console/sign-in")
    cookies.set_cookie(request, response, "")
    return response
