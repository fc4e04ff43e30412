"""What a user or token last applied or pulled, and telling an older copy of their files by it."""

from collections.abc import Callable, Mapping, Sequence
from itertools import accumulate

from pydantic import Field

from app.domain.benchmarks.merges import Document
from app.domain.benchmarks.next_versions import KINDS, Part
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.model import Model

Digests = Mapping[Part, Mapping[str, str]]
# A digest of None stands for an item that was absent.
Earlier = dict[Part, dict[str, str | None]]

_MOST_CHANGES, _MOST_CHANGED_ITEMS = 100, 50_000


class BaseChange(Model):
    """What one apply or pull changed in a base."""

    before: Earlier
    adopted: dict[Part, list[str]]
    """The keys in which the files only took up what someone else had done."""


class Base(Model):
    digests: dict[Part, dict[str, str]] | None = None
    """None until an apply or a pull has ended."""
    judge: JudgeSettings | None = None
    described: dict[str, str] = Field(default_factory=dict)
    contents: dict[str, Document] = Field(default_factory=dict)
    """By digest, those of its items that were never published as they stood in the file."""
    sent: dict[Part, dict[str, list[str]]] = Field(default_factory=dict)
    """Digests that it has been told to publish since. Finding one in force is no other's change."""
    changes: list[BaseChange] = Field(default_factory=list)
    """Newest first."""


def replaced(digests: Digests, by: Earlier) -> dict[Part, dict[str, str]]:
    after = {part: {**digests.get(part, {}), **by.get(part, {})} for part in KINDS}
    return {
        part: {k: digest for k, digest in items.items() if digest} for part, items in after.items()
    }


def changes_after(
    before: Digests | None,
    after: Digests,
    earlier: Sequence[BaseChange],
    is_adopted: Callable[[Part, str], bool],
) -> list[BaseChange]:
    """The newest changes, as many as are kept."""
    was: Earlier = {}
    for part in KINDS if before is not None else ():
        old, new = (before or {}).get(part, {}), after.get(part, {})
        if old != new:
            was[part] = {key: old.get(key) for key, _ in old.items() ^ new.items()}
    adopted = {part: [key for key in keys if is_adopted(part, key)] for part, keys in was.items()}
    changes = [BaseChange.model_construct(before=was, adopted=adopted)] if was else []
    changes = [*changes, *earlier][:_MOST_CHANGES]
    sizes = accumulate(sum(map(len, change.before.values())) for change in changes)
    return changes[: max(1, sum(size <= _MOST_CHANGED_ITEMS for size in sizes))]


def before_adoption(base: Base, part: Part) -> dict[str, str]:
    """For each item whose newest change was someone else's, the digest that it had until then."""
    found: dict[str, str | None] = {}
    for change in reversed(base.changes):
        adopted = set(change.adopted.get(part, ()))
        found |= {
            k: was if k in adopted else None for k, was in change.before.get(part, {}).items()
        }
    return {key: digest for key, digest in found.items() if digest}


def older_base(base: Base, file: Digests) -> Earlier:
    """How the earlier base differs that the file is a copy of. Empty if it is no such copy.

    One user can have two checkouts, and CI can run an old commit again. A file is taken for an
    older copy if it is as near to an earlier base as to the newest, and goes back on another's
    work. To go back on one's own alone is an ordinary edit.
    """
    state: dict[tuple[Part, str], str | None] = {}
    adopted: set[tuple[Part, str]] = set()
    nearness, nearest, found = 0, 0, dict(state)

    def digest_in(digests: Digests | None, item: tuple[Part, str]) -> str | None:
        return (digests or {}).get(item[0], {}).get(item[1])

    for change in base.changes:
        for part, items in change.before.items():
            for key, before in items.items():
                ours = digest_in(file, item := (part, key))
                later = state.get(item, digest_in(base.digests, item))
                nearness += (ours == before) - (ours == later)
                state[item] = before
        adopted.update((part, key) for part, keys in change.adopted.items() for key in keys)
        if nearness >= nearest:
            if any(digest_in(file, i) == state[i] != digest_in(base.digests, i) for i in adopted):
                found = dict(state)
            elif nearness > nearest:
                found = {}
            nearest = nearness
    earlier: Earlier = {}
    for (part, key), digest in found.items():
        if digest != digest_in(base.digests, (part, key)):
            earlier.setdefault(part, {})[key] = digest
    return earlier
