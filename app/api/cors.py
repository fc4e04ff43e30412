"""Letting pages on other origins call the API."""

from collections.abc import Sequence

from starlette.middleware.cors import CORSMiddleware
from starlette.types import ASGIApp, Receive, Scope, Send

from app.api.methods import METHODS

_EXPOSED = [
    "Allow",
    "Content-Disposition",
    "ETag",
    "Idempotent-Replayed",
    "Retry-After",
    "Trialbook-Verdict",
    "WWW-Authenticate",
    "X-Request-Id",
]


class ApiCorsMiddleware:
    """Covers `/v1` alone, which reads no cookie. The console's pages stay closed to others."""

    def __init__(self, app: ASGIApp, origins: Sequence[str]) -> None:
        self._app = app
        self._cors = CORSMiddleware(
            app,
            allow_origins=origins,
            allow_methods=[*METHODS, "HEAD"],
            # A page's tracing library adds headers of its own.
            allow_headers=["*"],
            allow_private_network=True,
            expose_headers=_EXPOSED,
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await (self._cors if scope["path"].startswith("/v1/") else self._app)(scope, receive, send)
