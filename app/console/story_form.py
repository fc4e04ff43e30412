"""A Coverage Story, from its form and the revision that the form showed."""

from decimal import Decimal
from itertools import count

from pydantic import Field

from app.api.forms import validated
from app.console.coverage_wording import by_axis
from app.console.entries import Entries, faults_on
from app.console.inputs import lines_in, model_from
from app.console.text_edits import unless_untouched
from app.domain.benchmarks.facets import FacetFilter
from app.domain.coverage.stories import Requirement, Story
from app.domain.errors import Invalid
from app.domain.model import Name, Params


class RequirementCard(Params):
    key: Name | None = None
    min_cases: int = 1
    min_share: Decimal | None = Field(None, gt=0, le=100)
    """It is in percent."""
    for_each: list[str] = Field(default_factory=list)


def kept_cards(base: Story | None, entries: Entries) -> dict[str, Requirement | None]:
    """Map each card that is to be saved to the requirement that it showed, if any."""
    before = [*(base.requirements if base else []), None]
    cards = {f"requirement{row}": old for row, old in enumerate(before)}
    return {card: old for card, old in cards.items() if f"{card}.keep" in entries.fields}


def story_from(base: Story | None, entries: Entries) -> Story:
    if not (cards := kept_cards(base, entries)):
        raise Invalid.at("", "missing", "A Story needs at least one requirement.")
    typed = {entries.text(f"{card}.key").strip() for card in cards}
    spare = (key for number in count(1) if (key := f"requirement-{number}") not in typed)
    requirements = []
    for card, old in cards.items():
        with faults_on(card):
            own = entries.on(card)
            form = model_from(RequirementCard, own.fields)
            requirements.append(_requirement(form.key or next(spare), form, own, old))
    return validated(
        Story,
        key=base.key.rpartition("/")[2] if base else entries.text("key").strip(),
        description=unless_untouched(
            entries.text("description"), base.description if base else None
        ),
        requirements=requirements,
    )


def _requirement(
    key: str, form: RequirementCard, entries: Entries, old: Requirement | None
) -> Requirement:
    where, for_each = _where(entries), form.for_each
    # Tick boxes have an order of their own, which must not count as an edit.
    if old and _unordered(where) == _unordered(old.where):
        where = old.where
    if old and set(for_each) == set(old.for_each):
        for_each = old.for_each
    return validated(
        Requirement,
        key=key,
        description=unless_untouched(entries.text("description"), old.description if old else None),
        where=where,
        for_each=for_each,
        min_cases=form.min_cases,
        min_share=float(form.min_share / 100) if form.min_share else None,
    )


def _where(entries: Entries) -> FacetFilter:
    """The fields `where.AXIS` are tick boxes, and text areas for the values that have none."""
    fields = entries.on("where").fields
    chosen = {
        axis: list(dict.fromkeys(values))
        for axis in fields
        if (values := lines_in("\n".join(fields.getlist(axis))))
    }
    dimensions = {axis.partition(":")[2]: values for axis, values in chosen.items() if ":" in axis}
    others = {f"{axis}s": values for axis, values in chosen.items() if ":" not in axis}
    return validated(FacetFilter, **others | {"dimensions": dimensions})


def _unordered(where: FacetFilter) -> dict[str, set[str]]:
    return {axis: set(values) for axis, values in by_axis(where).items()}
