"""A JSON body as its endpoint's model."""

import codecs
from inspect import Parameter
from typing import Any, TypeVar

from pydantic import ValidationError

from app.api.problems import invalid_request
from app.domain.checks.vetting import Vetting
from app.domain.errors import Invalid, WrongMediaType
from app.domain.json_text import parse_and_count
from app.domain.limits import Limits
from app.domain.model import Model
from app.domain.validating import validate_sparingly
from app.services.runtime import Runtime
from app.services.threads import run_in_thread_if

M = TypeVar("M", bound=Model)

# A body with fewer values cannot have so many faults that finding them all is costly.
_MANY_VALUES = 150_000
# Describing more would take seconds.
_MAX_FAULTS = 50_000


async def parse_body(
    runtime: Runtime, body: bytes, content_type: str, parameter: Parameter, *, slow: bool
) -> Model:
    model: type[Model] = parameter.annotation
    if not body:
        if isinstance(parameter.default, model):
            return parameter.default
        raise invalid_request([{"type": "missing", "loc": ()}])
    media = content_type.partition(";")[0].strip().lower()
    if media != "application/json" and not media.endswith("+json"):
        detail = "Send the body as JSON, with the header `Content-Type: application/json`."
        raise WrongMediaType("unsupported_media_type", detail)
    return await parse_model(runtime, body, model, slow=slow)


async def parse_model(runtime: Runtime, body: bytes, model: type[M], *, slow: bool) -> M:
    """Validate JSON text. Its patterns and schemas are vetted within the time limit."""
    limits, vetting = runtime.settings.limits, Vetting(runtime.checker.request_seconds)
    try:
        return await run_in_thread_if(slow, _parse, body, model, limits, vetting)
    except Invalid:
        if not vetting.schemas:
            raise
    vetting.schemas = await runtime.checker.unusable_schemas(vetting.schemas)
    return await run_in_thread_if(slow, _parse, body, model, limits, vetting)


def _parse(body: bytes, model: type[M], limits: Limits, vetting: Vetting) -> M:
    document, values = parse_and_count(body.removeprefix(codecs.BOM_UTF8), limits)
    _require_few_items(document, limits)
    try:
        if values > _MANY_VALUES:
            return validate_sparingly(model, document, vetting)
        return model.model_validate(document, context=vetting)
    except ValidationError as error:
        if error.error_count() > _MAX_FAULTS:
            message = f"The body has {error.error_count():,} faults. Try it with a single item."
            raise Invalid.at("body", "invalid_request", message) from None
        raise invalid_request(error.errors(include_url=False, include_input=False)) from None


def _require_few_items(document: Any, limits: Limits) -> None:
    for field, items in document.items() if isinstance(document, dict) else ():
        # A list of keys selects what is stored already, so it may be as long as a Version.
        if isinstance(items, list) and items:
            is_selection = all(type(item) is str for item in items)
            limit = "version_cases" if is_selection else "request_items"
            limits.enforce(limit, len(items), "items a request", field)
