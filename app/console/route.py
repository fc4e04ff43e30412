"""The route class of pages. It is the API's, with forms for bodies and HTML for answers."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from http import HTTPStatus
from typing import Any

from fastapi import Request, Response, UploadFile

from app.api.bodies import Bodies, ReadRequest
from app.api.idempotency import digest_request
from app.api.route import Handler, Route
from app.console import cookies
from app.console.deps import PublicAccess
from app.console.editing import EditConflict
from app.console.inputs import posted
from app.console.rendering import Screen, render, see_other, url
from app.domain.benchmarks.versions import Version
from app.domain.errors import Conflict, LinkEnded, Problem
from app.services.access import sessions
from app.services.benchmarks import versions
from app.services.cache import cached
from app.services.idempotency import Keyed
from app.services.runtime import Caller
from app.storage.benchmarks import benchmarks

_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}
# Someone who has not signed in may send no more than this.
_PUBLIC_BYTES = 16 * 2**10


class PageRoute(Route):
    """Renders the page, or the refusal, once the transaction has ended."""

    async def answer(self, handler: Handler, request: Request) -> Response:
        secret = cookies.secret_of(request) or sessions.new_session_secret()
        request.state.typed = []
        request.state.navigation = {"project_key": None, "version": None, "may_submit": False}
        try:
            response = await self.run(handler, request)
        except Problem as problem:
            response = self._refusal(request, problem)
        if isinstance(response, Screen):
            caller = getattr(request.state, "caller", None)
            frame = {"csrf": cookies.csrf_token(secret), "actor": caller and caller.actor}
            frame |= request.state.navigation
            response = await asyncio.to_thread(render, response, request, frame)
        # The cookie is sent only under /console, so elsewhere its absence says nothing.
        is_new = not cookies.secret_of(request) and request.url.path.startswith("/console")
        is_new &= "set-cookie" not in response.headers
        if is_new and self.is_get and isinstance(self.access, PublicAccess):
            cookies.set_cookie(request, response, secret)
        # A script that followed a redirect would load its page twice, and lose the part after `#`.
        if response.status_code == HTTPStatus.SEE_OTHER and "x-console-form" in request.headers:
            response.status_code = HTTPStatus.OK
        response.headers.update(_HEADERS)
        if response.status_code == HTTPStatus.REQUEST_TIMEOUT:
            response.headers["connection"] = "close"
        return response

    @asynccontextmanager
    async def read(self, request: Request) -> AsyncIterator[ReadRequest]:
        """Check every form's CSRF token here, where no page can omit it and no replay skips it."""
        state, is_public = request.app.state, isinstance(self.access, PublicAccess)
        if not is_public:
            request.state.navigation |= await _navigation(request)
        if self.is_get:
            yield ReadRequest(request)
            return
        limits = state.runtime.settings.limits
        bodies = Bodies(limits.but(body_bytes=_PUBLIC_BYTES)) if is_public else state.bodies
        async with posted(request, bodies, upload=UploadFile in self.annotations) as form:
            cookies.require_own_form(request, form.get("csrf"))
            if not is_public:
                request.state.typed = [v for v in form.values() if isinstance(v, str) and " " in v]
            yield ReadRequest(request, form=form)

    async def keyed(self, request: ReadRequest) -> Keyed:
        """Each rendering of a form has its own `form_key`, so equal content is a double submit."""
        asked = {"form": request.fields.multi_items()}
        digest = await asyncio.to_thread(digest_request, request, asked)
        return Keyed(f"console\n{digest}", digest)

    def record(self, response: Response) -> bytes:
        return response.headers.get("location", "").encode()

    def replay(self, recorded: bytes) -> Response:
        if not recorded:
            detail = "This form has been sent already. Nothing was done twice."
            raise Conflict("already_sent", detail)
        return see_other(recorded.decode())

    def _refusal(self, request: Request, problem: Problem) -> Response:
        status, typed = problem.status, request.state.typed
        if problem.code == "token_required" and self.is_get:
            target = request.url.path + (f"?{request.url.query}" if request.url.query else "")
            return see_other(url("/console/sign-in", next=None if target == "/console" else target))
        if isinstance(problem, LinkEnded):
            return Screen("expert/welcome.html", status, own=None, dead=True, typed=typed)
        if isinstance(problem, EditConflict):
            return Screen("conflict.html", status, problem=problem)
        title = HTTPStatus(status).phrase
        return Screen("problem.html", status, problem=problem, title=title, typed=typed)


async def _navigation(request: Request) -> dict[str, Any]:
    """Return the Project and the Version whose links a member is shown, and if Runs are taken."""
    caller: Caller = request.state.caller
    project, version_id = request.state.project, request.path_params.get("version", "")
    if not (project and caller.actor.role_in(project)):
        return {}
    if not version_id:
        return {"project_key": project}

    async def load() -> Version:
        async with caller.reading() as tx:
            return await versions.get_version(tx, version_id)

    version = await cached(("version", version_id), load, lambda v: 2000 + 4 * len(v.note or ""))
    may_submit = caller.actor.can("submitter", project)
    if may_submit:
        async with caller.runtime.database.connect() as db:
            may_submit = not await benchmarks.is_archived(db, project, version.benchmark)
    return {"project_key": project, "version": version, "may_submit": may_submit}
