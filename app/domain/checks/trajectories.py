"""The tool calls in a trajectory, in the shapes that applications record."""

from collections.abc import Iterator
from typing import Any

from app.domain.checks.values import NOTHING, parse_text

_NAMES = ("name", "tool", "tool_name")
_ARGUMENTS = ("arguments", "args", "input", "parameters")
_HOLDERS = ("messages", "steps", "tool_calls", "function_call", "function", "content")
_CALL_TYPES = ("tool", "function", "action", "call")


def tool_calls(trajectory: Any) -> list[tuple[str, Any]] | None:
    """Each call's name and arguments, or None when the shape gives no way to tell."""
    calls = list(_calls(trajectory))
    return calls if calls or _is_conversation(trajectory) else None


def _is_conversation(trajectory: Any) -> bool:
    if type(trajectory) is dict:
        trajectory = _first(trajectory, ("messages", "steps", "tool_calls"))
    if type(trajectory) is not list:
        return False
    return not trajectory or any(
        type(step) is dict and not step.keys().isdisjoint(("content", "text", "tool_calls"))
        for step in trajectory
    )


def _calls(step: Any) -> Iterator[tuple[str, Any]]:
    if type(step) is list:
        for item in step:
            yield from _calls(item)
    if type(step) is not dict:
        return
    kind, role, name = str(step.get("type", "call")), step.get("role"), _first(step, _NAMES)
    arguments = _first(step, _ARGUMENTS)
    # What a tool answered is not a call, whatever it looks like.
    is_answer = role in ("tool", "function") or kind.endswith(("result", "output", "response"))
    if arguments is NOTHING and (is_answer or "tool_call_id" in step):
        return
    # A message's name is its speaker's.
    is_call = (kind in _CALL_TYPES or kind.endswith(("_call", "_use"))) and role is None
    if type(name) is str and (is_call or arguments is not NOTHING):
        yield name, parse_text(arguments) if type(arguments) is str else arguments
    else:
        yield from _calls([step[key] for key in _HOLDERS if key in step])


def _first(step: dict[str, Any], keys: tuple[str, ...]) -> Any:
    return next((step[key] for key in keys if key in step), NOTHING)
