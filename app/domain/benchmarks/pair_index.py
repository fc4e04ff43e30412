"""A Version's applicable (Case, Rubric) pairs, in the order that result snapshots follow."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic_core import from_json, to_json

from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.benchmarks.versions import Version
from app.domain.groups import Flags, Floats, Groups, Indexes

Source = Literal["check", "model", "reported"]


@dataclass(frozen=True)
class RubricTable:
    """What scoring needs of a Version's Policies and Rubrics, each in key order."""

    policy_ids: list[str | None]
    """A Rubric that has no Policy stands as one, under its own key and with None for an id."""
    policy_keys: list[str]
    rubric_ids: list[str]
    rubric_keys: list[str]
    policies: Indexes
    """The index of each Rubric's Policy."""
    points: Floats
    gates: Flags
    judged: Flags
    """Whether the AI judge decides each Rubric."""
    graded: Flags
    check_types: list[str]
    """The type of each graded check, and an empty string for any other Rubric."""

    def having_check(self, check_type: str) -> Flags:
        """Whether each Rubric has a graded check of this type."""
        return self._check_types == check_type  # type: ignore[no-any-return]

    @cached_property
    def _check_types(self) -> NDArray[np.str_]:
        return np.array(self.check_types, np.str_)

    @cached_property
    def sources(self) -> list[Source]:
        """What decides each Rubric."""
        return [
            "model" if judged else "reported" if check_type == "reported" else "check"
            for judged, check_type in zip(self.judged.tolist(), self.check_types, strict=True)
        ]

    @cached_property
    def has_values(self) -> bool:
        return bool(self.graded.any())

    @cached_property
    def rubric_by_key(self) -> dict[str, int]:
        return {key: index for index, key in enumerate(self.rubric_keys)}

    @cached_property
    def policy_by_key(self) -> dict[str, int]:
        return {key: index for index, key in enumerate(self.policy_keys)}

    def pack(self) -> bytes:
        stored = {field.name: getattr(self, field.name) for field in fields(self)}
        return to_json(stored, fallback=np.ndarray.tolist)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        stored = from_json(packed, cache_strings=False)
        # Versions of format 0007 have only yes-or-no Rubrics, and lack these two.
        rubrics = len(stored["points"])
        stored = {"graded": [False] * rubrics, "check_types": [""] * rubrics} | stored
        types: dict[str, type] = dict.fromkeys(("gates", "judged", "graded"), np.bool_)
        types |= {"policies": np.int32, "points": np.float64}
        return cls(**stored | {name: np.array(stored[name], kind) for name, kind in types.items()})


class Pairs(NamedTuple):
    """The Case position and Rubric index of each pair, sorted by Case and then by Rubric."""

    cases: Indexes
    rubrics: Indexes

    def pack(self) -> bytes:
        return np.array(self, "<i4").tobytes()

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        return cls(*np.frombuffer(packed, "<i4").reshape(2, -1))


@dataclass(frozen=True)
class PairIndex:
    version: Version
    case_index: CaseIndex
    rubric_table: RubricTable
    pairs: Pairs

    def __len__(self) -> int:
        return len(self.pairs.cases)

    def __bool__(self) -> bool:
        """A Version in which no Rubric applies is still a Version."""
        return True

    @cached_property
    def by_case(self) -> Groups:
        """The pairs, grouped by Case."""
        sizes = np.bincount(self.pairs.cases, minlength=len(self.case_index))
        return Groups.sized(np.arange(len(self), dtype=np.int32), sizes)

    @cached_property
    def judged(self) -> Flags:
        """Whether the AI judge decides each pair."""
        return self.rubric_table.judged[self.pairs.rubrics]

    @cached_property
    def applied(self) -> Flags:
        """Whether each Rubric applies to any Case."""
        return np.bincount(self.pairs.rubrics, minlength=len(self.rubric_table.rubric_keys)) > 0

    def listing(self, part: Literal["cases", "policies", "rubrics"]) -> tuple[list[str], list[str]]:
        """The keys and the ids of one part, in key order."""
        if part == "cases":
            return self.case_index.keys, self.case_index.ids
        if part == "policies":
            named = zip(self.rubric_table.policy_keys, self.rubric_table.policy_ids, strict=True)
            ids = {key: policy_id for key, policy_id in named if policy_id}
            return list(ids), list(ids.values())
        return self.rubric_table.rubric_keys, self.rubric_table.rubric_ids

    def pairs_of(self, positions: range) -> range:
        offsets = self.by_case.offsets
        return range(int(offsets[positions.start]), int(offsets[positions.stop]))

    def find_pair(self, position: int, rubric_key: str) -> int | None:
        pairs = self.by_case[position]
        found = pairs[
            self.pairs.rubrics[pairs] == self.rubric_table.rubric_by_key.get(rubric_key, -1)
        ]
        return int(found[0]) if len(found) else None

    @property
    def weight(self) -> int:
        """The approximate size in memory, in bytes."""
        return (
            400 * len(self.case_index)
            + 300 * len(self.rubric_table.rubric_ids)
            + 16 * len(self)
            + 2000
        )
