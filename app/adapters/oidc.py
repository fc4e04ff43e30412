"""The OpenID Connect provider, through Authlib. It is imported only if one is configured."""

import hmac
import re
from collections.abc import Iterator
from contextlib import contextmanager

import httpx2
from authlib.integrations.base_client import MismatchingStateError
from authlib.integrations.starlette_client import OAuth, OAuthError
from starlette.applications import Starlette
from starlette.middleware.sessions import SessionMiddleware
from starlette.requests import Request
from starlette.responses import Response

from app.adapters.logs import describe, log
from app.domain.access.identities import Identity, OidcSettings
from app.domain.errors import Unauthenticated, Unavailable

_ATTEMPT_SECONDS = 15 * 60
_CLOCK_SKEW_SECONDS = 60
_LOGGED_GROUPS = 50


class IdentityProvider:
    def __init__(self, settings: OidcSettings) -> None:
        self.settings, self.is_secure = settings, settings.console_url.startswith("https:")
        self._client = OAuth().register(
            "company",
            client_id=settings.client_id,
            client_secret=settings.client_secret.get_secret_value(),
            issuer=settings.issuer,
            server_metadata_url=settings.metadata_url,
            client_kwargs={
                "scope": settings.scopes,
                "code_challenge_method": "S256",
                "timeout": 10,
                # Each call would otherwise load the authorities again, on the event loop.
                "verify": httpx2.create_ssl_context(),
            },
        )

    def install(self, app: Starlette) -> None:
        """Keep the state, the nonce and the verifier in a cookie that every process can check."""
        secret = self.settings.client_secret.get_secret_value().encode()
        app.state.identity_provider = self
        app.add_middleware(
            SessionMiddleware,
            secret_key=hmac.new(secret, b"sign-in cookie", "sha256").hexdigest(),
            # With this prefix, another subdomain cannot plant an attempt of its own.
            session_cookie=f"{'__Host-' if self.is_secure else ''}trialbook_sign_in",
            max_age=_ATTEMPT_SECONDS,
            https_only=self.is_secure,
        )

    async def begin(self, request: Request) -> Response:
        with _explaining(request):
            callback = self.settings.callback_url
            redirect: Response = await self._client.authorize_redirect(request, callback)
            return redirect

    async def finish(self, request: Request) -> Identity:
        """Redeem the code that the browser brought back, and check the ID token."""
        with _explaining(request):
            token = await self._client.authorize_access_token(request, leeway=_CLOCK_SKEW_SECONDS)
            # Without an ID token, nothing has been checked, whatever else the answer holds.
            if not token.get("id_token"):
                raise OAuthError("no_id_token")
            claims = dict(token["userinfo"])
            lacks_groups = self.settings.groups and self.settings.groups_in(claims) is None
            metadata = await self._client.load_server_metadata()
            # Okta's ID token has the email, and leaves it to UserInfo to say that it is verified.
            lacks_email = not claims.keys() >= {"email", "email_verified"}
            if (lacks_email or lacks_groups) and "userinfo_endpoint" in metadata:
                more = dict(await self._client.userinfo(token=token))
                # A flag speaks only for the address that came with it.
                if "email" not in claims:
                    claims.pop("email_verified", None)
                elif more.get("email") != claims["email"]:
                    more.pop("email_verified", None)
                claims = more | claims
        identity = self.settings.identity_of(claims)
        if self.settings.groups and not identity.groups:
            # An operator has no other way to see how the provider spells a claim or a group.
            sent = (self.settings.groups_in(claims) or [])[:_LOGGED_GROUPS]
            log.info("no group mapped", claims=sorted(claims), groups=sent)
        return identity


@contextmanager
def _explaining(request: Request) -> Iterator[None]:
    try:
        yield
    except MismatchingStateError:
        detail = "This sign-in was begun in another browser, has been used, or took too long."
        raise Unauthenticated("invalid_state", f"{detail} Sign in again.") from None
    except OAuthError as error:
        # Anyone can write an error into a link, so only a plain code from there is repeated.
        code = error.error if re.fullmatch("[a-z_]{1,40}", error.error or "") else "unknown"
        more = "" if "error" in request.query_params else (error.description or "")[:300]
        reason = f"{code}: {more}" if more else code
        log.warning("sign-in refused", reason=reason)
        detail = f"The sign-in was not accepted ({reason}). Try again, or tell an admin."
        raise Unauthenticated("sign_in_refused", detail) from None
    # Authlib raises the last two for an answer that is not JSON, or that lacks an endpoint.
    except (httpx2.HTTPError, ValueError, RuntimeError) as error:
        log.warning("identity provider unavailable", **describe(error))
        detail = (
            "The sign-in provider could not be reached, or its answer could not be read. "
            "Try again, or tell an admin. Tokens still work."
        )
        raise Unavailable("identity_provider_unavailable", detail) from None
