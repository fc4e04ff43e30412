"""The base of every model, and the field types that they share."""

import os
from functools import cache
from typing import Annotated, Any, Generic, Self, TypeAlias, TypeVar, final

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

T = TypeVar("T")

# This validation context says that the values were checked before they were stored.
STORED = object()

# Reading the fields' docstrings takes a fifth of a start, and only `make contract` needs them.
FIELDS_ARE_DESCRIBED = "DESCRIBE_FIELDS" in os.environ


class FieldOf(Any, Generic[T]):  # type: ignore[misc]
    """Annotates `**keywords` that are fields of a model, as in `**changes: FieldOf[Session]`.

    The plugin in tools/mypy_fields.py then checks the name and type of each keyword in a call. The
    base is Any so that the function can pass its keywords on.
    """


class Model(BaseModel):
    """A frozen value that refuses unknown fields and converts no types."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=FIELDS_ARE_DESCRIBED,
        validate_by_name=True,
        serialize_by_alias=True,
        # A schema is built on first use, so that a process starts without building them all.
        defer_build=True,
    )

    @classmethod
    def of(cls, row: Any, /, **more: FieldOf[Self]) -> Self:
        """Build from a stored row or another model, ignoring the fields that this model lacks.

        The keywords add to the row or override it, and each must be a field of this model.
        """
        if more:
            _require_fields(cls, more)
        return cls.model_validate(dict(row, **more), strict=False, extra="ignore", context=STORED)

    def __eq__(self, other: object) -> bool:
        # Serializing compares each field with its default, and Pydantic's equality is slow.
        return type(other) is type(self) and self.__dict__ == other.__dict__

    # Without a decorator, mypy would not show the plugin the calls on a value of type Self.
    @final
    def but(self, **changes: FieldOf[Self]) -> Self:
        """Return a copy with these fields changed. The new values are not validated."""
        _require_fields(type(self), changes)
        return self.model_copy(update=changes)


def _require_fields(model: type[Model], keywords: dict[str, Any]) -> None:
    if not keywords.keys() <= _field_names(model):
        unknown = ", ".join(sorted(keywords.keys() - _field_names(model)))
        raise TypeError(f"{model.__name__} has no field named {unknown}.")


@cache
def _field_names(model: type[Model]) -> frozenset[str]:
    return frozenset(model.model_fields)


class Params(Model):
    """A query string or form, whose values all arrive as text."""

    model_config = ConfigDict(strict=False)


class View(Model):
    """A model that is used only in responses, where a field with a default is always present."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


_SLUG = r"^[A-Za-z0-9][A-Za-z0-9_.:-]*$"
_LINE = r"^[^\s\x00-\x1f\x7f-\x9f]([^\x00-\x1f\x7f-\x9f]*[^\s\x00-\x1f\x7f-\x9f])?$"
_PROSE = r"^[^\x00]*$"

PATTERN_MESSAGES = {
    _SLUG: "Use only letters, digits and `_.:-`, and begin with a letter or a digit.",
    _LINE: "Remove control characters, such as U+0000 or a line break, and outer white space.",
    _PROSE: "Remove U+0000, which this field cannot hold.",
}

# This is any JSON value. Its depth and numbers are checked once, where JSON text is parsed.
Json: TypeAlias = Any

# A slug is a key that can stand in a URL path without escaping.
Slug = Annotated[str, StringConstraints(pattern=_SLUG, max_length=200)]

# A name is one line in the user's own spelling, such as a Case's key or a facet value.
Name = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=_LINE)]

# Text is prose, and may have any number of lines.
Text = Annotated[str, StringConstraints(min_length=1, max_length=100_000, pattern=_PROSE)]

# A reference is an id or a key that is about to be looked up.
Ref = Name

# A list inside an item reports only its first fault, since it can hold millions of values.
Many = Annotated[list[T], Field(fail_fast=True)]

Quantity = Annotated[float, Field(ge=0, le=1e15)]
Count = Annotated[int, Field(ge=0, le=10**15)]
