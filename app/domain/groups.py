"""Arrays cut into consecutive groups, which is all the shape that scoring needs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

Indexes: TypeAlias = NDArray[np.integer[Any]]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]


@dataclass(frozen=True)
class Groups:
    """Group `g` holds `members[offsets[g]:offsets[g + 1]]`. A group may be empty."""

    members: Indexes
    offsets: Indexes

    @classmethod
    def sized(cls, members: Indexes, sizes: Any) -> Self:
        return cls(members, np.concatenate([[0], np.cumsum(sizes, dtype=np.int64)]))

    @classmethod
    def listing(cls, lists: list[Indexes]) -> Self:
        members = np.concatenate(lists) if lists else np.empty(0, np.int32)
        return cls.sized(members, [len(members) for members in lists])

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, group: int) -> Indexes:
        return self.members[self.offsets[group] : self.offsets[group + 1]]

    @cached_property
    def sizes(self) -> Indexes:
        return np.diff(self.offsets)

    @cached_property
    def _all_filled(self) -> bool:
        return bool(self.sizes.all())

    def reduce(self, how: np.ufunc, values: NDArray[Any], empty: Any = 0) -> NDArray[Any]:
        """Reduce values that line up with `members`, giving `empty` for an empty group."""
        if how is np.add and values.dtype == np.bool_:
            values = values.astype(np.int32)
        if self._all_filled:
            return values if len(values) == len(self) else how.reduceat(values, self.offsets[:-1])
        filled, reduced = self.sizes > 0, np.full(len(self), empty, values.dtype)
        reduced[filled] = how.reduceat(values, self.offsets[:-1][filled])
        return reduced

    def sum(self, values: NDArray[Any]) -> NDArray[Any]:
        return self.reduce(np.add, values)

    def tally(self, codes: NDArray[Any], kinds: int) -> Indexes:
        """How often each of the codes from 0 to `kinds` - 1 occurs in each group."""
        counts = np.zeros((len(self), kinds), np.int64)
        counts[:, 0] = self.sizes
        for code in range(1, int(codes.max(initial=0)) + 1):
            counts[:, code] = self.sum(codes == code)
            counts[:, 0] -= counts[:, code]
        return counts

    def keeping(self, kept: Flags) -> Self:
        """The same groups, with only the members whose own entry in `kept` is true."""
        stays = kept[self.members]
        return self.sized(self.members[stays], self.sum(stays))

    def take(self, groups: Indexes) -> Self:
        """Keep only these groups, in this order."""
        sizes = self.sizes[groups]
        shifts = self.offsets[groups] - (np.cumsum(sizes) - sizes)
        return self.sized(self.members[np.repeat(shifts, sizes) + np.arange(sizes.sum())], sizes)


def split(weights: NDArray[Any], limit: float) -> list[range]:
    """Cut a sequence into ranges that each weigh about `limit`, skipping zero weights."""
    heavy = np.flatnonzero(weights)
    before = np.cumsum(weights[heavy]) - weights[heavy]
    parts = np.split(heavy, np.flatnonzero(np.diff(before // limit)) + 1)
    return [range(int(part[0]), int(part[-1]) + 1) for part in parts if len(part)]
