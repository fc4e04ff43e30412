"""The origins whose pages may call the API."""

from contextlib import suppress
from typing import Annotated

from pydantic import AfterValidator, HttpUrl, ValidationError


def _plain_origin(text: str) -> str:
    """Spell an origin as a browser does, since the two are compared as text."""
    if text == "*":
        return text
    with suppress(ValidationError):
        url = HttpUrl(text)
        extras = url.username, url.password, url.path != "/", url.query, url.fragment, "*" in text
        if not any(extras):
            return str(url).rstrip("/?#")
    raise ValueError(
        "an origin is a scheme and a host, with no path or wildcard, "
        "such as https://app.example.com or http://localhost:5173"
    )


Origin = Annotated[str, AfterValidator(_plain_origin)]
