"""The statistics against SciPy, and their behaviour in seeded simulations (`pytest -s` prints)."""

import random
from itertools import combinations, product

import numpy as np
import pytest
from scipy import stats

from app.domain.groups import Groups
from app.domain.scores.significance import Observations, holm, holm_level, p_values
from tests.support.pair_indexes import (
    difference,
    gate,
    pair_index_of,
    paired,
    random_trials,
    scored,
)


def permuted(observed):
    direction = np.sign([observed.change.sum()])
    return p_values(observed, Groups.listing([np.arange(len(observed.change))]), direction)


def p_value(change):
    return permuted(Observations.single(change)).p[0]


def binary(passes, cases):
    return scored(pair_index_of(cases, [1]), [(np.arange(cases) >= passes).astype(np.uint8)])


@pytest.mark.parametrize(
    ("passes", "interval"), [(10, (0.7225, 1)), (0, (0, 0.2775)), (8, (0.4902, 0.9433))]
)
def test_known_intervals(passes, interval):
    assert binary(passes, 10).overall.interval == pytest.approx(interval, abs=5e-5)


@pytest.mark.parametrize(("passes", "cases"), [(1, 1), (3, 7), (150, 200), (1, 2000)])
def test_the_interval_of_binary_scores_is_wilsons(passes, cases):
    expected = stats.binomtest(passes, cases).proportion_ci(method="wilson")
    assert binary(passes, cases).overall.interval == pytest.approx(tuple(expected))


@pytest.mark.parametrize(
    ("gains", "regressions"),
    [(1, 0), (5, 0), (6, 0), (4, 4), (3, 12), (20, 31), (40, 12), (300, 0), (20_000, 20_500)],
)
def test_the_p_value_of_binary_scores_is_mcnemars(gains, regressions):
    change = np.repeat([1.0, -1.0, 0.0], [gains, regressions, 9])
    assert p_value(change) == pytest.approx(stats.binomtest(gains, gains + regressions).pvalue)


@pytest.mark.parametrize("cases", [4, 12, 60, 600, 6000])
@pytest.mark.parametrize("steps", [5, 997])
def test_other_p_values_are_those_of_a_permutation_test(cases, steps):
    rng = np.random.default_rng(cases)
    change = np.rint(rng.normal(0.5 / cases**0.5, 0.3, cases) * steps) / steps
    if cases > 1000:
        expected = stats.ttest_1samp(change, 0).pvalue
    else:
        options = {"permutation_type": "samples", "n_resamples": 10_000, "rng": rng}
        exact = (np.rint(change * steps),)
        expected = stats.permutation_test(exact, np.sum, batch=1000, **options).pvalue
    error = 1e-9 if cases <= 12 else 0.001 + 4 * (2 * expected / 10_000) ** 0.5
    assert p_value(change) == pytest.approx(expected, abs=error)


def test_the_intervals_of_many_graded_scores_are_students():
    pair_index, rng = pair_index_of(3000, [1] * 5), random.Random(0)
    sides = [random_trials(rng, pair_index, 1, 0) for _ in range(2)]
    a, b = (scored(pair_index, trials) for trials in sides)
    expected = stats.ttest_rel(b.cases.low, a.cases.low).confidence_interval()
    assert difference(paired(pair_index, *sides)).interval == pytest.approx(
        tuple(expected), abs=1e-4
    )
    single = stats.ttest_1samp(a.cases.low, 0).confidence_interval()
    assert a.overall.interval == pytest.approx(tuple(single), abs=5e-4)


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9])) == pytest.approx(
        [0.04, 0.09, 0.09, 0.025, 0.9]
    )


@pytest.mark.parametrize(("before", "after"), [(3, 3), (1, 3), (4, 2)])
@pytest.mark.parametrize("steps", [1, 5, 997])
def test_trials_are_permuted_within_each_case(before, after, steps):
    rng = np.random.default_rng(steps + before)
    scores = np.rint(rng.random((3, before + after)) * steps) / steps
    scores[:, before:] *= rng.random((3, after)) < 0.5
    observed = Observations(scores[:, :before], scores[:, before:])

    def changes(case):
        for dealt in combinations(range(before + after), after):
            yield case[list(dealt)].mean() - np.delete(case, dealt).mean()

    totals, total = np.array([*map(sum, product(*map(changes, scores)))]), observed.change.sum()
    expected = min(2 * np.mean(np.sign(total) * (totals - total) >= -1e-9), 1)
    assert tuple(column[0] for column in permuted(observed)) == (pytest.approx(expected), True)


@pytest.mark.parametrize(
    ("cases", "before", "after", "steps"),
    [
        (40, 3, 3, 1),
        (60, 1, 5, 5),
        (30, 3, 3, 997),
        (900, 3, 2, 5),
        (12, 12, 12, 997),
        (9, 40, 40, 5),
    ],
)
def test_many_trials_give_the_p_value_of_sampled_permutations(cases, before, after, steps):
    rng = np.random.default_rng(cases)
    scores = rng.random((cases, before + after))
    scores[:, before:] -= 0.6 * ((1 / before + 1 / after) / cases) ** 0.5
    scores = np.rint(scores * steps) / steps
    observed = Observations(scores[:, :before], scores[:, before:])
    dealt = rng.permuted(np.tile(scores, (2000, 1, 1)), axis=2)
    totals = (dealt[:, :, before:].mean(axis=2) - dealt[:, :, :before].mean(axis=2)).sum(axis=1)
    total = observed.change.sum()
    expected = min(2 * np.mean(np.sign(total) * (totals - total) >= -1e-9), 1)
    assert permuted(observed).p[0] == pytest.approx(
        expected, abs=0.003 + 4 * (expected / 1000) ** 0.5
    )


def test_one_level_finds_what_holms_method_finds():
    for p in np.random.default_rng(0).random((200, 6)) ** 4:
        assert list(p <= holm_level(p, 0.05)) == list(holm(p) <= 0.05)


@pytest.mark.parametrize("cases", [20, 200, 2000])
@pytest.mark.parametrize("rubrics", [1, 5])
@pytest.mark.simulations
def test_coverage_and_false_alarms_between_equal_candidates(cases, rubrics):
    rng, pair_index, rounds = np.random.default_rng(cases), pair_index_of(cases, [1] * rubrics), 500
    covered = delta_covered = alarms = 0
    for _ in range(rounds):
        # Cases differ in difficulty, around a true score of 0.75.
        ease = np.repeat(rng.beta(3, 1, cases), rubrics)
        sides = ([(rng.random(len(ease)) > ease).astype(np.uint8)] for _ in "ab")
        found = gate(paired(pair_index, *sides))
        intervals = (column.overall.interval for column in (found.baseline, found.candidate))
        covered += sum(low <= 0.75 <= high for low, high in intervals)
        delta_covered += found.difference.interval[0] <= 0 <= found.difference.interval[1]
        alarms += found.verdict == "failed"
    print(
        f"\n{cases} Cases of {rubrics} Rubrics: score covered {covered / 2 / rounds:.1%}, "
        f"delta covered {delta_covered / rounds:.1%}, false alarms {alarms / rounds:.1%}"
    )
    # Wilson's exact coverage at 20 Cases and 0.75 is 93.5%, and this many rounds add 2 points.
    assert min(covered / 2, delta_covered) / rounds >= 0.915
    assert alarms / rounds <= 0.05
