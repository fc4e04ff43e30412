"""A Case as its history and a conflict write it: part by part, and in words."""

from typing import Any

from app.console.case_fields import outline
from app.console.excerpts import messages_in
from app.console.wording import as_text
from app.domain.assets import Content
from app.domain.benchmarks.cases import Case
from app.domain.benchmarks.facets import dimension_value
from app.domain.media.parts import labelled, text_of_parts
from app.domain.model import Json


class _ShownCase(Content):
    input: Json
    case_materials: Json = None
    reference: Json = None
    metadata: Json = None
    dimensions: str | None = None
    topics: str | None = None
    scenarios: str | None = None
    patterns: str | None = None
    world_instance_ref: str | None = None


def as_shown(content: Content) -> Content:
    """Give each part of a Case a field of its own. Any other content stays as it is."""
    if not isinstance(content, Case):
        return content
    stored, facets = content.model_dump(exclude_defaults=True), content.facets
    dimensions = [dimension_value(n, v) for n, values in facets.dimensions.items() for v in values]
    listed = dict(facets) | {"dimensions": dimensions}
    parts = stored["content"] | {n: stored[n] for n in ("reference", "metadata") if n in stored}
    return _ShownCase.of(
        stored
        | {n: v if isinstance(v, int | float) else input_in_words(v) for n, v in parts.items()}
        | {name: ", ".join(values) for name, values in listed.items() if values}
    )


def input_in_words(value: Any) -> str:
    value = labelled(value, [])
    turns = messages_in(value) or []
    said = [text_of_parts(turn.get("content")) if len(turn) == 2 else None for turn in turns]
    if not turns or None in said:
        return (isinstance(value, list | dict) and outline(value)) or as_text(value)
    return "\n".join(f"{turn['role']}: {text}" for turn, text in zip(turns, said, strict=True))
