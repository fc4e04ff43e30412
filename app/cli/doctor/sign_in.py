"""Trying the OpenID Connect provider, without signing anybody in."""

import asyncio
from typing import Any

import httpx2

from app.cli.doctor.findings import Finding, Part, Status
from app.domain.access.identities import OidcSettings

_ENDPOINTS = ("authorization_endpoint", "token_endpoint", "jwks_uri")
_CHECK_ISSUER = "Check TRIALBOOK_OIDC__ISSUER"


async def try_sign_in(settings: OidcSettings, seconds: float) -> Finding:
    status: Status = "fault"
    try:
        async with asyncio.timeout(seconds), httpx2.AsyncClient(timeout=None) as client:
            status, message = await _try(client, settings)
    except TimeoutError:
        message = f"No answer came in {seconds:g} s. {_CHECK_ISSUER}, and any firewall."
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        message = (
            f"The provider cannot be reached: {str(error).rstrip('.') or type(error).__name__}. "
            f"{_CHECK_ISSUER} and, for a private certificate authority, SSL_CERT_FILE."
        )
    return Finding(Part.SIGN_IN, status, message)


async def _try(client: httpx2.AsyncClient, settings: OidcSettings) -> tuple[Status, str]:
    response = await client.get(settings.metadata_url)
    metadata = _object_in(response)
    if absent := [name for name in _ENDPOINTS if not isinstance(metadata.get(name), str)]:
        answer = f"{settings.metadata_url} answered {response.status_code}, with no `{absent[0]}`"
        return "fault", f"{answer}. {_CHECK_ISSUER}."
    if (issuer := metadata.get("issuer")) != settings.issuer:
        return (
            "fault",
            f"The provider calls itself {issuer!r:.200}. {_CHECK_ISSUER} against that.",
        )
    if not _object_in(await client.get(metadata["jwks_uri"])).get("keys"):
        return "fault", "The provider lists no signing keys, so no ID token could be checked."
    # A provider checks the client before the code, so a made-up code tests the secret.
    response = await client.post(
        metadata["token_endpoint"],
        auth=(settings.client_id, settings.client_secret.get_secret_value()),
        data={
            "grant_type": "authorization_code",
            "code": "trialbook-doctor",
            "redirect_uri": settings.callback_url,
        },
    )
    error = _object_in(response).get("error")
    if error == "invalid_grant":
        unknown = f"Only signing in shows whether {settings.callback_url} is registered there."
        return "ok", f"The provider answers, and does not refuse the client's secret. {unknown}"
    if response.status_code == 401 or error in ("invalid_client", "unauthorized_client"):
        return "fault", (
            "The provider refused the client. Check TRIALBOOK_OIDC__CLIENT_ID and CLIENT_SECRET, "
            "and that it allows the authorization code grant with `client_secret_basic`."
        )
    return "untried", (
        f"The provider's token endpoint answered {response.status_code}, which does not show "
        "whether it accepts the client's secret. Sign in to find out."
    )


def _object_in(response: httpx2.Response) -> dict[str, Any]:
    try:
        found = response.json()
    except ValueError:
        return {}
    return found if isinstance(found, dict) else {}
