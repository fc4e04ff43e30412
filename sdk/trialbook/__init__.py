"""Evaluate a function with Trialbook, and gate a change on the result.

from trialbook import Trialbook

run = Trialbook().evaluate("shop/main", answer, candidate="assistant")
print(run.summary.score)
run.gate(baseline="main", min_score=0.8).require()
"""

from importlib import import_module
from typing import TYPE_CHECKING

from trialbook.client.errors import (
    GateNotPassed,
    MergeConflict,
    NoResponses,
    Refused,
    TrialbookError,
    UnknownRun,
    Unreachable,
)

if TYPE_CHECKING:
    from trialbook.audits import Audit
    from trialbook.cases import Case, FullCase, Result
    from trialbook.defining import Defined
    from trialbook.gates import Gate
    from trialbook.judges import JudgeComparison
    from trialbook.runs import Run
    from trialbook.service import Trialbook
    from trialbook.views import Comparison, Failure, Summary

__all__ = [
    "Audit",
    "Case",
    "Comparison",
    "Defined",
    "Failure",
    "FullCase",
    "Gate",
    "GateNotPassed",
    "JudgeComparison",
    "MergeConflict",
    "NoResponses",
    "Refused",
    "Result",
    "Run",
    "Summary",
    "Trialbook",
    "TrialbookError",
    "UnknownRun",
    "Unreachable",
]

# These load on first use, since the command and every pytest session import this package.
_MODULES = {
    "Audit": "audits",
    "Case": "cases",
    "Comparison": "views",
    "Defined": "defining",
    "Failure": "views",
    "FullCase": "cases",
    "Gate": "gates",
    "JudgeComparison": "judges",
    "Result": "cases",
    "Run": "runs",
    "Summary": "views",
    "Trialbook": "service",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'trialbook' has no attribute {name!r}")
        return getattr(import_module(f"trialbook.{_MODULES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__
