"""Reading a model's reply. Whatever is not clearly one answer is an error, never a verdict."""

import json
from typing import Any, NamedTuple

from app.domain.models.providers import Unreadable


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
    # The reply whole comes first, since a rationale may itself mention the closing tag.
    for text in (reply, reply.partition("</think>")[2], reply.rpartition("</think>")[2]):
        try:
            answer = json.loads(_unfenced(text.strip()), object_pairs_hook=_unique, strict=False)
        except (ValueError, RecursionError):
            continue
        if isinstance(answer, dict):
            return answer
    raise _unreadable("is not one JSON object", reply)


def _unfenced(text: str) -> str:
    lead, fence, rest = text.partition("```")
    # Words may lead up to the fence, but not a rival answer or thinking that never ended.
    if fence and rest.endswith("```") and "{" not in lead and "<think>" not in lead:
        body = rest[:-3].lstrip()
        return body[4:] if body[:4].lower() == "json" else body
    return text


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise ValueError("a field is given twice")
    return fields


def _unreadable(fault: str, reply: str) -> Unreadable:
    return Unreadable(f"The model's reply {fault}. It began: {reply[:200]!r}")
