"""Cursor paging."""

import base64
from collections.abc import Sequence
from typing import Generic, TypeVar, cast

from pydantic import ConfigDict, Field
from pydantic_core import from_json, to_json

from app.domain.errors import Invalid
from app.domain.model import Params, View

T = TypeVar("T")


class Paging(Params):
    limit: int = Field(100, ge=1, le=1000)
    """The most items to return."""
    cursor: str | None = Field(None, max_length=2000)
    """The `next_cursor` of the previous page."""

    def after(self, kind: type[T]) -> T | None:
        """What the cursor holds, or None on the first page."""
        if self.cursor is None:
            return None
        try:
            value = from_json(base64.urlsafe_b64decode(self.cursor + "=="))
        except ValueError:
            raise bad_cursor() from None
        out_of_range = isinstance(value, int) and not 0 <= value < 2**53
        if type(value) is not kind or out_of_range or (isinstance(value, str) and "\0" in value):
            raise bad_cursor()
        return cast(T, value)

    def window(self, size: int) -> tuple[range, str | None]:
        """Return this page's range in a sequence that never changes, and the next cursor."""
        start = self.after(int) or 0
        stop = min(start + self.limit, size)
        return range(start, stop), cursor_at(stop) if stop < size else None


class Page(View, Generic[T]):
    # Pydantic would look for the source of each `Page[…]` where it is used, and fail to parse that.
    model_config = ConfigDict(use_attribute_docstrings=False)

    items: list[T]
    next_cursor: str | None = Field(description="The `cursor` of the next page; null on the last.")

    @classmethod
    def cut(cls, items: Sequence[T], paging: Paging) -> "Page[T]":
        window, cursor = paging.window(len(items))
        return cls(items=[items[index] for index in window], next_cursor=cursor)


def cursor_at(value: object) -> str:
    return base64.urlsafe_b64encode(to_json(value)).decode().rstrip("=")


def bad_cursor() -> Invalid:
    message = "This cursor is not from this list. Pass `next_cursor` unchanged, or start again."
    return Invalid.at("cursor", "invalid_cursor", message)
