"""Reading a request's body within the limits, and keeping large ones from crowding the process."""

import asyncio
import codecs
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from fastapi import Request
from pydantic import ValidationError
from starlette.datastructures import FormData

from app.domain.errors import Invalid, TooBusy, WrongMediaType, causes_of, describe
from app.domain.json_text import parse_json
from app.domain.limits import Limits
from app.domain.model import Model

LARGE_BYTES = 256 * 2**10
# Room in a multipart body for its boundaries and its other fields.
_FORM_BYTES = 64 * 2**10
# Describing more would take seconds and gigabytes.
_MOST_FAULTS = 50_000


class ReadRequest(Request):
    """A request whose body has been read, and parsed as JSON or as a form."""

    def __init__(
        self,
        request: Request,
        body: bytes,
        parsed: Model | None = None,
        form: FormData | None = None,
    ) -> None:
        super().__init__(request.scope, request.receive)
        self._body, self._json, self._form = body, parsed, form


class Bodies:
    """A few large bodies are worked on at a time, a few more may wait, and the rest are shed."""

    def __init__(self, limits: Limits, at_once: int = 3, waiting: int = 24) -> None:
        self._limits, self._room = limits, at_once + waiting
        self._turns = asyncio.Semaphore(at_once)

    @asynccontextmanager
    async def read(self, request: Request, *, upload: bool) -> AsyncIterator[bytes]:
        def require_within_limit(size: int) -> None:
            if upload:
                self._limits.enforce("import_bytes", size - _FORM_BYTES, "bytes a file", "file")
            else:
                self._limits.enforce("body_bytes", size, "bytes a request", "body")

        require_within_limit(int(request.headers.get("content-length", 0)))
        parts, size, large = [], 0, False
        try:
            async for part in request.stream():
                parts.append(part)
                require_within_limit(size := size + len(part))
                if size > LARGE_BYTES and not large:
                    large, self._room = True, self._room - 1
                    if self._room < 0:
                        raise TooBusy("too_busy", "Many large requests are under way. Try again.")
            body = b"".join(parts)
            parts.clear()
            if not large:
                yield body
                return
            async with self._turns:
                yield body
        finally:
            self._room += large


def parse_body(body: bytes, content_type: str, model: type[Model], limits: Limits) -> Model:
    media = content_type.partition(";")[0].strip().lower()
    if media != "application/json" and not media.endswith("+json"):
        detail = "Send the body as JSON, with the header `Content-Type: application/json`."
        raise WrongMediaType("unsupported_media_type", detail)
    document = parse_json(body.removeprefix(codecs.BOM_UTF8), limits)
    _require_few_items(document, limits)
    try:
        return model.model_validate(document)
    except ValidationError as error:
        if error.error_count() > _MOST_FAULTS:
            message = f"The body has {error.error_count():,} faults. Try it with a single item."
            raise Invalid.at("body", "invalid_request", message) from None
        causes = causes_of(error.errors(include_url=False, include_input=False))
        raise Invalid("invalid_request", describe(causes), causes) from None


def _require_few_items(document: Any, limits: Limits) -> None:
    for field, items in document.items() if isinstance(document, dict) else ():
        # A list of keys selects what is stored already, so it may be as long as a Version.
        if isinstance(items, list) and items:
            is_selection = all(type(item) is str for item in items)
            limit = "version_cases" if is_selection else "request_items"
            limits.enforce(limit, len(items), "items a request", field)
