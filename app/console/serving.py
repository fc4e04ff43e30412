"""What happens around every page: the session, access, the form, the transaction and the answer."""

import asyncio
import inspect
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from starlette.staticfiles import StaticFiles

from app.api.bodies import Bodies
from app.api.idempotency import digest_request
from app.console import cookies
from app.console.inputs import Fields, model_from, posted
from app.console.rendering import STATIC, Screen, render, see_other, url
from app.console.routing import Answer, Route, all_routes
from app.domain.benchmarks.versions import Version
from app.domain.errors import Conflict, LinkEnded, NotFound, Problem, Unauthenticated
from app.domain.model import Params
from app.services import idempotency, owners
from app.services.access import sessions
from app.services.benchmarks import versions
from app.services.cache import remember
from app.services.runtime import Caller, Runtime, Tx

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
# All that someone who has not signed in may send.
_PUBLIC_BYTES = 16 * 2**10


def add_console(app: FastAPI) -> None:
    app.mount("/console/static", StaticFiles(directory=STATIC))
    unknown = [Route(method, "/console/{rest:path}", _unknown, None) for method in ("GET", "POST")]
    for route in (*all_routes(), *unknown):
        app.add_route(route.path, partial(_serve, route), [route.method], route.endpoint.__name__)


async def _unknown(request: Request) -> Response:
    if not request.path_params["rest"]:
        return see_other("/console")
    raise NotFound("page", request.url.path)


async def _serve(route: Route, request: Request) -> Response:
    secret = cookies.secret_of(request) or sessions.new_session_secret()
    frame = {"csrf": cookies.csrf_token(secret)} | dict.fromkeys(
        ["actor", "project_key", "version"]
    )
    request.scope["route"], request.state.typed = route, []
    try:
        await _let_in(route, request, frame)
        if route.method == "GET":
            answer = await _call(route, request, request.query_params)
        else:
            answer = await _post(route, request)
    except Problem as problem:
        answer = _refusal(route, request, problem)
    if isinstance(answer, Screen):
        answer = await asyncio.to_thread(render, answer, request, frame)
    # The cookie is sent only under /console, so elsewhere its absence says nothing.
    is_new = not cookies.secret_of(request) and request.url.path.startswith("/console")
    if is_new and route.method == "GET" and route.role == "public":
        cookies.set_cookie(request, answer, secret)
    # A script that followed a redirect would load its page twice, and lose the part after `#`.
    if answer.status_code == HTTPStatus.SEE_OTHER and "x-console-form" in request.headers:
        answer.status_code = HTTPStatus.OK
    answer.headers.update(_HEADERS)
    if answer.status_code == HTTPStatus.REQUEST_TIMEOUT:
        answer.headers["connection"] = "close"
    return answer


async def _let_in(route: Route, request: Request, frame: dict[str, Any]) -> None:
    """Admit the visitor as the API would, and note in `frame` what they may be shown."""
    runtime: Runtime = request.app.state.runtime
    session, address = cookies.secret_of(request), cookies.address_of(request)
    async with runtime.database.connect() as db:
        try:
            actor = frame["actor"] = await sessions.authenticate(db, session, address)
        except Unauthenticated:
            if route.role == "public":
                return
            raise
        caller = request.state.caller = Caller(runtime, actor)
        request.state.project = ""
        if "\0" in request.scope["path"]:
            raise NotFound("page", request.scope["path"])
        if route.owner and route.role != "public":
            value = request.path_params[route.owner]
            project = await owners.enter(db, actor, route.role, route.owner, value)
            request.state.project = project
            if actor.role_in(project):
                frame["project_key"] = project
                if route.owner == "version":
                    frame["version"] = await _version(Tx(db, caller, read_only=True), value)


async def _version(tx: Tx, version_id: str) -> Version:
    """For the navigation of someone who has been let in."""
    load = partial(versions.get_version, tx, version_id)
    return await remember(("version", version_id), load, lambda v: 2000 + 4 * len(v.note or ""))


async def _post(route: Route, request: Request) -> Answer:
    bodies = request.app.state.bodies
    if route.role == "public":
        bodies = Bodies(request.app.state.runtime.settings.limits.but(body_bytes=_PUBLIC_BYTES))
    async with posted(request, bodies, upload="file" in route.parameters) as form:
        cookies.require_own_form(request, form.get("csrf"))
        if route.role != "public":
            prose = (v for v in form.values() if isinstance(v, str) and " " in v)
            request.state.typed = list(prose)
        return await _call(route, request, form)


async def _call(route: Route, request: Request, fields: Fields) -> Answer:
    once = partial(_once, request, fields)
    offered = request.path_params | {
        "request": request,
        "fields": fields,
        "file": fields.get("file"),
        "caller": getattr(request.state, "caller", None),
        "once": once,
    }
    arguments = {
        name: model_from(kind, fields)
        if inspect.isclass(kind) and issubclass(kind, Params)
        else offered[name]
        for name, kind in route.parameters.items()
        if name != "tx"
    }
    if "tx" not in route.parameters:
        return await route.endpoint(**arguments)
    if route.method == "POST" and route.writes:
        return await once(lambda tx: route.endpoint(tx=tx, **arguments))
    async with request.state.caller.reading() as tx:
        return await route.endpoint(tx=tx, **arguments)


async def _once(request: Request, form: Fields, act: Callable[[Tx], Awaitable[Answer]]) -> Answer:
    """Each rendering of a form has its own `form_key`, so equal content is a double submit."""
    caller: Caller = request.state.caller
    if "file" in form:
        await form["file"].seek(0)
    digest = await asyncio.to_thread(digest_request, request, {"form": form.multi_items()})
    keyed = idempotency.Keyed(f"console\n{digest}", digest)
    answers: list[Answer] = []

    async def keep_location(tx: Tx) -> bytes:
        answers.append(answer := await act(tx))
        return b"" if isinstance(answer, Screen) else answer.headers.get("location", "").encode()

    first = await idempotency.once(caller, request.state.project, keyed, keep_location)
    if first == b"":
        raise Conflict("already_sent", "This form has been sent already. Nothing was done twice.")
    return answers[0] if first is None else see_other(first.decode())


def _refusal(route: Route, request: Request, problem: Problem) -> Answer:
    if problem.code == "token_required" and route.method == "GET":
        target = request.url.path + (f"?{request.url.query}" if request.url.query else "")
        return see_other(url("/console/sign-in", next=None if target == "/console" else target))
    if isinstance(problem, LinkEnded):
        return Screen(
            "expert/welcome.html", problem.status, own=None, dead=True, typed=request.state.typed
        )
    title = HTTPStatus(problem.status).phrase
    return Screen(
        "problem.html", problem.status, problem=problem, title=title, typed=request.state.typed
    )
