"""Validating users' JSON against a model, at a cost that its number of faults cannot raise."""

from functools import cache, partial
from typing import Any, TypeVar

from pydantic_core import SchemaValidator, core_schema

from app.domain.model import Model

M = TypeVar("M", bound=Model)


def validate_sparingly(model: type[M], document: Any, context: object = None) -> M:
    """As `model_validate`, but finding only the first unknown field of each object, and the first
    fault of each list or mapping inside an item.

    Pydantic collects every fault, at half a kilobyte each, and a body can hold a million.
    """
    validated: M = _sparing_validator(model).validate_python(document, context=context)
    return validated


@cache
def _sparing_validator(model: type[Model]) -> SchemaValidator:
    model.model_rebuild()
    # Otherwise each model inside would bring the validator that it has already.
    return SchemaValidator(_sparing(model.__pydantic_core_schema__, 0), _use_prebuilt=False)


def _sparing(schema: Any, depth: int) -> Any:
    """A copy of a part of a core schema that lies inside `depth` models."""
    if isinstance(schema, list):
        return [_sparing(part, depth) for part in schema]
    if not isinstance(schema, dict):
        return schema
    kind = schema.get("type")
    depth += kind == "model"
    copy: Any = {
        # A definition is shared by several fields, so it is never the outermost model.
        name: _sparing(part, depth + (name == "definitions"))
        for name, part in schema.items()
    }
    # The outermost model's lists are the request's items. Every bad one is to be located.
    if kind == "dict" or (kind == "list" and depth > 1):
        copy["fail_fast"] = True
    if kind == "model-fields":
        fields = schema["fields"]
        names = {*fields, *(field.get("validation_alias") for field in fields.values())}
        return core_schema.no_info_before_validator_function(partial(_trimmed, names), copy)
    return copy


def _trimmed(names: set[str], value: Any) -> Any:
    """Without its unknown fields, other than the first."""
    if type(value) is not dict or value.keys() <= names:
        return value
    first = next(name for name in value if name not in names)
    return {name: item for name, item in value.items() if name in names or name == first}
