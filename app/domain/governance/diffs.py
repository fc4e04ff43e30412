"""What differs between two Benchmark Versions."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field
from pydantic_core import from_json, to_json

from app.domain.assets import Decision, Provenance, Revision
from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.versions import Version
from app.domain.governance.score_moves import ChangedPairs, ScoreMove
from app.domain.groups import Flags, Indexes
from app.domain.model import Json, Params, Ref, View
from app.domain.paging import Paging

Part = Literal["cases", "policies", "rubrics"]
Edit = Literal["added", "removed", "edited"]

# The parts of a Case that a candidate was given, or could query.
SEEN_BY_CANDIDATE = ("input", "case_materials", "world_instance_ref")


class Since(Params):
    since: Ref | None = None
    """The earlier Version's id or name. The default is the Benchmark's Version before this one."""


class DiffQuery(Since):
    baseline: Ref | None = None
    """The id of a Run of the earlier Version."""
    candidate: Ref | None = None
    """The id of a Run of this Version. With `baseline`, the score's change is split by cause."""
    limit: int = Field(20, ge=0, le=1000)
    """The most items in each list. Counts always cover every item."""


class ChangePaging(Paging):
    kind: Part = "cases"
    change: Edit | None = None


class ChangeQuery(Since, ChangePaging):
    pass


class Side(View):
    """The revision of an item before or after a change, and where it came from."""

    id: str
    number: int
    author: str
    created_at: datetime
    provenance: Provenance
    decisions: list[Decision]
    values: dict[str, Json]
    """The changed fields' values, or all of an added or removed item's. Empty for a Case."""


class Change(View):
    key: str
    change: Edit
    fields: list[str]
    """The names of the fields that changed, if the item was edited."""
    before: Side | None
    after: Side | None
    authors: list[str]
    """Who wrote the revisions that lead from one side to the other, or who retired the item."""


class ItemChanges(View):
    added: int
    removed: int
    edited: int
    unchanged: int
    fields: dict[str, int]
    """The number of items edited, by the name of the field that changed."""
    items: list[Change]
    """The first changes, in key order."""

    @property
    def held(self) -> int:
        """The number of items after the changes."""
        return self.added + self.edited + self.unchanged


class Reach(View):
    rubric: str
    gained: int
    lost: int


class ApplicabilityChanges(View):
    """Pairs that began or ceased to apply, among the Cases and Rubrics in both Versions."""

    gained: int
    lost: int
    rubric_count: int
    items: list[Reach]


class VersionDiff(View):
    before: Version
    after: Version
    cases: ItemChanges
    policies: ItemChanges
    rubrics: ItemChanges
    applicability: ApplicabilityChanges
    judge: list[str]
    """The judge settings that differ. Their values are in `before` and `after`."""
    score: ScoreMove | None


def authors_of(
    before: Side | None, after: Side | None, history: Sequence[Revision], until: datetime | None
) -> list[str]:
    """`history` has an item's revisions, oldest first. Decisions after `until` do not count."""
    first = before.number if before else 0
    if after is None:
        return [
            decision.author
            for revision in history
            if revision.number >= first
            for decision in revision.decisions
            if decision.status == "retired" and (until is None or decision.created_at <= until)
        ][-1:]
    between = (each for each in history if first < each.number < after.number)
    earlier = [each.author for each in between if each.status == "superseded"]
    return list(dict.fromkeys([*earlier, after.author]))


def changed_fields(
    positions: Sequence[int], before: Sequence[bytes], after: Sequence[bytes]
) -> dict[str, list[int]]:
    """For each field, the positions whose stored documents differ in it."""
    changed = defaultdict(list)
    for position, *documents in zip(positions, before, after, strict=True):
        old, new = map(_fields, documents)
        for name in old.keys() | new.keys():
            if old.get(name) != new.get(name):
                changed[name].append(position)
    return changed


def _fields(document: bytes) -> dict[str, bytes]:
    """Return each field as JSON text, since Python holds `1`, `1.0` and `true` equal."""
    fields = from_json(document)
    fields |= fields.pop("content", {})
    return {name: to_json(value) for name, value in fields.items()}


def have_limit_checks(rubrics: Sequence[bytes]) -> Flags:
    kinds = (from_json(rubric).get("check", {}).get("type") for rubric in rubrics)
    return np.array([kind == "limit" for kind in kinds], np.bool_)


@dataclass(frozen=True)
class Matching:
    """Two lists of revisions in key order, matched by key."""

    old_keys: list[str]
    new_keys: list[str]
    old_ids: list[str]
    new_ids: list[str]
    earlier: Indexes
    """The old position for each new one, or -1."""
    fields: dict[str, Flags]
    """For each field, the new positions that were edited in it."""

    @cached_property
    def later(self) -> Indexes:
        """The new position for each old one, or -1."""
        later, kept = np.full(len(self.old_keys), -1), np.flatnonzero(self.earlier >= 0)
        later[self.earlier[kept]] = kept
        return later

    def edited(self, fields: Collection[str] | None = None) -> Flags:
        edited = np.zeros(len(self.new_keys), np.bool_)
        for name, flags in self.fields.items():
            if fields is None or name in fields:
                edited |= flags
        return edited

    @property
    def is_large(self) -> bool:
        return len(self.old_keys) + len(self.new_keys) > 10_000

    def changes_of(self, edit: Edit | None) -> list[tuple[str, Edit, int, int]]:
        return [change for change in self._changes if change[1] == edit] if edit else self._changes

    @cached_property
    def _changes(self) -> list[tuple[str, Edit, int, int]]:
        """The key, kind, old position and new position of each change."""
        changes: list[tuple[str, Edit, int, int]] = [
            (self.old_keys[old], "removed", old, -1)
            for old in np.flatnonzero(self.later < 0).tolist()
        ]
        touched = np.flatnonzero(self.edited() | (self.earlier < 0))
        for new, old in zip(touched.tolist(), self.earlier[touched].tolist(), strict=True):
            changes.append((self.new_keys[new], "added" if old < 0 else "edited", old, new))
        return sorted(changes)

    def tally(self, items: list[Change]) -> ItemChanges:
        added, edited = int((self.earlier < 0).sum()), int(self.edited().sum())
        return ItemChanges(
            added=added,
            removed=int((self.later < 0).sum()),
            edited=edited,
            unchanged=len(self.new_keys) - added - edited,
            fields={name: int(flags.sum()) for name, flags in self.fields.items()},
            items=items,
        )

    @property
    def weight(self) -> int:
        return 350 * (len(self.old_keys) + len(self.new_keys)) + 1000


@dataclass(frozen=True)
class Difference:
    old: PairIndex
    new: PairIndex
    cases: Matching
    policies: Matching
    rubrics: Matching

    @cached_property
    def _moved_pairs(self) -> tuple[Flags, Flags]:
        """The new pairs that were gained, and the old that were lost."""
        old, new, width = self.old.pairs, self.new.pairs, len(self.rubrics.new_keys)
        cases, rubrics = self.cases.later[old.cases], self.rubrics.later[old.rubrics]
        old_shared = (cases >= 0) & (rubrics >= 0)
        gained = (self.cases.earlier[new.cases] >= 0) & (self.rubrics.earlier[new.rubrics] >= 0)
        were = (cases * width + rubrics)[old_shared]
        are = new.cases.astype(np.int64) * width + new.rubrics
        old_shared[old_shared] = ~np.isin(were, are, assume_unique=True)
        return gained & ~np.isin(are, were, assume_unique=True), old_shared

    def applicability(self, limit: int) -> ApplicabilityChanges:
        keys, (gained_pairs, lost_pairs) = self.rubrics.new_keys, self._moved_pairs
        gained = np.bincount(self.new.pairs.rubrics[gained_pairs], minlength=len(keys))
        lost_by = self.rubrics.later[self.old.pairs.rubrics[lost_pairs]]
        lost = np.bincount(lost_by, minlength=len(keys))
        moved = np.flatnonzero(gained + lost)
        items = [
            Reach(rubric=keys[r], gained=int(gained[r]), lost=int(lost[r])) for r in moved[:limit]
        ]
        return ApplicabilityChanges(
            gained=int(gained.sum()), lost=int(lost.sum()), rubric_count=len(moved), items=items
        )

    def judge(self) -> list[str]:
        old, new = (dict(pair_index.version.judge or {}) for pair_index in (self.old, self.new))
        return [name for name in old | new if old.get(name) != new.get(name)]

    def _reworded(self) -> Flags:
        """Mark the new Rubrics whose Policy has another statement."""
        table = self.new.rubric_table
        reworded = np.zeros(len(table.policy_ids), np.bool_)
        stated = np.flatnonzero([policy_id is not None for policy_id in table.policy_ids])
        reworded[stated] = self.policies.edited(["statement"])
        return reworded[table.policies]

    def _rewritten(self) -> Flags:
        """Mark the new Rubrics that were edited in more than their scope."""
        return self.rubrics.edited(self.rubrics.fields.keys() - {"applies_to"})

    def same_questions(self) -> tuple[Indexes, Indexes]:
        """List the new pairs that ask a model what an old pair did, and those old pairs."""
        (cases, rubrics), (gained, lost) = self.new.pairs, self._moved_pairs
        was = self.old.pairs
        # Both Versions order their pairs by key, so the pairs that they share line up.
        shared = (self.cases.earlier[cases] >= 0) & (self.rubrics.earlier[rubrics] >= 0) & ~gained
        kept = (self.cases.later[was.cases] >= 0) & (self.rubrics.later[was.rubrics] >= 0) & ~lost
        changed = self.cases.edited(self.cases.fields.keys() - {"facets"})[cases]
        changed |= (self._rewritten() | self._reworded())[rubrics]
        changed |= self.new.judged & bool(self.judge())
        same = ~changed[shared]
        return np.flatnonzero(shared)[same], np.flatnonzero(kept)[same]

    def changed_pairs(self) -> ChangedPairs:
        old, new, (gained, lost) = self.old.pairs, self.new.pairs, self._moved_pairs
        later, keys = self.rubrics.later, self.rubrics.new_keys
        now = gained | ((self.rubrics.earlier < 0) | self._rewritten())[new.rubrics]
        now |= self._reworded()[new.rubrics] & self.new.judged
        then = (lost | (later < 0)[old.rubrics]) & (self.cases.later[old.cases] >= 0)
        # A Rubric that was removed is named from the old keys, which follow the new ones.
        places = np.where(later < 0, len(keys) + np.arange(len(later)), later)
        return ChangedPairs(
            np.concatenate([new.cases[now], self.cases.later[old.cases[then]]]),
            np.concatenate([new.rubrics[now], places[old.rubrics[then]]]),
            [*keys, *self.old.rubric_table.rubric_keys],
        )

    def touched(self) -> dict[str, Flags]:
        """For each change that can move a score, the new positions of the Cases that it reaches."""
        old, new, (gained, lost) = self.old, self.new, self._moved_pairs

        def now(pairs: Flags) -> Flags:
            return np.bincount(new.pairs.cases[pairs], minlength=len(new.case_index)) > 0

        def then(pairs: Flags) -> Flags:
            had = np.bincount(old.pairs.cases[pairs], minlength=len(old.case_index)) > 0
            return had[self.cases.earlier] & (self.cases.earlier >= 0)

        rubrics, reworded = new.pairs.rubrics, self._reworded()
        return {
            "case_edited": self.cases.edited(),
            "rubric_added": now((self.rubrics.earlier < 0)[rubrics]),
            "rubric_removed": then((self.rubrics.later < 0)[old.pairs.rubrics]),
            "rubric_edited": now(self._rewritten()[rubrics]),
            # Only the judge reads a Policy.
            "policy_edited": now(reworded[rubrics] & new.judged),
            "applicability": now(gained) | then(lost),
            "judge_settings": now(new.judged & bool(self.judge())),
        }
