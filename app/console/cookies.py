"""The session cookie, and the CSRF token that is derived from it.

Before sign-in the cookie holds a secret that stands for no session, so that the sign-in form is
guarded like any other.
"""

import hmac

from fastapi import Request, Response

from app.domain.access.actors import Actor
from app.domain.errors import Forbidden
from app.services.access import sessions
from app.services.runtime import Runtime

COOKIE = "trialbook_session"


def secret_of(request: Request) -> str:
    return request.cookies.get(COOKIE, "")


def address_of(request: Request) -> str | None:
    return request.client.host if request.client else None


def set_cookie(request: Request, response: Response, secret: str, *, secure: bool = False) -> None:
    # A proxy that ends TLS may not be a trusted one, but a browser's POST says where it is.
    origin = request.headers.get("origin", "")
    response.set_cookie(
        COOKIE,
        secret,
        max_age=int(sessions.SESSION_LIFE.total_seconds()) if secret else 0,
        path="/console",
        secure=secure or request.url.scheme == "https" or origin.startswith("https://"),
        httponly=True,
        samesite="lax",
    )


async def sign_in(request: Request, secret: str, *, link: bool = False) -> tuple[str, Actor]:
    """Replace the browser's session with one for a token or a link. Call `set_cookie` next."""
    runtime: Runtime = request.app.state.runtime
    open_session = sessions.sign_in_by_link if link else sessions.sign_in
    async with runtime.database.transaction() as db:
        await sessions.sign_out(db, secret_of(request))
        return await open_session(db, secret.strip(), address_of(request))


def csrf_token(secret: str) -> str:
    return hmac.new(secret.encode(), b"csrf", "sha256").hexdigest()


def require_own_form(request: Request, sent: object) -> None:
    secret = secret_of(request)
    # Another port or subdomain can plant a cookie, and so knows its token.
    from_here = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    matches = hmac.compare_digest(str(sent).encode(), csrf_token(secret).encode())
    if not (secret and from_here and matches):
        detail = "This form is out of date, or came from another site. Reload its page and retry."
        raise Forbidden("csrf_failed", detail)
