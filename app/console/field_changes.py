"""How the fields of a Policy, a Rubric or a Case differ between two of its revisions."""

import asyncio
from typing import Any, NamedTuple

from app.console.coverage_wording import LISTING, in_words
from app.console.rule_wording import field_in_words
from app.console.text_diff import Piece, diff
from app.console.wording import as_text
from app.domain.assets import Content
from app.domain.benchmarks.standards import Policy, Rubric

_PROSE = ("statement", "criterion", "text")


class FieldChange(NamedTuple):
    name: str
    pieces: list[Piece]
    is_prose: bool
    """Only prose is compared by words. Points of 1.0 and 2.0 would read as 12.0."""


async def field_changes(before: Content, after: Content) -> list[FieldChange]:
    """Compare each field that either side sets, other than the key."""
    given = {
        name
        for side in (before, after)
        for name in side.model_dump(exclude_defaults=True, by_alias=False)
    }
    changes = []
    for name in type(after).model_fields:
        if name == "key" or name not in given:
            continue
        old, new = written(before, name), written(after, name)
        pieces: list[Piece]
        if is_prose := name in _PROSE and getattr(before, name) is not None:
            pieces = await asyncio.to_thread(diff, old, new)
        elif getattr(before, name) == getattr(after, name) and old == new:
            pieces = [("same", new)]
        else:
            pieces = [("removed", old), ("added", new)]
        changes.append(FieldChange(name, pieces, is_prose))
    return changes


def written(content: Content, name: str) -> str:
    value: Any = getattr(content, name)
    if isinstance(value, bool):
        return "Yes" if value else "No"
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    if isinstance(value, str):
        return value
    if isinstance(value, list) and isinstance(content, LISTING):
        return "\n".join(map(in_words, value)) or "None"
    if isinstance(content, Policy | Rubric) and (said := field_in_words(name, value)):
        return said
    stored = content.model_dump(mode="json", include={name}, exclude_defaults=True, by_alias=False)
    return as_text(stored[name]) if name in stored else "None"
