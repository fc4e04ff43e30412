"""The statistics against SciPy, and their behaviour in seeded simulations (`pytest -s` prints)."""

import random

import numpy as np
import pytest
from scipy import stats

from app.domain.scores.differences import compare
from app.domain.scores.gates import GateRequest, decide
from app.domain.scores.significance import holm, p_value
from tests.support.layouts import layout_of, random_layout, random_trials, resolutions, scored


def binary(passes, cases):
    return scored(layout_of(cases, [1]), [(np.arange(cases) >= passes).astype(np.uint8)])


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
    layout, rng = layout_of(3000, [1] * 5), random.Random(0)
    a, b = (scored(layout, random_trials(rng, layout, 1, 0)) for _ in range(2))
    found = compare(a.cases, b.cases, np.ones(3000, bool))
    paired = stats.ttest_rel(b.cases.low, a.cases.low).confidence_interval()
    assert found.interval == pytest.approx(tuple(paired), abs=1e-4)
    single = stats.ttest_1samp(a.cases.low, 0).confidence_interval()
    assert a.overall.interval == pytest.approx(tuple(single), abs=5e-4)


def test_holm():
    assert holm(np.array([0.01, 0.04, 0.03, 0.005, 0.9])) == pytest.approx(
        [0.04, 0.09, 0.09, 0.025, 0.9]
    )


def test_no_resolution_of_the_unknown_outcomes_overturns_a_verdict():
    seen = set()
    for seed in range(150):
        rng = random.Random(seed)
        layout, rule = random_layout(rng, 14, 0.03), rng.choice(["mean", "any", "all", "majority"])
        count = rng.randint(1, 2)
        trials = random_trials(rng, layout, count, 0.1, 2, 0.85)
        trials += random_trials(rng, layout, count, 0.1, 2, rng.choice([0.4, 0.6, 0.9]))
        bars = {"tolerance": rng.choice([0, 0.1]), "min_score": rng.choice([None, 0.3])}
        request = GateRequest(baseline="run_1", **bars)

        def verdict(trials, layout=layout, rule=rule, count=count, request=request):
            before, after = (scored(layout, t, rule) for t in (trials[:count], trials[count:]))
            return decide(layout, request, after, before, []).verdict

        seen.add(decided := verdict(trials))
        if decided != "inconclusive":
            assert {verdict(resolved) for resolved in resolutions(trials)} == {decided}, seed
    assert seen == {"passed", "failed", "inconclusive"}


@pytest.mark.parametrize("cases", [20, 200, 2000])
@pytest.mark.parametrize("rubrics", [1, 5])
def test_coverage_and_false_alarms_between_equal_candidates(cases, rubrics):
    rng, layout, rounds = np.random.default_rng(cases), layout_of(cases, [1] * rubrics), 500
    request, covered, delta_covered, alarms = GateRequest(baseline="run_1"), 0, 0, 0
    for _ in range(rounds):
        # Cases differ in difficulty, around a true score of 0.75.
        ease = np.repeat(rng.beta(3, 1, cases), rubrics)
        a, b = (scored(layout, [(rng.random(len(ease)) > ease).astype(np.uint8)]) for _ in "ab")
        gate = decide(layout, request, b, a, [])
        covered += sum(
            low <= 0.75 <= high for low, high in (a.overall.interval, b.overall.interval)
        )
        delta_covered += gate.difference.interval[0] <= 0 <= gate.difference.interval[1]
        alarms += gate.verdict != "passed"
    print(
        f"\n{cases} Cases of {rubrics} Rubrics: score covered {covered / 2 / rounds:.1%}, "
        f"delta covered {delta_covered / rounds:.1%}, false alarms {alarms / rounds:.1%}"
    )
    # Wilson's exact coverage at 20 Cases and 0.75 is 93.5%, and this many rounds add 2 points.
    assert min(covered / 2, delta_covered) / rounds >= 0.915
    assert alarms / rounds <= 0.05
