"""A Benchmark's next Version: what it would hold if it were frozen now, whoever edited it."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import Field

from app.domain.agents.briefs import BRIEFS
from app.domain.assets import AssetHeader, Kind
from app.domain.benchmarks.cases import CASES
from app.domain.benchmarks.facets import TOPIC_GROUPS
from app.domain.benchmarks.standards import POLICIES, RUBRICS
from app.domain.model import Model

Part = Literal["policies", "rubrics", "topic_groups", "cases", "briefs"]
# The kinds are listed in the order in which they can be published.
KINDS: dict[Part, Kind[Any, Any]] = {
    "policies": POLICIES,
    "rubrics": RUBRICS,
    "topic_groups": TOPIC_GROUPS,
    "cases": CASES,
    "briefs": BRIEFS,
}
# A Benchmark chooses among these. The other parts are the Project's, and its Benchmarks share them.
SELECTED: tuple[Part, ...] = ("cases", "rubrics")


class Selection(Model):
    """What a Benchmark leaves out of its Project. Applying a file creates its Selection."""

    left_out: dict[Part, dict[str, str]] = Field(default_factory=dict)
    """For each part and key, the digest that the item had when it was left out."""
    others_ids: list[str] = Field(default_factory=list)
    """The ids of revisions that were published for another Benchmark without naming it."""
    adopted: dict[Part, dict[str, str]] = Field(default_factory=dict)
    """For each part and key, the id of another Benchmark's revision that this one has taken in."""

    def taking(self, keys: Mapping[str, Collection[str]]) -> Self:
        """Return a copy that no longer leaves out these keys of each part."""
        left_out = {
            part: {key: digest for key, digest in items.items() if key not in keys.get(part, ())}
            for part, items in self.left_out.items()
        }
        return self.but(left_out=left_out)


@dataclass(frozen=True)
class Ownership:
    """Which of a Project's revisions of one kind were published for which Benchmark."""

    others_ids: set[str] = field(default_factory=set)
    others_keys: set[str] = field(default_factory=set)
    """Keys that were published for other Benchmarks, and never for this one."""
    own_ids: set[str] = field(default_factory=set)

    @classmethod
    def of(
        cls,
        benchmark: str,
        part: Part,
        published: Iterable[tuple[str, str, str]],
        selection: Selection,
    ) -> Self:
        """`published` has the id, the key and the Benchmark of each revision that names one."""
        adopted = selection.adopted.get(part, {})
        ids, others, own, own_ids = (
            set(selection.others_ids),
            set(),
            {*adopted},
            {*adopted.values()},
        )
        for revision_id, key, owner in published:
            if owner == benchmark:
                own.add(key)
                own_ids.add(revision_id)
            else:
                ids.add(revision_id)
                others.add(key)
        return cls(ids - {*adopted.values()}, others - own, own_ids)

    def is_in_doubt(self, header: AssetHeader, digest: str, history: Sequence[AssetHeader]) -> bool:
        """Whether a revision names no Benchmark, while another's content is not `digest`."""
        names_one = header.id in self.own_ids or header.id in self.others_ids
        theirs = [each.digest for each in history if each.id in self.others_ids]
        return not names_one and bool(theirs) and theirs[-1] != digest

    def newest_own(self, held: AssetHeader, history: Iterable[AssetHeader]) -> AssetHeader:
        """Find this Benchmark's newest edit, even if another's has superseded it."""
        own = (s for s in history if s.status == "superseded" and s.id not in self.others_ids)
        return max([held, *own], key=lambda header: header.number)

    def unfrozen_own(self, history: Sequence[AssetHeader]) -> AssetHeader | None:
        """Find what this Benchmark had under a key, if another's superseded it before a freeze."""
        if history[0].id in self.others_ids and self.own_ids.isdisjoint(h.id for h in history):
            return None
        ended = [header for header in history if header.status in ("superseded", "retired")]
        own = [header for header in ended if header.id not in self.others_ids]
        return own[-1] if own and own[-1].status == "superseded" else None


def next_headers(
    in_force: Iterable[AssetHeader],
    held: Mapping[str, AssetHeader],
    left_out: Collection[str],
    ownership: Ownership,
) -> dict[str, AssetHeader]:
    """Choose the next Version's revisions. `held` has this Benchmark's own for current keys."""
    chosen = {}
    for header in in_force:
        key, is_others = header.key, header.id in ownership.others_ids
        if key in held:
            chosen[key] = held[key] if is_others else header
        elif not (is_others or key in left_out or key in ownership.others_keys):
            chosen[key] = header
    return chosen
