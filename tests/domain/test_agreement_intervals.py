import numpy as np
import pytest

from app.domain.experts.agreement_intervals import Average
from app.domain.experts.held_out import are_held_out


def test_a_cases_part_never_changes():
    keys = [f"c{n:03}" for n in range(2000)]
    held_out = are_held_out(keys, np.arange(2000))
    assert np.flatnonzero(held_out[:16]).tolist() == [2, 3, 5, 6, 8, 9, 13, 15]
    assert 0.46 < held_out.mean() < 0.54
    assert (are_held_out(keys[::-1], np.arange(2000))[::-1] == held_out).all()


def test_repeating_a_cases_pair_adds_no_certainty():
    hits, cases = np.arange(40) % 5 > 0, np.arange(40)
    once, often = (Average(np.repeat(cases, n), [np.ones(40 * n, bool)]) for n in (1, 10))
    assert often.interval(np.repeat(hits, 10) * 1.0) == pytest.approx(once.interval(hits * 1.0))
    # These are Agresti and Coull's limits for 32 of 40.
    assert once.interval(hits * 1.0) == pytest.approx((0.6499, 0.8976), abs=1e-4)
    gains = (cases < 6) * 1.0
    assert often.p_value_of_gain(np.repeat(gains, 10)) == once.p_value_of_gain(gains) == 0.03125


@pytest.mark.parametrize(
    ("count", "met_share", "skill"), [(20, 0.5, 0.8), (60, 0.9, 0.95), (150, 0.8, 0.7)]
)
def test_intervals_cover_and_equal_judges_seldom_differ(count, met_share, skill):
    random, covered, found = np.random.default_rng(count), [], []
    for _ in range(300):
        cases = np.repeat(np.arange(count), random.integers(1, 8, count))
        met = random.random(len(cases)) < met_share
        # Each judge finds some whole Cases hard, so their pairs go wrong together.
        ours, theirs = (
            1.0
            * (random.random(len(cases)) < random.beta(skill / 2, (1 - skill) / 2, count)[cases])
            for _ in range(2)
        )
        average = Average(cases, [met, ~met])
        low, high = average.interval(ours)
        covered.append(low <= skill <= high)
        found.append(average.p_value_of_gain(ours - theirs) <= 0.05)
    assert np.mean(covered) >= 0.93
    assert np.mean(found) <= 0.04
