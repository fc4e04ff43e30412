"""Signing in and out."""

import re

from fastapi import Request, Response

from app.console import cookies
from app.console.rendering import Screen, see_other
from app.console.routing import Answer, Pages
from app.domain.errors import Unauthenticated
from app.domain.model import Params
from app.services.access import sessions
from app.services.runtime import Caller

pages = Pages()

_OWN_PAGE = re.compile(r"/console/[\w/:-]+(\.[\w:-][\w/:-]*)*(\?[!-~]*)?", re.ASCII)


class SignIn(Params):
    next: str = ""
    token: str = ""
    link: str = ""


@pages.get("/", "public")
async def open_console() -> Response:
    return see_other("/console")


@pages.get("/console/sign-in", "public")
async def show_sign_in(query: SignIn) -> Screen:
    return Screen("sign_in.html", next=query.next, problem=None)


@pages.post("/console/sign-in", "public")
async def sign_in(request: Request, form: SignIn) -> Answer:
    try:
        secret, _ = await cookies.sign_in(request, form.link or form.token, link=bool(form.link))
    except Unauthenticated as problem:
        return Screen("sign_in.html", problem.status, next=form.next, problem=problem)
    response = see_other(form.next if _OWN_PAGE.fullmatch(form.next) else "/console")
    cookies.set_cookie(request, response, secret)
    return response


@pages.post("/console/sign-out", "public")
async def sign_out(request: Request, caller: Caller | None) -> Response:
    async with request.app.state.runtime.database.transaction() as db:
        await sessions.sign_out(db, cookies.secret_of(request))
    # An expert has a link, and no token to sign in with.
    is_expert = caller and caller.actor.contribution
    response = see_other("/console/expert" if is_expert else "/console/sign-in")
    cookies.set_cookie(request, response, "")
    return response
