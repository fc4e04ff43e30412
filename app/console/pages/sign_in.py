"""Signing in and out."""

import re
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from fastapi import APIRouter, Request, Response

from app.console import cookies
from app.console.deps import PUBLIC, Visitor, fields_as
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.access.actors import SYSTEM
from app.domain.access.allowlist import plain_address
from app.domain.access.identities import CALLBACK
from app.domain.errors import Problem, Unauthenticated
from app.domain.model import Params
from app.services.access import identities, sessions
from app.services.runtime import Caller

if TYPE_CHECKING:
    from app.adapters.oidc import IdentityProvider

router = APIRouter(route_class=PageRoute)
COMPANY = "/console/sign-in/company"

# The page to return to waits in a cookie, which a browser drops if it passes 4 KiB.
_LONGEST_KEPT = 1000
_OWN_PAGE = re.compile(r"/console/[\w/:-]+(\.[\w:-][\w/:-]*)*(\?[!-~]*)?", re.ASCII)


class SignIn(Params):
    next: str = ""
    token: str = ""
    link: str = ""


@router.get("/", dependencies=[PUBLIC])
async def open_console() -> Response:
    return see_other("/console")


@router.get("/console/sign-in", dependencies=[PUBLIC])
async def show_sign_in(request: Request, query: Annotated[SignIn, fields_as(SignIn)]) -> Screen:
    return _form(request, query.next)


@router.post("/console/sign-in", dependencies=[PUBLIC])
async def sign_in(request: Request, form: Annotated[SignIn, fields_as(SignIn)]) -> Response:
    try:
        secret, _ = await cookies.sign_in(request, form.link or form.token, link=bool(form.link))
    except Unauthenticated as problem:
        return _form(request, form.next, problem)
    response = see_other(_on_this_site(form.next))
    cookies.set_cookie(request, response, secret)
    return response


@router.get(COMPANY, dependencies=[PUBLIC])
async def begin_company_sign_in(
    request: Request, query: Annotated[SignIn, fields_as(SignIn)]
) -> Response:
    """A link leads here, since the content security policy keeps a form from leaving the site."""
    if not (provider := _provider(request)):
        return see_other("/console/sign-in")
    request.session["next"] = _on_this_site(query.next if len(query.next) <= _LONGEST_KEPT else "")
    try:
        return await provider.begin(request)
    except Problem as problem:
        return _form(request, query.next, problem)


@router.get(CALLBACK, dependencies=[PUBLIC])
async def finish_company_sign_in(request: Request) -> Response:
    if not (provider := _provider(request)):
        return see_other("/console/sign-in")
    onward = _on_this_site(request.session.get("next", ""))
    actor = replace(SYSTEM, address=plain_address(cookies.address_of(request)))
    try:
        identity = await provider.finish(request)
        async with Caller(request.app.state.runtime, actor).writing() as tx:
            secret = await identities.sign_in(tx, provider.settings, identity)
            await sessions.sign_out(tx, cookies.secret_of(request))
    except Problem as problem:
        return _form(request, onward, problem)
    response = see_other(onward)
    cookies.set_cookie(request, response, secret, secure=provider.is_secure)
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


def _provider(request: Request) -> "IdentityProvider | None":
    return getattr(request.app.state, "identity_provider", None)


def _on_this_site(page: str) -> str:
    return page if _OWN_PAGE.fullmatch(page) else "/console"


def _form(request: Request, onward: str, problem: Problem | None = None) -> Screen:
    company = None
    if oidc := request.app.state.runtime.settings.oidc:
        # The attempt's cookie must be set on the host that the provider will return to.
        company = {"label": oidc.label, "link": url(oidc.console_url + COMPANY, next=onward)}
    status = problem.status if problem else 200
    return Screen("sign_in.html", status, next=onward, problem=problem, company=company)
