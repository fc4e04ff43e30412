"""Taking a Version's name in a path, where `shop/main@3` has a slash that an id does not.

Generated clients encode the slash, people do not, and a proxy may decode it, so both forms work.
"""

from fastapi import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.methods import allowed_methods
from app.domain.access.actors import Actor
from app.domain.benchmarks.version_names import VERSION_ID, VersionName
from app.services import owners
from app.storage.database import Db

_PREFIX = "/v1/benchmark-versions/"
_SLASH = "%2F"


class VersionNameMiddleware:
    """Joins a name into one segment of the path, so that the routes match it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["path"].startswith(_PREFIX) and _has_name(scope):
            scope["path"] = _joined(scope["path"])
        await self._app(scope, receive, send)


def _joined(path: str) -> str:
    return _PREFIX + path.removeprefix(_PREFIX).replace("/", _SLASH, 1)


def _has_name(scope: Scope) -> bool:
    first, _, rest = scope["path"].removeprefix(_PREFIX).partition("/")
    as_sent = scope["raw_path"].decode("latin-1").removeprefix(_PREFIX).partition("/")[0]
    if _SLASH in as_sent.upper() or "@" in rest.partition("/")[0]:
        return True
    if not rest or VERSION_ID.fullmatch(first):
        return False
    app, path = scope["app"], scope["path"]
    if not allowed_methods(app, path):
        return True
    # The second word is a route's in `ver_mistyped/runs`, and a Benchmark's key in `shop/runs`.
    return not first.startswith("ver_") and scope["method"] in allowed_methods(app, _joined(path))


async def resolve_version_name(db: Db, actor: Actor, request: Request) -> None:
    """Put the id in place of a name, so that endpoints, ETags and caches see only ids."""
    segment, path = request.path_params.get("version", ""), request.scope["path"]
    if _SLASH not in segment or not path.startswith(_PREFIX):
        return
    text = segment.replace(_SLASH, "/")
    request.path_params["version"] = asked = await owners.version_id_of(db, actor, text)
    # A retry of a request for the newest Version is the same request, even after a newer freeze.
    if (name := VersionName.parse(text)) and name.number is None:
        asked = f"{name.project}/{name.benchmark}@latest"
        request.state.names_asked = {"version": asked}
    request.scope["path"] = _PREFIX + asked + path.removeprefix(_PREFIX + segment)
