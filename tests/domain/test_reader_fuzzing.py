"""Given a damaged sample, a reader gives a result or a clear refusal, and soon.

`make fuzz` tries many more.
"""

import os
import time

import pytest
from hypothesis import given, seed, settings
from hypothesis import strategies as st

from tests.support.readers import READERS, REFUSALS

pytestmark = pytest.mark.simulations

EXAMPLES = int(os.environ.get("FUZZ_READER_EXAMPLES", 100))
CPU_SECONDS = 2


def refusal_of(read, sample):
    try:
        read(sample)
    except REFUSALS as refusal:
        return str(refusal)
    return None


@pytest.mark.filterwarnings("ignore::FutureWarning")
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_sample_is_read_or_refused(name):
    read, samples, damage, share = READERS[name]
    refusals = []

    @seed(os.environ.get("FUZZ_SEED", "1"))
    @settings(max_examples=max(int(EXAMPLES * share), 2), database=None)
    @given(st.randoms(use_true_random=True))
    def attempt(chance):
        damaged, began = damage(chance, chance.choice(samples)), time.thread_time()
        refusals.append(refusal := refusal_of(read, damaged))
        # A refusal can be sent, and does not quote a whole file.
        assert refusal is None or 0 < len(refusal.encode()) < 100_000
        assert time.thread_time() - began < CPU_SECONDS

    attempt()
    results = refusals.count(None)
    print(f"{name}: {results:,} of {len(refusals):,} were read, and the rest refused")
    assert results or len(refusals) < 100, "the damage leaves the reader nothing to read"
