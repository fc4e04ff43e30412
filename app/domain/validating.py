"""Validates users' JSON in bounded time and memory, however many faults it has."""

from functools import cache, partial
from typing import Any, TypeVar

from pydantic_core import SchemaValidator, core_schema

from app.domain.model import Model

M = TypeVar("M", bound=Model)


def validate_sparingly(model: type[M], document: Any, context: object = None) -> M:
    """Validate parsed JSON as `model_validate` does, but report fewer faults.

    Pydantic collects every fault, at half a kilobyte each, and a body can hold a million. This
    reports only the first unknown field of each object, and the first fault of each mapping and of
    each list inside an item.
    """
    validated: M = _sparing_validator(model).validate_python(document, context=context)
    return validated


@cache
def _sparing_validator(model: type[Model]) -> SchemaValidator:
    model.model_rebuild()
    return SchemaValidator(_sparing(model.__pydantic_core_schema__, 0))


def _sparing(schema: Any, depth: int) -> Any:
    """Copy a part of a core schema, which lies inside `depth` models, so that it stops early."""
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
    if kind == "model":
        copy["cls"] = _factory_for(schema["cls"])
    return copy


def _factory_for(model: type[Model]) -> type:
    """Return a plain class whose constructor gives an empty instance of the model.

    A schema that named the model itself would be validated by the model's own validator, and the
    changes in the copy would be ignored.
    """
    return type(model.__name__, (), {"__new__": lambda _: model.__new__(model)})


def _trimmed(names: set[str], value: Any) -> Any:
    """Drop every unknown field of an object but the first, which is enough to refuse it."""
    if type(value) is not dict or value.keys() <= names:
        return value
    first = next(name for name in value if name not in names)
    return {name: item for name, item in value.items() if name in names or name == first}
