"""Reading a model's reply. Whatever is not clearly one answer is an error, never a verdict."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from app.domain.models.providers import Unreadable

_THINKING_TAGS = ("think", "reasoning")


class Verdict(NamedTuple):
    met: bool
    rationale: str


def parse_verdict(reply: str) -> Verdict:
    answer = final_object(reply)
    met, rationale = answer.get("met"), answer.get("rationale")
    if not isinstance(met, bool) or not isinstance(rationale, str):
        raise _unreadable('lacks a boolean "met" or a text "rationale"', reply)
    # An escaped lone surrogate could be neither stored nor sent on.
    return Verdict(met, rationale.encode(errors="replace").decode())


def final_object(reply: str) -> dict[str, Any]:
    """The JSON object that a reply ends on: alone or fenced, after any thinking."""
    for text in _possible_answers(reply):
        try:
            answer = json.loads(_unfenced(text.strip()), object_pairs_hook=_unique, strict=False)
        except (ValueError, RecursionError):
            continue
        if isinstance(answer, dict):
            return answer
    raise _unreadable("is not one JSON object", reply)


def _possible_answers(reply: str) -> Iterator[str]:
    # The whole reply is tried first, since a rationale may itself mention the closing tag.
    yield reply
    # Thinking ends only with the tag that it began with. Some servers leave out the opening one.
    opened = [tag for tag in _THINKING_TAGS if reply.lstrip().startswith(f"<{tag}>")]
    for tag in opened or _THINKING_TAGS:
        yield reply.partition(f"</{tag}>")[2]
        yield reply.rpartition(f"</{tag}>")[2]


def _unfenced(text: str) -> str:
    lead, fence, rest = text.partition("```")
    # Prose may come before the fence, but not another answer or unclosed thinking.
    is_thinking = any(f"<{tag}>" in lead for tag in _THINKING_TAGS)
    if fence and rest.endswith("```") and "{" not in lead and not is_thinking:
        body = rest[:-3].lstrip()
        return body[4:] if body[:4].lower() == "json" else body
    return text


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return fields


def _unreadable(fault: str, reply: str) -> Unreadable:
    return Unreadable(f"The model's reply {fault}. It began: {reply[:200]!r}")
