"""What is believed of a provider's claims, and which settings are refused."""

import subprocess
import sys

import pytest
from pydantic import ValidationError

from app.domain.access.identities import OidcSettings
from app.domain.access.users import NewUser

REQUIRED = {
    "issuer": "https://id.example.com/",
    "client_id": "trialbook",
    "client_secret": "a-secret-for-the-tests-only",
    "console_url": "https://trialbook.example.com/",
}


def identity(claims, **settings):
    return OidcSettings(**REQUIRED | settings).identity_of({"sub": "7"} | claims)


@pytest.mark.parametrize(
    ("claims", "trust_email", "is_kept"),
    [
        ({"email_verified": True}, False, True),
        ({"email_verified": "true"}, False, True),
        ({"email_verified": "false"}, False, False),
        ({}, False, False),
        ({}, True, True),
        ({"email_verified": False}, True, False),
        ({"email": "\N{KELVIN SIGN}@example.com"}, True, False),
    ],
)
def test_only_a_verified_email_is_kept(claims, trust_email, is_kept):
    found = identity({"email": "k@example.com"} | claims, trust_email=trust_email)
    assert found.email == ("k@example.com" if is_kept else None)


@pytest.mark.parametrize(
    ("name", "claims", "groups"),
    [
        ("groups", {"groups": ["Ops", "ops", "team", {}, 7]}, {"team"}),
        ("groups", {"groups": "Ops"}, {"team"}),
        ("groups", {"groups": "DevOps"}, set()),
        ("realm_access.roles", {"realm_access": {"roles": ["Ops"]}}, {"team"}),
        ("realm_access.roles", {"realm_access": ["Ops"]}, set()),
        ("https://example.com/groups", {"https://example.com/groups": ["Ops"]}, {"team"}),
    ],
)
def test_only_mapped_values_become_groups(name, claims, groups):
    assert identity(claims, groups_claim=name, groups={"Ops": "team"}).groups == groups


@pytest.mark.parametrize("email", ["token:ci@x", "_a@x", "O'Neil+b@x.org", f"{'a' * 250}@x", None])
def test_any_email_gives_a_key_that_passes_for_nobody_else(email):
    for key in identity({"email": email, "name": "a\0b"}, trust_email=True).user_keys():
        assert ":" not in NewUser(key=key).key


@pytest.mark.parametrize(
    "wrong",
    [
        {"issuer": "http://id.example.com"},
        {"issuer": "https://id.example.com "},
        {"issuer": "https://id.example.com:44x"},
        {"issuer": "https://id.example.com/.well-known/openid-configuration"},
        {"console_url": "https://example.com/trialbook"},
        {"client_secret": "short"},
        {"scopes": "email"},
        {"groups": {"Ops": "not a key"}},
    ],
)
def test_unsafe_settings_are_refused(wrong):
    with pytest.raises(ValidationError, match=next(iter(wrong))):
        OidcSettings(**REQUIRED | wrong)


def test_the_console_url_is_spelled_so_that_its_cookies_are_secure():
    settings = OidcSettings(**REQUIRED | {"console_url": "HTTPS://example.com/"})
    assert settings.console_url == "https://example.com"


def test_the_libraries_for_sign_in_and_outgoing_calls_are_not_loaded_at_the_start():
    script = "import sys, app.server, app.http_server; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert not {"authlib", "joserfc", "httpx2", "itsdangerous", "aiohttp"} & set(loaded)
