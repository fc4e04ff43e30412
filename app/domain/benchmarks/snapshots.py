"""Dataset Snapshots: frozen selections of Case revisions."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import ConfigDict
from pydantic_core import from_json, to_json

from app.domain.benchmarks.facets import FACET_KINDS, FacetKind, TopicGroup, dimension_value
from app.domain.groups import Flags, Indexes, split
from app.domain.model import Many, Model, Ref, View

# This much content is held in memory at once when Cases or results are processed.
BATCH_BYTES = 2 * 2**20

_LISTED: tuple[FacetKind, ...] = ("topic", "scenario", "pattern")


class NewSnapshot(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    cases: Many[Ref] | None = None
    """The Cases to include, by key or revision id. The default is the next Version's Cases."""


class Snapshot(View):
    id: str
    project: str
    benchmark: str
    case_count: int
    digest: str
    author: str
    created_at: datetime


@dataclass(frozen=True)
class CaseIndex:
    """A Snapshot's Cases in key order. A Case's index here is its `position` everywhere."""

    ids: list[str]
    keys: list[str]
    sizes: Indexes
    """The stored size of each Case in bytes, for planning batches."""
    facets: dict[FacetKind, dict[str, Indexes]]
    """For each facet value, in sorted order, the positions of the Cases that have it."""

    def __len__(self) -> int:
        return len(self.ids)

    @cached_property
    def by_id(self) -> dict[str, int]:
        return {case_id: position for position, case_id in enumerate(self.ids)}

    @cached_property
    def by_key(self) -> dict[str, int]:
        return {key: position for position, key in enumerate(self.keys)}

    def having(self, conditions: Iterable[tuple[FacetKind, Sequence[str]]]) -> Flags:
        """The Cases that have one of the values of every condition."""
        matches = np.ones(len(self), np.bool_)
        for kind, values in conditions:
            has_one = np.zeros(len(self), np.bool_)
            for value in self.facets[kind].keys() & values:
                has_one[self.facets[kind][value]] = True
            matches &= has_one
        return matches

    def batches(self) -> list[range]:
        return split(self.sizes, BATCH_BYTES)

    def pack(self) -> bytes:
        stored = {"ids": self.ids, "keys": self.keys, "sizes": self.sizes, "facets": self.facets}
        return to_json(stored, fallback=np.ndarray.tolist)

    @classmethod
    def unpack(cls, packed: bytes) -> Self:
        stored = from_json(packed, cache_strings=False)
        facets: dict[FacetKind, dict[str, Indexes]] = {
            kind: {value: np.array(cases, np.int32) for value, cases in values.items()}
            for kind, values in stored["facets"].items()
        }
        return cls(stored["ids"], stored["keys"], np.array(stored["sizes"]), facets)


class FacetIndex:
    """Builds the index of a Snapshot's facets, one batch of Cases at a time."""

    def __init__(self) -> None:
        self._cases: dict[FacetKind, dict[str, list[int]]] = {
            kind: defaultdict(list) for kind in FACET_KINDS
        }

    def add(self, positions: range, documents: Sequence[bytes]) -> None:
        """Read stored Cases as plain JSON, which is several times quicker than as models."""
        dimensions = self._cases["dimension"]
        lists = [(f"{kind}s", self._cases[kind]) for kind in _LISTED]
        for position, document in zip(positions, documents, strict=True):
            if b'"facets"' in document and (facets := from_json(document).get("facets")):
                for dimension, values in facets.get("dimensions", {}).items():
                    for value in values:
                        dimensions[dimension_value(dimension, value)].append(position)
                for field, cases in lists:
                    for value in facets.get(field, ()):
                        cases[value].append(position)

    def finish(self, groups: Iterable[TopicGroup]) -> dict[FacetKind, dict[str, Indexes]]:
        for group in groups:
            for topic in self._cases["topic"].keys() & group.topics:
                self._cases["topic_group"][group.key] += self._cases["topic"][topic]
        return {
            kind: {value: np.unique(np.array(values[value], np.int32)) for value in sorted(values)}
            for kind, values in self._cases.items()
        }
