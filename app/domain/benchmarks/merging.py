"""Merging a benchmark file with the next Version, three ways, so that nobody's work is undone.

The base is what the files held when they were last applied or pulled. Whichever side differs from
it has changed an item, and where both have, the item is merged field by field.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from pydantic_core import to_json

from app.domain.assets import AssetHeader
from app.domain.benchmarks.bases import Base
from app.domain.benchmarks.merges import Document, FieldConflict, JudgeChange, Overwrite
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.model import Json

# Their members are edited apart, as the columns of a spreadsheet are.
_NESTED = ("content", "facets", "metadata")

Step = Literal[
    "same", "take", "remove", "keep", "keep_out", "merge", "removed_here", "removed_there"
]


@dataclass(frozen=True)
class Sides:
    """All that is known of one part, by key."""

    file: Mapping[str, str]
    server: Mapping[str, AssetHeader]
    base: Mapping[str, str]
    is_whole: bool
    """The files held nothing beyond `base`."""
    implied_base: Mapping[str, str] = field(default_factory=dict)
    """For a key with no base: what anyone last applied, or else what the newest Version holds."""
    sent: Mapping[str, Sequence[str]] = field(default_factory=dict)
    dropped: Mapping[str, str] = field(default_factory=dict)
    """The digests of what was left out or retired."""
    history: Mapping[str, Sequence[AssetHeader]] = field(default_factory=dict)
    """Every revision, oldest first, of each key in which the file and the server differ."""
    can_remove: bool = True
    lost_pull: Mapping[str, str | None] = field(default_factory=dict)
    """What the last pull replaced, if the file no longer holds any of what it wrote."""

    def undoes_pull(self, key: str) -> bool:
        return key in self.lost_pull and self.file.get(key) == self.lost_pull[key]

    def other_bases(self, key: str) -> list[AssetHeader]:
        """The earlier revisions that the file's item may be an edit of, as in an old checkout."""
        earlier = [header for header in self.history.get(key, ()) if header.status == "superseded"]
        if self.is_first(key):
            return earlier
        digest = self.lost_pull.get(key)
        return [header for header in earlier if header.digest == digest != self.file[key]]

    def is_first(self, key: str) -> bool:
        return not self.is_whole and self.own_base(key) is None

    def own_base(self, key: str) -> str | None:
        if (held := self.server.get(key)) and held.digest in self.sent.get(key, ()):
            return held.digest
        return self.file.get(key) if self.undoes_pull(key) else self.base.get(key)

    def base_of(self, key: str) -> str | None:
        return self.own_base(key) or (None if self.is_whole else self.implied_base.get(key))

    def step(self, key: str, overwrite: Overwrite) -> Step:
        ours, theirs = self.file.get(key), self.server.get(key)
        if ours is None:
            return self._step_without(key, overwrite)
        if theirs and theirs.digest == ours:
            return "same"
        if overwrite == "everything":
            return "take"
        base, is_first = self.base_of(key), self.is_first(key)
        if theirs is None:
            if key not in self.dropped or not (base or is_first):
                return "take"
            if ours in (base, self.dropped[key]):
                return "keep_out"
            return "take" if overwrite == "conflicts" else "removed_there"
        earlier = [header.digest for header in self.other_bases(key)]
        # With no base, a file that holds an earlier revision is out of date, and no revert.
        if ours == base or (is_first and ours in earlier):
            return "keep"
        is_doubtful = overwrite == "nothing" and earlier
        return "take" if theirs.digest == base and not is_doubtful else "merge"

    def _step_without(self, key: str, overwrite: Overwrite) -> Step:
        base = self.own_base(key)
        if not self.can_remove:
            return "keep" if base is None else "same"
        if overwrite == "everything" or base == self.server[key].digest:
            return "remove"
        if base is None:
            return "keep"
        return "remove" if overwrite == "conflicts" else "removed_here"


def rejection_of(digest: str, history: Sequence[AssetHeader]) -> AssetHeader | None:
    """The rejected revision with this content, unless the content was published again since."""
    newest = next((header for header in reversed(history) if header.digest == digest), None)
    return newest if newest and newest.status == "rejected" else None


def repeats(content: Document, rejected: Document, before: Document) -> bool:
    """Whether the content makes every change that a rejected revision made to the one `before`."""
    changed = _differing(rejected, before)
    return bool(changed) and changed.isdisjoint(_differing(rejected, content))


def nearest(content: Document, revisions: Sequence[Document]) -> Document:
    """The first of those that differ from the content in the fewest fields."""
    return min(revisions, key=lambda revision: len(_differing(content, revision)))


def _differing(one: Document, other: Document) -> set[str]:
    return {conflict.field for conflict in merge_fields(None, one, other).conflicts}


def open_proposals(history: Sequence[AssetHeader]) -> list[AssetHeader]:
    since = max((header.number for header in history if header.status == "approved"), default=0)
    return [header for header in history if header.status == "proposed" and header.number > since]


class FieldMerge(NamedTuple):
    content: Document
    """With the file's value wherever there is a conflict."""
    conflicts: list[FieldConflict]


def merge_fields(base: Document | None, ours: Document, theirs: Document) -> FieldMerge:
    """With no base, every field that differs is a conflict."""
    was, mine, other = (_flat(side or {}) for side in (base, ours, theirs))
    merged: Document = {}
    conflicts = []
    for path in mine | other:
        # As JSON text, since Python holds 1, 1.0 and true equal.
        before, a, b = (
            to_json(side[path]) if path in side else None for side in (was, mine, other)
        )
        winner = other if base is not None and a == before else mine
        if winner is mine and a != b and (base is None or b != before):
            name = ".".join(path)
            conflicts.append(
                FieldConflict(field=name, yours=mine.get(path), theirs=other.get(path))
            )
        if path in winner:
            holder = merged.setdefault(path[0], {}) if len(path) > 1 else merged
            holder[path[-1]] = winner[path]
    return FieldMerge(merged, conflicts)


def _flat(document: Document) -> dict[tuple[str, ...], Json]:
    flat: dict[tuple[str, ...], Json] = {}
    for name, value in document.items():
        if name in _NESTED and isinstance(value, dict):
            flat |= {(name, member): inner for member, inner in value.items()}
        else:
            flat[name,] = value
    return flat


def merge_judge(
    base: Base,
    ours: JudgeSettings | None,
    theirs: JudgeSettings | None,
    overwrite: Overwrite,
    *,
    was_revised: bool,
) -> tuple[JudgeSettings | None, JudgeChange | None]:
    """`theirs` is the newest Version's. With no base, a judge that was revised is not replaced."""
    if ours == theirs:
        return ours, None
    if theirs is None:
        return ours, "added"
    was = base.judge if base.is_whole else None if ours is None or was_revised else theirs
    if overwrite != "everything" and ours == was:
        return theirs, "kept"
    if overwrite == "nothing" and theirs != was:
        return theirs, "conflict"
    return ours, "changed" if ours else "removed"
