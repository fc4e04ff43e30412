"""Editing a versioned asset in a form, which someone else may be editing too."""

from itertools import zip_longest
from typing import Any, NamedTuple

from app.api.forms import validated
from app.console.case_wording import as_shown
from app.console.field_changes import FieldChange, field_changes, written
from app.console.inputs import Fields
from app.domain.assets import C, Content, Kind, Revision
from app.domain.benchmarks.cases import Case
from app.domain.errors import Conflict, Invalid
from app.domain.model import Model
from app.domain.paging import Page, Paging
from app.services import assets
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.access import projects
from app.storage.benchmarks import benchmarks


class Clash(NamedTuple):
    """A field that someone else changed while the form was open."""

    name: str
    theirs: str
    yours: str | None
    """It is None if this form left the field alone, so that their change will stay."""


class EditConflict(Conflict):
    """Its page shows both texts, and a button that sends the form again with `seen_again`."""

    def __init__(self, detail: str, clashes: list[Clash], seen: str, fields: Fields) -> None:
        super().__init__("edit_conflict", detail)
        self.clashes, self.seen, self.fields = clashes, seen, fields


class HistoryEntry(NamedTuple):
    revision: Revision
    changes: list[FieldChange]


async def may_edit(tx: Tx, project: str, benchmark: str | None = None) -> bool:
    """Tell whether a page offers an editor's controls, for a Project or one of its Benchmarks."""
    if not tx.actor.can("editor", project):
        return False
    if benchmark:
        return not await benchmarks.is_archived(tx, project, benchmark)
    return not (await projects.get(tx, project)).archived


def seen_as(newest: Revision) -> str:
    """Return what a form records of the newest revision. Retiring one gives it no new number."""
    return f"{newest.number} retired" if newest.status == "retired" else str(newest.number)


async def content_to_save(tx: Tx, project: str, kind: Kind[C, Any], yours: C, fields: Fields) -> C:
    """Return what to publish in this transaction, or refuse to supersede an unseen change.

    The form holds the macro `editing.base`. A field that it left alone keeps the newest value.
    """
    await stored_assets.lock(tx, project)
    newest = await stored_assets.find(tx, project, kind, yours.key)
    base_id = str(fields.get("based_on", ""))
    if newest is None:
        return yours
    if not base_id:
        detail = f"The {kind.noun} {yours.key!r} exists already. Choose another key, or edit it."
        raise Invalid.at("key", "key_taken", detail)
    if fields.get("seen") == seen_as(newest):
        return yours
    base, theirs = await stored_assets.get(tx, project, kind, base_id), kind.content.of(newest)
    changed_by_you = _changed(kind.content.of(base), yours)
    changed_by_them = _changed(kind.content.of(base), theirs)
    if fields.get("seen_again") == seen_as(newest):
        return _with_fields(yours, [n for n in changed_by_them if n not in changed_by_you], theirs)
    if newest.status == "approved" and not _changed(theirs, yours):
        return yours
    their_side, your_side = as_shown(theirs), as_shown(yours)
    clashes = [
        Clash(n, written(their_side, n), written(your_side, n) if n in changed_by_you else None)
        for n in changed_by_them
    ]
    if newest.status == "retired":
        detail = (
            f"{newest.decisions[-1].author} retired this {kind.noun} while you were editing it. "
            "Saving brings it back."
        )
    else:
        detail = f"{newest.author} saved revision {newest.number} while you were editing."
    raise EditConflict(detail, clashes, seen_as(newest), fields)


def _holders(content: Content) -> dict[str, Model]:
    """Map each field to the model that holds it. The parts of a Case change one by one."""
    holders: dict[str, Model] = {}
    for name, value in content:
        is_nested = isinstance(content, Case) and isinstance(value, Model)
        holders |= dict.fromkeys(dict(value), value) if is_nested else {name: content}
    return holders


def _changed(before: Content, after: Content) -> list[str]:
    # JSON text tells 1 from true, and one order of keys from another.
    earlier = _holders(before)
    return [
        name
        for name, holder in _holders(after).items()
        if earlier[name].model_dump_json(include={name}) != holder.model_dump_json(include={name})
    ]


def _with_fields(yours: C, names: list[str], theirs: C) -> C:
    values, own, other = dict(yours), _holders(yours), _holders(theirs)
    outer = {type(value): name for name, value in yours}
    for name in names:
        taken = {name: getattr(other[name], name)}
        if own[name] is not yours:
            part = outer[type(own[name])]
            taken = {part: values[part].model_copy(update=taken)}
        values |= taken
    return validated(type(yours), **values)


async def history_of(
    tx: Tx,
    project: str,
    kind: Kind[Any, Any],
    key: str,
    paging: Paging,
    *,
    changes_only: bool = False,
) -> Page[Any]:
    """Return a page of `HistoryEntry`, newest first, each set against the revision before it."""
    page = await assets.history(tx, project, kind, key, paging)
    older = page.items[1:]
    if page.next_cursor:
        following = Paging(limit=1, cursor=page.next_cursor)
        older += (await assets.history(tx, project, kind, key, following)).items
    entries = []
    for after, before in zip_longest(page.items, older):
        sides = (as_shown(kind.content.of(side)) for side in (before or after, after))
        changes = await field_changes(*sides)
        if changes_only and before:
            changes = [c for c in changes if any(mark != "same" for mark, _ in c.pieces)]
        entries.append(HistoryEntry(after, changes))
    return Page[Any](items=entries, next_cursor=page.next_cursor)
