"""The base of every model, and the field types that they share."""

from typing import Annotated, Any, Self, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

T = TypeVar("T")

# The context of a validation whose values were checked before they were stored.
STORED = object()


class Model(BaseModel):
    """A frozen value that refuses unknown fields and converts no types."""

    model_config = ConfigDict(
        strict=True,
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        validate_by_name=True,
        serialize_by_alias=True,
        # Built on first use, so that a process starts without paying for every schema.
        defer_build=True,
    )

    @classmethod
    def of(cls, row: Any, /, **more: Any) -> Self:
        """Build from a stored row, or another model, taking the fields that this one has."""
        return cls.model_validate(dict(row, **more), strict=False, extra="ignore", context=STORED)

    def __eq__(self, other: object) -> bool:
        # Pydantic's own takes longer than serializing a Case, which compares with each default.
        return type(other) is type(self) and self.__dict__ == other.__dict__

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)


class Params(Model):
    """A query string or form, whose values all arrive as text."""

    model_config = ConfigDict(strict=False)


class View(Model):
    """A model that is only ever an answer, so that a field with a default is always present."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


_SLUG = r"^[A-Za-z0-9][A-Za-z0-9_.:-]*$"
_LINE = r"^[^\s\x00-\x1f\x7f-\x9f]([^\x00-\x1f\x7f-\x9f]*[^\s\x00-\x1f\x7f-\x9f])?$"
_PROSE = r"^[^\x00]*$"

PATTERN_MESSAGES = {
    _SLUG: "Use only letters, digits and `_.:-`, and begin with a letter or a digit.",
    _LINE: "Remove control characters, such as U+0000 or a line break, and outer white space.",
    _PROSE: "Remove U+0000, which this field cannot hold.",
}

# Any JSON value. Its depth and numbers are checked once, where JSON text is parsed.
Json: TypeAlias = Any

# A key that stands in a URL path unescaped.
Slug = Annotated[str, StringConstraints(pattern=_SLUG, max_length=200)]

# One line in the user's own spelling: a Case's source id, a candidate's name, a facet value.
Name = Annotated[str, StringConstraints(min_length=1, max_length=255, pattern=_LINE)]

# Prose, of any number of lines.
Text = Annotated[str, StringConstraints(min_length=1, max_length=100_000, pattern=_PROSE)]

# An id or a key that is about to be looked up.
Ref = Name

# A list inside an item. It reports its first fault only, since it can be millions long.
Many = Annotated[list[T], Field(fail_fast=True)]

Quantity = Annotated[float, Field(ge=0, le=1e15)]
Count = Annotated[int, Field(ge=0, le=10**15)]
