"""Bounded pieces of long things that a service gives whole, so that no page grows with its data."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from app.console.wording import as_text

# What a turn's markup counts for, in characters.
_TURN_SIZE = 100


class Part(NamedTuple):
    """One page of a list. The query's `part` chooses it, counting from 1."""

    items: Sequence[Any]
    number: int
    start: int
    total: int


def part_of(asked: str, items: Sequence[Any], size: int, around: int = 0) -> Part:
    """Return the part that was asked for, or else the one that holds the item at `around`."""
    starts = {str(n): start for n, start in enumerate(range(0, len(items), size), 1)}
    start = starts.get(asked, max(around, 0) // size * size)
    return Part(items[start : start + size], start // size + 1, start, len(items))


class Turns(NamedTuple):
    shown: list[Any]
    omitted: int
    """This many turns after the first did not fit."""


def turns_of(content: Any, room: int) -> Turns | None:
    """If it is a chat, return its first message and the latest that fit in `room` characters."""
    return first_and_latest(turns, room) if (turns := messages_in(content)) else None


def messages_in(content: Any) -> list[Any] | None:
    turns = (
        content["messages"] if isinstance(content, dict) and [*content] == ["messages"] else content
    )
    return turns if turns and isinstance(turns, list) and all(map(_is_message, turns)) else None


def first_and_latest(turns: list[Any], room: int) -> Turns:
    first, *rest = turns
    kept = 0
    for turn in reversed(rest):
        fields = turn.items() if isinstance(turn, dict) else [("", turn)]
        room -= sum(_TURN_SIZE + len(as_text(value)) for name, value in fields if name != "role")
        if kept and (room := room - _TURN_SIZE) < 0:
            break
        kept += 1
    return Turns([first, *rest[len(rest) - kept :]], len(rest) - kept)


def is_short(text: str) -> bool:
    """Whether a text is a few lines, which need not be folded away."""
    return len(text) <= 400 and text.count("\n") <= 5


def _is_message(turn: Any) -> bool:
    return isinstance(turn, dict) and "role" in turn and len(turn) <= 20
