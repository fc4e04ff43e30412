"""The audit's interval, in seeded simulations and against ppi-python."""

from itertools import product

import numpy as np
import pytest

from app.domain.audits.labelled_trials import LabelledTrial
from app.domain.audits.ppi import Fit, Population
from app.domain.audits.samples import Sample
from app.domain.evaluation.outcomes import FAIL, PASS, ResultSnapshot
from app.domain.experts.agreement import Votes
from app.domain.scores.scoring import score
from app.domain.scores.summaries import Z95
from tests.support.pair_indexes import pair_index_of

CASES = 2000
SIZES = [30, 100, 300]
# The chances that a judge passes what the experts fail, and fails what they pass.
JUDGES = {
    "useless": (0.5, 0.5),
    "always passes": (1, 0),
    "contrary": (0.8, 0.8),
    "lenient": (0.4, 0),
    "good": (0.15, 0.15),
    "slightly harsh": (0, 0.09),
    "near perfect": (0.01, 0.01),
}


def judged(rng, truth, false_pass, false_fail):
    chance = rng.random(truth.shape)
    return np.where(truth, chance >= false_fail, chance < false_pass)


def fit(predicted, truth, sample):
    population = Population(predicted * 1.0, np.zeros(len(truth)), np.ones(len(truth)))
    return Fit.to(population, sample, truth[sample] * 1.0)


def holds(interval, value):
    return interval[0] - 1e-9 <= value <= interval[1] + 1e-9


@pytest.mark.simulations
@pytest.mark.parametrize("judge", JUDGES)
def test_the_interval_covers_with_any_judge(judge):
    rng, coverages, too_high = np.random.default_rng(1), [], []
    for rate, size in product([0.5, 0.8, 0.95], SIZES):
        truth = rng.random(CASES) < rate
        predicted = judged(rng, truth, *JUDGES[judge])
        samples = (rng.choice(CASES, size, replace=False) for _ in range(3000))
        intervals = [fit(predicted, truth, s).interval for s in samples]
        coverages.append(np.mean([holds(interval, truth.mean()) for interval in intervals]))
        # Only this kind of miss can pass a gate that should not pass.
        too_high.append(np.mean([low > truth.mean() + 1e-9 for low, _ in intervals]))
    print(f"{judge}: {min(coverages):.3f} to {max(coverages):.3f}, too high {max(too_high):.3f}")
    assert min(coverages) >= 0.93
    assert max(too_high) <= 0.06


@pytest.mark.parametrize("rate", [0.5, 0.8])
def test_a_judge_of_kappa_07_narrows_the_interval(rate):
    rng, size = np.random.default_rng(2), 150
    truth = rng.random(CASES) < rate
    predicted = np.where(rng.random(CASES) < 0.7, truth, rng.random(CASES) < rate)
    ours = alone = 0
    for _ in range(300):
        sample = rng.choice(CASES, size, replace=False)
        ours += np.ptp(fit(predicted, truth, sample).interval)
        # This is Wilson's interval, with the same allowance for a finite population.
        share, spread = truth[sample].mean(), Z95**2 * (1 - size / CASES) / size
        alone += 2 * np.sqrt(spread * share * (1 - share) + spread**2 / 4) / (1 + spread)
    print(f"pass rate {rate}: {ours / alone:.3f}")
    assert ours / alone <= 0.8


def test_no_disagreement_is_not_certainty_and_a_census_is():
    truth = np.arange(CASES) % 2 == 0
    low, high = fit(truth, truth, np.arange(30)).interval
    assert low < 0.41
    assert high > 0.59
    assert fit(~truth, truth, np.arange(CASES)).interval == (0.5, 0.5)


@pytest.mark.parametrize("label", [1, 0.7])
def test_equal_labels_give_the_judge_no_weight_at_all(label):
    predicted, labels = np.random.default_rng(6).random(CASES), np.full(CASES, label)
    assert {fit(predicted, labels, np.arange(size)).weight for size in range(1, 60)} == {0}


def test_the_size_for_a_width_gives_about_that_width():
    rng = np.random.default_rng(3)
    truth = rng.random(CASES) < 0.6
    predicted = judged(rng, truth, 0.15, 0.15)
    size = fit(predicted, truth, np.arange(150)).size_for(0.06)
    assert np.ptp(fit(predicted, truth, np.arange(size)).interval) == pytest.approx(0.06, rel=0.15)


@pytest.mark.simulations
@pytest.mark.parametrize("graded", [False, True])
def test_it_agrees_with_ppi_python(graded):
    """That library has an infinite population and a large sample, so both are large here."""
    from ppi_py import ppi_mean_ci, ppi_mean_pointestimate

    rng, size = np.random.default_rng(4), 2000
    truth = rng.random(400_000)
    predicted = np.clip(truth + rng.normal(0.05, 0.2, len(truth)), 0, 1)
    if not graded:
        truth, predicted = truth.round(), predicted.round()
    ours = fit(predicted, truth, np.arange(size))
    data = truth[:size], predicted[:size], predicted[size:]
    assert ours.estimate == pytest.approx(ppi_mean_pointestimate(*data).item(), abs=1e-6)
    assert ours.interval == pytest.approx(np.ravel(ppi_mean_ci(*data, alpha=0.05)), abs=5e-4)


def snapshot(pair_index, values):
    table, rubrics = pair_index.rubric_table, pair_index.pairs.rubrics
    passed = (values >= 0.5) == (table.points[rubrics] > 0)
    outcomes = np.where(passed, PASS, FAIL).astype(np.uint8)
    return ResultSnapshot(outcomes, np.where(table.graded[rubrics], values, np.nan))


@pytest.mark.simulations
@pytest.mark.parametrize(
    ("noise", "skipping"), [(0.02, False), (0.3, False), (3, False), (0.3, True)]
)
def test_it_covers_with_several_rubrics_graded_ones_and_two_runs(noise, skipping):
    """A Case's Rubrics go wrong together. Labellers who skip, skip what they would fail."""
    rng, cases = np.random.default_rng(5), 600
    graded = np.array([True, True, False, False])
    pair_index = pair_index_of(cases, [3, 1, 1, -2], [False, False, True, False], graded=graded)

    def run(level):
        def values(raw):
            return np.where(graded, np.clip(raw, 0, 1), raw >= 0.5).ravel()

        raw = level + rng.normal(0, 0.2, (cases, 1)) + rng.normal(0, 0.15, (cases, 4))
        raw[:, 3] = 1 - raw[:, 3]
        truth = snapshot(pair_index, values(raw))
        said = snapshot(pair_index, values(raw + rng.normal(noise / 3, noise, (cases, 1))))
        passed = truth.outcomes == PASS
        given = np.flatnonzero(passed | (rng.random(len(passed)) > 0.3 * skipping))
        votes = Votes(given, passed[given] * 1, ~passed[given] * 1, truth.values[given])
        labelled = LabelledTrial.of(pair_index, said, np.ones(4, bool), votes, {})
        return labelled, score(pair_index, pair_index.by_case, [truth]).low.mean()

    (baseline, before), (candidate, after) = run(0.65), run(0.75)
    for size in (30, 150):
        covered = []
        for _ in range(400):
            positions = rng.choice(cases, size, replace=False)
            sample = Sample(pair_index, np.ones(4, bool), np.ones(cases, bool), positions)
            scores = sample.case_scores(candidate)
            change = scores.less(sample.case_scores(baseline))
            found = (sample.estimate(each, 0.1).interval for each in (scores, change))
            covered.append(list(map(holds, found, (after, after - before))))
        print(noise, skipping, size, np.mean(covered, axis=0))
        assert np.mean(covered, axis=0).min() >= 0.93
