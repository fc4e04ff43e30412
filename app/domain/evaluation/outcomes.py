"""Outcomes, and the byte that stands for each in a result snapshot."""

from typing import Literal, NamedTuple, TypeAlias, get_args

import numpy as np
from numpy.typing import NDArray

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.groups import Flags, Indexes

Outcome = Literal[
    "pass", "fail", "pending", "judge_error", "execution_failed", "missing", "not_applicable"
]
OUTCOMES: tuple[Outcome, ...] = get_args(Outcome)

# These bytes are stored. They are ordered so that the greatest of several is their joint outcome.
PASS, FAIL, PENDING, JUDGE_ERROR, EXECUTION_FAILED, MISSING, NOT_APPLICABLE = range(7)

Outcomes: TypeAlias = NDArray[np.uint8]


class Verdicts(NamedTuple):
    pairs: Indexes
    passed: Flags

    @classmethod
    def of(cls, pairs: list[int] | None, passed: list[bool] | None) -> "Verdicts":
        """None stands for no verdicts, as it does in an SQL aggregate."""
        return cls(np.array(pairs or [], np.int32), np.array(passed or [], np.bool_))


def rebuild(
    pair_index: PairIndex,
    *,
    answered: Indexes,
    failed: Indexes,
    errors: Indexes,
    judgments: Verdicts,
    corrections: Verdicts,
) -> Outcomes:
    """Rebuild a Trial's result snapshot from its results, errors, judgments and corrections."""
    cases = np.full(len(pair_index.case_index), MISSING, np.uint8)
    cases[answered] = PENDING
    cases[failed] = EXECUTION_FAILED
    outcomes = cases[pair_index.pairs.cases]
    outcomes[errors] = JUDGE_ERROR
    for verdicts in (judgments, corrections):
        outcomes[verdicts.pairs] = np.where(verdicts.passed, PASS, FAIL)
    return outcomes
