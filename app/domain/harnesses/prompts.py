"""How a Harness without code turns a Case into a model call, and how messages are read."""

import re
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_json

from app.domain.models.providers import Message

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+(?:\.[\w-]+)*)\s*\}\}")
_SOURCES = ("input", "case_materials")


class CaseFailed(Exception):
    """The candidate gave no response to this Case. The message is the result's failure."""


def check_templates(prompts: Mapping[str, str]) -> None:
    """Raise ValueError unless the prompts make a whole Harness on their own."""
    if others := sorted(prompts.keys() - {"system", "user"}):
        raise ValueError(f"without code, the prompts are `system` and `user`, not {others[0]!r}")
    named = {path.split(".")[0] for text in prompts.values() for path in _PLACEHOLDER.findall(text)}
    if unknown := sorted(named - {*_SOURCES}):
        raise ValueError(f"a prompt can use `input` and `case_materials`, not {unknown[0]!r}")
    if "user" in prompts and not named:
        raise ValueError("the prompts never show the Case. Put {{input}} in the `user` prompt")


def conversation(
    prompts: Mapping[str, str], content: Mapping[str, Any]
) -> tuple[str | None, list[Message]]:
    """The system prompt and the messages for a Case's content."""
    system = _fill(prompts["system"], content) if "system" in prompts else None
    if "user" in prompts:
        return system, [Message("user", _fill(prompts["user"], content))]
    given = content["input"]
    system, messages = read_messages(given, system) or (system, [Message("user", _text(given))])
    placed = _PLACEHOLDER.findall(prompts.get("system", ""))
    if "case_materials" in content and not any(p.startswith("case_materials") for p in placed):
        messages.insert(0, Message("user", f"{_text(content['case_materials'])}\n\n"))
    return system, messages


def read_messages(value: Any, system: str | None) -> tuple[str | None, list[Message]] | None:
    """Read chat messages, joining system ones to `system`. Return None for other values."""
    if isinstance(value, dict) and value.keys() == {"messages"}:
        value = value["messages"]
    if not isinstance(value, list):
        return None
    systems, messages = [system] if system else [], []
    for item in value:
        match item:
            case {"role": "system" | "developer", "content": str(text)}:
                systems.append(text)
            case {"role": "user" | "assistant" as role, "content": str(text)}:
                messages.append(Message(role, text))
            case _:
                return None
    return ("\n\n".join(systems) or None, messages) if messages else None


def _fill(template: str, content: Mapping[str, Any]) -> str:
    def value_at(placeholder: re.Match[str]) -> str:
        value: Any = content
        for step in placeholder[1].split("."):
            if not isinstance(value, dict) or step not in value:
                raise CaseFailed(f"The prompt uses {placeholder[0]}, which this Case lacks.")
            value = value[step]
        return _text(value)

    # There is only one pass, so that a Case's own braces stay text.
    return _PLACEHOLDER.sub(value_at, template)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else to_json(value).decode()
