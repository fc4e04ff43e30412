"""Finding Cases by their words and their facets."""

import zlib
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from pydantic import Field
from pydantic_core import from_json

from app.domain.assets import AssetQuery
from app.domain.benchmarks.facets import FACET_KINDS, FacetFilter, FacetKind
from app.domain.benchmarks.snapshots import BATCH_BYTES, CaseIndex
from app.domain.groups import Flags, Indexes, split
from app.domain.model import Params, Ref, View

FacetPositions = dict[FacetKind, dict[str, Indexes]]

_BLOCK_CASES = 2048


class CaseFilter(Params):
    """A Case must match every field that is given, and one value in each list is enough."""

    q: str = Field("", max_length=500)
    """Words that must all be in the key, the input or the reference, in any letter case."""
    topic: list[str] = Field(default_factory=list, max_length=100)
    scenario: list[str] = Field(default_factory=list, max_length=100)
    dimension: list[str] = Field(default_factory=list, max_length=100)
    """Dimension values, as `language=de`. Each Dimension that is named must match."""

    @property
    def words(self) -> tuple[bytes, ...]:
        return tuple(dict.fromkeys(word.encode() for word in self.q.casefold().split()))

    def with_facets(self, case_index: CaseIndex) -> Flags:
        wanted = FacetFilter.model_construct(
            dimensions=by_dimension(self.dimension), topics=self.topic, scenarios=self.scenario
        )
        return case_index.having(wanted.facet_conditions())


class CaseScope(Params):
    version_id: Ref | None = None
    """Take the Cases of the Version with this id or name, instead of the Project's newest."""
    retired: bool | None = None
    """Take only the Cases that are retired, or only those that are not."""


class CaseSearch(CaseFilter, CaseScope):
    pass


class CaseListQuery(AssetQuery, CaseSearch):
    pass


class CaseCounts(View):
    total: int
    """The number of Cases that `version_id` and `retired` take."""
    matching: int
    """The number of those that pass the search and the filters."""
    topics: dict[str, int]
    """How many of the `total` have each value. Each list has the 1,000 commonest, in name order."""
    scenarios: dict[str, int]
    dimensions: dict[str, dict[str, int]]


def by_dimension(written: Iterable[str]) -> dict[str, list[str]]:
    """Group values that are written as `language=de`."""
    grouped: dict[str, list[str]] = defaultdict(list)
    for each in written:
        name, _, value = each.partition("=")
        grouped[name.strip()].append(value.strip())
    return dict(grouped)


def count_values(positions: dict[str, Indexes], taken: Flags) -> dict[str, int]:
    counts = {value: int(np.count_nonzero(taken[cases])) for value, cases in positions.items()}
    commonest = sorted(counts, key=counts.__getitem__, reverse=True)[:1000]
    return {value: counts[value] for value in sorted(commonest) if counts[value]}


def blocks_of(keys: Sequence[str], sizes: Indexes) -> list[range]:
    """Cut Cases where their keys say, so that an edit or a new Case leaves other blocks alone."""
    cuts = [n for n, key in enumerate(keys) if n and zlib.crc32(key.encode()) % _BLOCK_CASES == 0]
    return [
        range(start + part.start, start + part.stop)
        for start, stop in pairwise([0, *cuts, len(keys)])
        for part in split(sizes[start:stop], BATCH_BYTES)
    ]


def joined(blocks: Iterable[tuple[range, FacetPositions]]) -> FacetPositions:
    """Join the facets of blocks, each of which counts positions from its own start."""
    parts: dict[FacetKind, dict[str, list[Indexes]]] = {k: defaultdict(list) for k in FACET_KINDS}
    for block, facets in blocks:
        for kind, values in facets.items():
            for value, cases in values.items():
                parts[kind][value].append(cases + block.start)
    return {
        kind: {value: np.concatenate(values[value]) for value in sorted(values)}
        for kind, values in parts.items()
    }


def search_texts(documents: Sequence[bytes]) -> list[bytes]:
    """Return what a search looks through in each stored Case."""
    return [
        "\n".join(_texts([case["key"], case["content"]["input"], case.get("reference")]))
        .casefold()
        .encode()
        for case in map(from_json, documents)
    ]


def having_words(texts: Sequence[bytes], words: Sequence[bytes]) -> list[int]:
    found = [*range(len(texts))]
    for word in words:
        found = [position for position in found if word in texts[position]]
    return found


def _texts(value: Any) -> Iterator[str]:
    if type(value) is str:
        yield value
    elif type(value) is list:
        for item in value:
            yield from _texts(item)
    elif type(value) is dict:
        # Every conversation has the same roles, so a search for "user" would find them all.
        is_turn = "role" in value and "content" in value
        yield from _texts([item for name, item in value.items() if name != "role" or not is_turn])
    elif value is not None:
        yield str(value)
