"""A Version's changes, with the differences of their fields as a page shows them."""

import asyncio
from collections.abc import Sequence
from typing import NamedTuple

from app.console.case_wording import as_shown
from app.console.field_changes import FieldChange, field_changes
from app.console.text_diff import Piece, diff
from app.console.wording import clip
from app.domain.benchmarks.next_versions import KINDS
from app.domain.governance.diffs import Change, Part, VersionDiff
from app.domain.governance.next_versions import NextVersion
from app.services.runtime import Tx
from app.storage import assets

# Longer values are compared by words, and only this much is kept of what stayed the same.
_SHORT = 160
_LONGEST_PIECE = 2000
_MOST_PIECES = 200
_PARTS: tuple[Part, ...] = ("rubrics", "policies", "cases")


class ChangedItem(NamedTuple):
    change: Change
    fields: list[FieldChange]


async def first_changed_items(
    tx: Tx, found: NextVersion | VersionDiff
) -> dict[Part, list[ChangedItem]]:
    return {part: await changed_items(tx, part, getattr(found, part).items) for part in _PARTS}


async def changed_items(tx: Tx, part: Part, changes: Sequence[Change]) -> list[ChangedItem]:
    ids = [side.id for change in changes for side in (change.before, change.after) if side]
    contents = iter(await assets.contents(tx, KINDS[part], ids) if ids else ())
    items = []
    for change in changes:
        sides = [as_shown(next(contents)) for side in (change.before, change.after) if side]
        fields = await field_changes(sides[0], sides[-1])
        if change.change == "edited":
            fields = [f for f in fields if any(mark != "same" for mark, _ in f.pieces)]
        items.append(ChangedItem(change, [await _abridged(field) for field in fields]))
    return items


async def _abridged(field: FieldChange) -> FieldChange:
    texts = [text for _, text in field.pieces]
    if not field.is_prose and len(texts) == 2 and max(map(len, texts)) > _SHORT:
        field = field._replace(pieces=await asyncio.to_thread(diff, *texts), is_prose=True)
    pieces = [_shortened(piece) for piece in field.pieces[:_MOST_PIECES]]
    if len(field.pieces) > _MOST_PIECES:
        pieces.append(("same", " \N{HORIZONTAL ELLIPSIS}"))
    return field._replace(pieces=pieces)


def _shortened(piece: Piece) -> Piece:
    mark, text = piece
    if mark == "same" and len(text) > 3 * _SHORT:
        return mark, f"{text[:_SHORT]} \N{HORIZONTAL ELLIPSIS} {text[-_SHORT:]}"
    return mark, clip(text, _LONGEST_PIECE)
