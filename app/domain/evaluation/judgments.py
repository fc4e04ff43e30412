"""Judgments of one Rubric on one result."""

from typing import Any, Literal, NamedTuple

from app.domain.assets import Provenance
from app.domain.evaluation.corrections import Correction
from app.domain.evaluation.outcomes import Outcome
from app.domain.model import View
from app.domain.runs.results import Answer, Usage


class JudgeCall(View):
    """The model call that produced a judgment."""

    provider: str
    model: str
    prompt_version: int
    usage: Usage | None = None
    cost: float | None = None
    reused: bool = False
    """Whether an earlier verdict on an identical prompt was reused, at no cost."""
    reused_from: str | None = None
    """The id of the Trial for which a reused verdict was first given."""


class Ruling(NamedTuple):
    """A check's or the judge's decision on one pair. `passed` is None for a judge error."""

    pair: int
    passed: bool | None
    rationale: str
    judge: JudgeCall | None = None

    @property
    def outcome(self) -> Literal["pass", "fail", "judge_error"]:
        return "judge_error" if self.passed is None else "pass" if self.passed else "fail"


class Original(View):
    """What the check or the judge decided, before any correction."""

    outcome: Outcome
    rationale: str | None
    source: Literal["check", "model"] | None


class Judgment(View):
    rubric: str
    outcome: Outcome
    rationale: str | None
    source: Literal["check", "model", "correction"] | None
    """What decided the outcome, or null if the pair has not been judged."""
    judge: JudgeCall | None
    original: Original | None
    """The judgment before it was corrected, or null if it has no correction."""
    corrections: list[Correction]
    """The corrections, oldest first. The last is in force."""


def judgment_of(
    rubric: str, outcome: Outcome, ruling: Ruling | None, corrections: list[Correction]
) -> dict[str, Any]:
    """Build a Judgment's fields as a plain dict, since an export makes millions of them."""
    # Ignore an error that is being retried, and a ruling that is newer than the outcome.
    if ruling and not corrections and ruling.outcome != outcome:
        ruling = None
    said = {
        "rationale": ruling and ruling.rationale,
        "source": ruling and ("model" if ruling.judge else "check"),
    }
    original = None
    if corrections:
        original = {"outcome": ruling.outcome if ruling else "pending", **said}
        said = {"rationale": corrections[-1].reason, "source": "correction"}
    return {
        "rubric": rubric,
        "outcome": outcome,
        **said,
        "judge": ruling and ruling.judge,
        "original": original,
        "corrections": corrections,
    }


class ExplainedJudgment(Judgment):
    """A judgment, with the details of its Rubric."""

    rubric_id: str
    policy: str
    criterion: str
    points: float
    gate: bool
    provenance: Provenance
    """Where the Rubric's version came from."""


class ResultDetail(Answer):
    """One Case's result and judgments. With no result, `response` and `failure` are absent."""

    case_id: str
    key: str
    trial_id: str
    version_id: str
    revision: int
    outcome: Outcome
    score: float | None
    judgments: list[ExplainedJudgment]
