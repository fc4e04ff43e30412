"""Where a value falls on a plot, and how warm its cell is."""

import math
from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

_HEAT_STEPS = (0.25, 0.5, 0.75, 0.9, 1 - 1e-9)


def heat(score: float) -> str:
    return f"heat{bisect_right(_HEAT_STEPS, score)}"


@dataclass(frozen=True)
class Axis:
    step: float
    first: int
    last: int

    @classmethod
    def over(cls, ranges: Iterable[Iterable[float] | None]) -> Self:
        """Return the tightest axis that holds every range, with round ticks."""
        values = [value for ends in ranges for value in ends or ()] or [0, 1]
        least = max((max(values) - min(values)) / 5, 0.001)
        decade = 10.0 ** math.floor(math.log10(least))
        step = next(size * decade for size in (1, 2, 5, 10) if size * decade >= least - 1e-12)
        last = math.ceil(max(values) / step - 1e-9)
        return cls(step, min(math.floor(min(values) / step + 1e-9), last - 1), last)

    @property
    def ticks(self) -> list[float]:
        return [round(index * self.step, 9) for index in range(self.first, self.last + 1)]

    @property
    def minor_ticks(self) -> list[float]:
        """Return the ticks whose labels are hidden on a narrow plot. Zero is never among them."""
        return self.ticks[(self.first + 1) % 2 :: 2] if len(self.ticks) > 3 else []

    def x(self, value: float) -> str:
        return f"{self._share(value):.2%}"

    def y(self, value: float) -> str:
        return f"{1 - self._share(value):.2%}"

    def _share(self, value: float) -> float:
        return (value / self.step - self.first) / (self.last - self.first)
