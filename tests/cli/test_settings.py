"""A typing mistake in a setting stops the server, and is named."""

import pytest

from app.cli.errors import CommandError
from app.cli.hosting import read_settings


@pytest.mark.parametrize(
    ("name", "value", "message"),
    [
        ("TRIALBOOK_OIDC_CREATE_USERS", "false", "Write TRIALBOOK_OIDC__CREATE_USERS"),
        ("TRIALBOOK_OIDC__GROUPS", "{Ops: team}", "^TRIALBOOK_OIDC__GROUPS is not valid JSON"),
        ("TRIALBOOK_CORS_ORIGINS", "http://localhost", "^TRIALBOOK_CORS_ORIGINS is not valid JSON"),
    ],
)
def test_a_mistyped_setting_is_named(monkeypatch, name, value, message):
    monkeypatch.setenv(name, value)
    with pytest.raises(CommandError, match=message):
        read_settings()
