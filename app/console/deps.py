"""The dependencies of pages: the session cookie's role, and what a query or a form holds."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Annotated, Any

from fastapi import Depends, Request, Response

from app.api.deps import Access, current_caller
from app.api.route import Action
from app.console import cookies
from app.console.inputs import Fields, model_from
from app.domain.access.actors import Actor
from app.domain.errors import Unauthenticated
from app.domain.model import Params
from app.services.access import sessions
from app.services.owners import RequiredRole
from app.services.runtime import Caller
from app.storage.database import Db


class SessionAccess(Access):
    noun = "page"

    async def authenticate(self, db: Db, request: Request) -> Actor:
        secret, address = cookies.secret_of(request), cookies.address_of(request)
        return await sessions.authenticate(db, secret, address)


class PublicAccess(SessionAccess):
    """Admits a visitor without a session too. The IP allowlist still holds."""

    async def authorize(self, request: Request) -> None:
        with suppress(Unauthenticated):
            await super().authorize(request)


def require(role: RequiredRole) -> Any:
    """Declare the least role that a page takes."""
    return Depends(SessionAccess(role))


async def sent_fields(request: Request) -> Fields:
    """Return a POST's form, whose CSRF token `PageRoute` has checked, or else the query string."""
    return await request.form() if request.method == "POST" else request.query_params


def fields_as(model: type[Params]) -> Any:
    """Declare a model of some of the fields. Unlike `Query()`, it ignores empty and other ones."""

    async def validate(request: Request) -> Params:
        return model_from(model, await sent_fields(request))

    return Depends(validate)


async def form_transaction(request: Request) -> Callable[[Action], Awaitable[Response]]:
    async def run_once(act: Action) -> Response:
        route = request.scope["route"]
        response: Response = await route.run_once(request, await route.keyed(request), act)
        return response

    return run_once


PUBLIC = Depends(PublicAccess("any"))
Visitor = Annotated[Caller | None, Depends(current_caller)]
SentFields = Annotated[Fields, Depends(sent_fields)]
# A page that shows a refused form again takes this in place of a `WriteTx`, and writes through it.
Once = Annotated[Callable[[Action], Awaitable[Response]], Depends(form_transaction)]
