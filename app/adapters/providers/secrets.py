"""Keeping a provider's credentials out of the text that it sends back."""

import re
from base64 import b64encode
from urllib.parse import quote

import httpx

from app.domain.models.providers import ProviderSettings

_CREDENTIAL_NAME = re.compile("key|token|auth|secret|password|cookie|sig", re.IGNORECASE)
_SCHEME = re.compile(r"(bearer|basic|token|\S*key) ", re.IGNORECASE)
# A placeholder such as "none" is no secret, and replacing it would mangle replies.
_SHORTEST_SECRET = 12


class Secrets:
    def __init__(self, settings: ProviderSettings, url: httpx.URL) -> None:
        named = [(name, value.get_secret_value()) for name, value in settings.headers.items()]
        # A server may quote a token without the scheme before it, such as "Bearer".
        named += [
            ("auth", value.split()[-1])
            for name, value in named
            if value and ("auth" in name or _SCHEME.match(value))
        ]
        named += [pair for pair in url.params.multi_items() if pair[0] != "api-version"]
        if settings.api_key:
            named.append(("key", settings.api_key.get_secret_value()))
        if url.userinfo:
            basic = b64encode(f"{url.username}:{url.password}".encode()).decode()
            named += [("password", url.password or url.username), ("auth", basic)]
        # A server may also quote a secret in its URL-encoded form.
        named += [(name, quote(value, safe=safe)) for name, value in named for safe in ("", "/")]
        named = [*dict.fromkeys(named)]
        named.sort(key=lambda pair: len(pair[1]), reverse=True)
        self._values = [value for _, value in named if value]
        self._credentials = [
            value
            for name, value in named
            if len(value) >= _SHORTEST_SECRET and _CREDENTIAL_NAME.search(name)
        ]

    def hide_in_reply(self, text: str) -> str:
        """Hide only credentials, since other headers may hold words that a reply could use."""
        for credential in self._credentials:
            text = text.replace(credential, "[key]")
        return text

    def hide_in_error(self, text: str) -> str:
        for value in self._values:
            is_short = len(value) < _SHORTEST_SECRET
            pattern = rf"(?<!\w){re.escape(value)}(?!\w)" if is_short else re.escape(value)
            text = re.sub(pattern, "[key]", text)
        return text
