"""Reading a multipart form that carries one file, and validating a form's fields."""

from collections import Counter
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import asynccontextmanager
from io import BytesIO
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from fastapi import Request
from pydantic import ValidationError
from python_multipart.multipart import parse_options_header
from starlette.datastructures import FormData, UploadFile
from starlette.formparsers import MultiPartException, MultiPartParser

from app.api.problems import invalid_request
from app.domain.errors import Invalid, Malformed
from app.domain.limits import Limits
from app.domain.model import Model

M = TypeVar("M", bound=Model)

_HOW = "Send it as multipart/form-data, as `curl -F file=@results.csv` does."


def validated(model: type[M], /, **values: Any) -> M:
    """Build a request, or refuse it with the API's own errors."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise invalid_request(error.errors(include_url=False, include_input=False)) from None


def form_as(model: type[M], form: FormData) -> M:
    lists = {name for name, field in model.model_fields.items() if is_list(field.annotation)}
    return validated(model, **{n: form.getlist(n) if n in lists else form[n] for n in form})


def is_list(annotation: Any) -> bool:
    if get_origin(annotation) in (Union, UnionType, Annotated):
        return any(map(is_list, get_args(annotation)))
    return get_origin(annotation) is list


@asynccontextmanager
async def read_form(request: Request, body: bytes, limits: Limits) -> AsyncIterator[FormData]:
    form = await _parse(request, body)
    try:
        # Only a list, such as `ignore_columns`, may repeat. Of any other the last would win.
        for name, count in Counter(name for name, _ in form.multi_items()).items():
            if count > 1 and not name.endswith("_columns"):
                raise Invalid.at(name, "repeated_field", f"The form has {name!r} more than once.")
        if not isinstance(file := form.get("file"), UploadFile):
            raise Invalid.at("file", "missing", f"The form needs a file called `file`. {_HOW}")
        limits.enforce("import_bytes", file.size or 0, "bytes a file", "file")
        # Reading a line of a spooled file runs Python code, which takes longer than parsing it.
        with file.file as spooled:
            file.file = BytesIO(spooled.read())
        # A browser sends the inputs that were left empty too.
        yield FormData([(name, value) for name, value in form.multi_items() if value != ""])
    finally:
        await form.close()


async def _parse(request: Request, body: bytes) -> FormData:
    media, options = parse_options_header(request.headers.get("content-type"))
    if media.lower() != b"multipart/form-data" or b"boundary" not in options:
        raise Malformed("invalid_form", f"The body is not a form with a file. {_HOW}")
    # The parser takes a form that stops short for a whole one.
    if body.rfind(b"\r\n--" + options[b"boundary"] + b"--") < 0:
        raise Malformed("invalid_form", "The form ends before its last boundary. Send it again.")

    async def whole() -> AsyncGenerator[bytes, None]:
        yield body

    parser = MultiPartParser(request.headers, whole(), max_files=1, max_fields=400)
    # The body is in memory already, and within its limit.
    parser.spool_max_size = len(body)
    try:
        return await parser.parse()
    except MultiPartException as error:
        raise Malformed("invalid_form", f"The form cannot be read: {error.message}") from None
