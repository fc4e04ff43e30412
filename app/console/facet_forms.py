"""A facet's declaration, from its form and the revision that the form showed."""

from collections.abc import Sequence
from typing import Any

from pydantic import MISSING

from app.api.forms import validated
from app.console.case_fields import edited
from app.console.entries import Entries, faults_on
from app.console.inputs import Fields, lines_in
from app.console.text_edits import unless_untouched
from app.domain.assets import Content, Kind
from app.domain.benchmarks.facets import TOPIC_GROUPS, FacetKind
from app.domain.coverage.ontology import DIMENSIONS, PATTERNS, SCENARIOS, TOPICS, Value
from app.domain.limits import Limits

FACETS: dict[FacetKind, Kind[Any, Any]] = {
    "topic": TOPICS,
    "dimension": DIMENSIONS,
    "scenario": SCENARIOS,
    "topic_group": TOPIC_GROUPS,
    "pattern": PATTERNS,
}


def declaration(kind: Kind[Any, Any], base: Any, entries: Entries, examples: list[Any]) -> Content:
    """`base` is None for a new declaration. Only a Pattern has `examples`."""
    prose = "instructions" if kind is PATTERNS else "description"
    text = unless_untouched(entries.text(prose), base and getattr(base, prose))
    fields: dict[str, Any] = {"key": base.key if base else entries.text("key").strip()}
    fields |= {prose: text} if text else {}
    if kind is DIMENSIONS:
        fields["values"] = _values(base.values if base else [], entries)
    elif kind is TOPIC_GROUPS:
        chosen = [*entries.fields.getlist("topics"), *lines_in(entries.text("more_topics"))]
        fields["topics"] = _in_order(base.topics if base else [], chosen)
    elif kind is PATTERNS:
        fields["examples"] = examples
    content: Content = validated(kind.content, **fields)
    return content


def _values(before: Sequence[Value], entries: Entries) -> list[Value]:
    """A form shows one part of a long list, and the values outside that part stay as they are."""
    fields, values = entries.fields, []
    for row, old in enumerate([*before, *[None] * 3]):
        card = f"value{row}"
        if f"{card}.value" not in fields:
            values += [old] if old else []
            continue
        name, parent = (entries.text(f"{card}.{part}").strip() for part in ("value", "parent"))
        text = unless_untouched(
            entries.text(f"{card}.description"), old.description if old else None
        )
        if f"{card}.remove" not in fields and (old or name or parent or text):
            with faults_on(card):
                values.append(validated(Value, value=name, parent=parent or None, description=text))
    listed = {value.value for value in values}
    added = dict.fromkeys(lines_in(entries.text("values")))
    with faults_on("values"):
        return values + [validated(Value, value=name) for name in added if name not in listed]


def _in_order(before: Sequence[str], chosen: Sequence[str]) -> list[str]:
    old, new = set(before), dict.fromkeys(chosen)
    return [name for name in before if name in new] + [name for name in new if name not in old]


def examples_from(before: Sequence[Any], fields: Fields, limits: Limits) -> list[Any]:
    """An example that was emptied is removed."""
    examples = [
        edited(f"example{row}", old, fields, limits, as_json=False)
        for row, old in enumerate(before)
    ]
    added = [text for text in fields.getlist("examples") if text.strip()]
    return [example for example in examples if example is not MISSING] + added
