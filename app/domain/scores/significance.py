"""How often chance alone would give a paired change this large.

Between equal candidates, each Case's change is as likely to have had the other sign. The test
flips those signs. On scores of 0 and 1 it is exactly McNemar's.
"""

from functools import lru_cache
from math import erfc, lgamma, log, sqrt

import numpy as np

from app.domain.groups import Floats, Groups, Indexes

# Usual scores are whole multiples of its reciprocal: halves to sixteenths, hundredths and so on.
_GRID = 10_810_800
_LONGEST_CONVOLUTION = 10_000
_MOST_ENUMERATED = 14
# With no change above this share of the spread, the normal curve is good to three places.
_NEGLIGIBLE = 0.05
_DRAWS = 20_000
_MOST_DRAWN = 32


def p_values(changes: Floats, rows: Groups) -> Floats:
    """The two-sided p-value of each row. `changes` lines up with the rows' members."""
    moved = changes != 0
    rows, changes = Groups.sized(rows.members[moved], rows.sum(moved)), changes[moved]
    sizes, counts = np.abs(changes), rows.sizes
    alike = rows.reduce(np.minimum, sizes) == rows.reduce(np.maximum, sizes)
    gains, found = rows.sum(changes > 0), np.ones(len(rows))
    for row in np.flatnonzero(counts > 1).tolist():
        found[row] = (
            _sign_test(int(counts[row]), int(gains[row]))
            if alike[row]
            else _flip_test(changes[rows.offsets[row] : rows.offsets[row + 1]])
        )
    return np.minimum(found, 1)


def p_value(changes: Floats) -> float:
    return float(p_values(changes, Groups.listing([np.arange(len(changes))]))[0])


def slack(alpha: float) -> float:
    """How far apart two estimates of a p-value near `alpha` can be, where it is not exact."""
    return 6.5 * sqrt(alpha * (1 - alpha) / _DRAWS)


def holm(p: Floats) -> Floats:
    """Adjust a family of p-values, so that the chance of any false finding stays at the level."""
    order, adjusted = np.argsort(p, kind="stable"), np.empty_like(p)
    adjusted[order] = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(adjusted, 1)


def _binomial(n: int) -> Floats:
    """The chance of each number of heads in n tosses."""
    if n <= 50:
        k = np.arange(1, n + 1)
        ways: Floats = np.append(1, np.rint(np.cumprod((n + 1 - k) / k)))
        return ways / float(2**n)
    below = np.arange(n // 2, 0, -1)
    # Worked outwards from the middle, where the terms that matter lose the least to rounding.
    middle = lgamma(n + 1) - lgamma(n // 2 + 1) - lgamma(n - n // 2 + 1) - n * log(2)
    half = np.exp(middle + np.append(0, np.cumsum(np.log(below / (n + 1 - below)))))
    return np.concatenate([half[::-1], half[1 - n % 2 :]])


@lru_cache(4096)
def _sign_test(changed: int, gains: int) -> float:
    return 2 * float(_binomial(changed)[: min(gains, changed - gains) + 1].sum())


def _flip_test(changes: Floats) -> float:
    sizes = np.abs(changes)
    observed, spread = abs(float(changes.sum())), sqrt(float((changes**2).sum()))
    if sizes.max() <= _NEGLIGIBLE * spread:
        return erfc(observed / spread / sqrt(2))
    sizes, counts = np.unique(sizes, return_counts=True)
    steps = np.rint(np.minimum(sizes, 1e6) * _GRID).astype(np.int64)
    if steps[0] and np.abs(steps - sizes * _GRID).max() < 1e-4:
        unit = np.gcd.reduce(steps)
        if (total := int(steps @ counts // unit)) <= _LONGEST_CONVOLUTION:
            lesser_side = round((total - observed * _GRID / unit) / 2)
            return 2 * float(_subset_sums(steps // unit, counts)[: lesser_side + 1].sum())
    if len(changes) <= _MOST_ENUMERATED:
        sums = np.zeros(1)
        for change in changes:
            sums = np.concatenate([sums + change, sums - change])
        return float((np.abs(sums) >= observed - 1e-9).mean())
    as_large = int((np.abs(_drawn_sums(sizes, counts)) >= observed - 1e-9).sum())
    # Hoeffding's bound always holds, and reaches below what the draws can resolve.
    return min((as_large + 1) / (_DRAWS + 1), 2 * float(np.exp(-((observed / spread) ** 2) / 2)))


def _subset_sums(steps: Indexes, counts: Indexes) -> Floats:
    """The chance of each total, when every step is taken or left on the toss of a coin."""
    chances = np.ones(1)
    for step, count in zip(steps.tolist(), counts.tolist(), strict=True):
        spaced = np.zeros(step * count + 1)
        spaced[::step] = _binomial(count)
        chances = np.convolve(chances, spaced)
    return chances


def _drawn_sums(sizes: Floats, counts: Indexes) -> Floats:
    """Seeded sums under random signs. The sizes that matter least are drawn as one normal term."""
    random, variances = np.random.default_rng(0), counts * sizes**2
    order = np.argsort(-variances, kind="stable")
    sums = random.normal(0, sqrt(variances[order[_MOST_DRAWN:]].sum()), _DRAWS)
    for index in order[:_MOST_DRAWN]:
        sums += sizes[index] * (2 * random.binomial(counts[index], 0.5, _DRAWS) - counts[index])
    return sums
