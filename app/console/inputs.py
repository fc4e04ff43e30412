"""Query strings and forms, as models."""

import re
import unicodedata
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, TypeVar
from urllib.parse import parse_qsl

from fastapi import Request
from starlette.datastructures import FormData, ImmutableMultiDict

from app.api.bodies import LARGE_BYTES, Bodies
from app.api.forms import is_list, read_form, validated
from app.domain.errors import Invalid, Malformed
from app.domain.limits import Limits
from app.domain.model import Model, Name
from app.services.threads import run_in_thread_if

M = TypeVar("M", bound=Model)
Fields = ImmutableMultiDict[str, Any]


def model_from(model: type[M], fields: Fields) -> M:
    values = {}
    for name, field in model.model_fields.items():
        sent = fields.getlist(name)
        # A name has no outer white space, but a pasted one often brings some along.
        if field.rebuild_annotation() in (Name, Name | None):
            sent = [value.strip() if isinstance(value, str) else value for value in sent]
        if given := [value for value in sent if value != ""]:
            values[name] = given if is_list(field.annotation) else given[-1]
    return validated(model, **values)


def as_sent(text: str) -> str:
    """Return a text as its form sends it back: a browser has one line break, and no U+0000."""
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\0", "\N{SYMBOL FOR NULL}")


def key_from(words: str, most_words: int | None = None) -> str:
    """Make a key for someone who left it out. It takes Latin letters or digits."""
    spelled = unicodedata.normalize("NFKD", words.casefold())
    plain = spelled.encode("ascii", "ignore").decode().lower().replace("'", "")
    key = "-".join(re.findall("[a-z0-9]+", plain)[:most_words])[:60].rstrip("-")
    # A key is permanent, and a stray number or brand name in another script would make a poor one.
    if key and 2 * sum(map(str.isalpha, plain)) >= sum(map(str.isalpha, spelled)):
        return key
    message = "Write a key in Latin letters or digits, since none can be made from the wording."
    raise Invalid.at("key", "missing", message)


def lines_in(text: str) -> list[str]:
    """Return the items that a text area lists, one a line."""
    return [line.strip() for line in text.split("\n") if line.strip()]


@asynccontextmanager
async def posted(request: Request, bodies: Bodies, *, upload: bool) -> AsyncIterator[FormData]:
    limits: Limits = request.app.state.runtime.settings.limits
    async with bodies.read_form(request, upload=upload) as body:
        if upload:
            async with read_form(request, body, limits) as form:
                yield form
        else:
            yield await run_in_thread_if(
                len(body) > LARGE_BYTES, _parse, body, limits.request_items
            )


def _parse(body: bytes, most: int) -> FormData:
    try:
        pairs = parse_qsl(body.decode(), True, errors="strict", max_num_fields=most)
    except ValueError:
        detail = f"The form must be URL-encoded UTF-8, with at most {most:,} fields."
        raise Malformed("invalid_form", detail) from None
    # A browser sends each line break of a text area as CRLF.
    return FormData([(name, value.replace("\r\n", "\n")) for name, value in pairs])
