"""How a Harness without code turns a Case into a model call, and how messages are read."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

from pydantic_core import to_json

from app.domain.media.images import Unshowable, read_image, require_few
from app.domain.media.parts import LABEL, Medium, labelled, text_of_parts
from app.domain.models.providers import Message

_PLACEHOLDER = re.compile(r"\{\{\s*(\w+(?:\.[\w-]+)*)\s*\}\}")
_SOURCES = ("input", "case_materials")

# This is a system prompt, and the messages that follow it.
Conversation = tuple[str | None, list[Message]]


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


def showing_the_case(prompts: Mapping[str, str], earlier: Mapping[str, str]) -> dict[str, str]:
    """If prompts have lost every placeholder, end the `user` prompt with the earlier ones."""
    if "user" not in prompts or any(map(_PLACEHOLDER.search, prompts.values())):
        return dict(prompts)
    lost = [found[0] for text in earlier.values() for found in _PLACEHOLDER.finditer(text)]
    parts = [prompts["user"].rstrip(), *dict.fromkeys(lost or ["{{input}}"])]
    return {**prompts, "user": "\n\n".join(filter(None, parts))}


def conversation(prompts: Mapping[str, str], content: Mapping[str, Any]) -> Conversation:
    """The system prompt and the messages for a Case's content."""
    found: list[Medium] = []
    system = _fill(prompts["system"], content, found) if "system" in prompts else None
    if "user" in prompts:
        user = Message("user", _fill(prompts["user"], content, found))
        return _with_images(system, [user], found)
    given = content["input"]
    system, messages = _read_chat(labelled(given, found), system) or (
        system,
        [Message("user", _text(given, found))],
    )
    placed = _PLACEHOLDER.findall(prompts.get("system", ""))
    if "case_materials" in content and not any(p.startswith("case_materials") for p in placed):
        messages.insert(0, Message("user", f"{_text(content['case_materials'], found)}\n\n"))
    return _with_images(system, messages, found)


def read_messages(value: Any, system: str | None) -> Conversation | None:
    """Read chat messages, joining system ones to `system`. Return None for other values."""
    found: list[Medium] = []
    read = _read_chat(labelled(value, found), labelled(system, found))
    return read and _with_images(*read, found)


def recorded(message: Message) -> dict[str, Any]:
    """Write a message as a step of the trajectory."""
    if message.image is None:
        return {"role": message.role, "content": message.text}
    text = [{"type": "text", "text": message.text}] if message.text else []
    image = {"type": "image_url", "image_url": {"url": message.image.url}}
    return {"role": message.role, "content": [*text, image]}


def _read_chat(value: Any, system: str | None) -> Conversation | None:
    if isinstance(value, dict) and value.keys() in ({"messages"}, {"contents"}):
        (value,) = value.values()
    if not isinstance(value, list):
        return None
    systems, messages = [system] if system else [], []
    for item in value:
        fields = item if isinstance(item, dict) else {}
        match fields.get("role"), text_of_parts(fields.get("content", fields.get("parts"))):
            case "system" | "developer", str(text):
                systems.append(text)
            case "user", str(text):
                messages.append(Message("user", text))
            case "assistant" | "model", str(text):
                messages.append(Message("assistant", text))
            case _:
                return None
    return ("\n\n".join(systems) or None, messages) if messages else None


def _with_images(
    system: str | None, messages: Sequence[Message], media: Sequence[Medium]
) -> Conversation:
    """Put each image in place of its label. Only a user's turn can hold one."""
    try:
        require_few([*set(media)])
        images = {medium.label: read_image(medium) for medium in dict.fromkeys(media)}
    except Unshowable as fault:
        raise CaseFailed(f"The model was not asked. The prompt holds {fault}.") from None

    def captioned(text: str) -> list[Message]:
        labels = dict.fromkeys(LABEL.findall(text))
        return [Message("user", label, image=images[label]) for label in labels if label in images]

    parts = captioned(system or "")
    for message in messages:
        if message.role == "assistant" or not captioned(message.text):
            parts += [message, *captioned(message.text)]
        else:
            pieces = filter(str.strip, LABEL.split(message.text))
            parts += [
                Message("user", "" if p in images else p, image=images.get(p)) for p in pieces
            ]
    return system, parts


def _fill(template: str, content: Mapping[str, Any], found: list[Medium]) -> str:
    def value_at(placeholder: re.Match[str]) -> str:
        value: Any = content
        for step in placeholder[1].split("."):
            if not isinstance(value, dict) or step not in value:
                raise CaseFailed(f"The prompt uses {placeholder[0]}, which this Case lacks.")
            value = value[step]
        return _text(value, found)

    # There is only one pass, so that a Case's own braces stay text.
    return _PLACEHOLDER.sub(value_at, template)


def _text(value: Any, found: list[Medium]) -> str:
    known = len(found)
    value = labelled(value, found)
    value = (len(found) > known and text_of_parts(value)) or value
    return value if isinstance(value, str) else to_json(value).decode()
