"""The dependencies of routes: the role that one needs, its caller, and its transaction."""

from dataclasses import dataclass
from typing import Annotated, Any, TypeVar

from fastapi import Depends, Query, Request

from app.api.version_names import resolve_version_name
from app.domain.access.actors import Actor
from app.domain.errors import NotFound
from app.services import owners
from app.services.access import tokens
from app.services.owners import RequiredRole
from app.services.runtime import Caller, Tx
from app.storage.database import Db

T = TypeVar("T")


@dataclass(frozen=True)
class Access:
    """Admits a caller who has a role in the Project that the path belongs to."""

    role: RequiredRole
    noun = "route"

    async def __call__(self, request: Request) -> None:
        # FastAPI reads a body before it solves dependencies, so `Route` has called this already.
        if getattr(request.state, "access", None) is not self:
            await self.authorize(request)
            request.state.access = self

    async def authenticate(self, db: Db, request: Request) -> Actor:
        scheme, _, secret = request.headers.get("authorization", "").partition(" ")
        secret = secret.strip() if scheme.lower() == "bearer" else ""
        return await tokens.authenticate(db, secret, request.client and request.client.host)

    async def authorize(self, request: Request) -> None:
        runtime, path = request.app.state.runtime, request.scope["path"]
        async with runtime.database.connect() as db:
            actor = await self.authenticate(db, request)
            request.state.caller = Caller(runtime, actor)
            if "\0" in path:
                raise NotFound(self.noun, path)
            await resolve_version_name(db, actor, request)
            request.state.project = await owners.authorize(
                db, actor, self.role, request.path_params
            )


def require(role: RequiredRole) -> Any:
    """Declare the least role that a route takes. The contract gives it as `x-role`."""
    return Depends(Access(role))


async def current_caller(request: Request) -> Caller | None:
    return getattr(request.state, "caller", None)


async def read_transaction(request: Request) -> Tx:
    """Return the transaction that `Route` has begun, and ends before the answer is sent."""
    tx: Tx = request.state.tx
    return tx


async def write_transaction(request: Request) -> Tx:
    return await read_transaction(request)


ReadTx = Annotated[Tx, Depends(read_transaction)]
WriteTx = Annotated[Tx, Depends(write_transaction)]
# An endpoint that waits or streams takes this, and opens short transactions of its own.
CurrentCaller = Annotated[Caller, Depends(current_caller)]
InQuery = Annotated[T, Query()]
