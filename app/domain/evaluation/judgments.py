"""Judgments of one Rubric on one result."""

from typing import Any, Literal, NamedTuple

from app.domain.assets import Provenance
from app.domain.evaluation.corrections import Correction
from app.domain.evaluation.outcomes import Outcome
from app.domain.model import View
from app.domain.runs.results import Answer, Usage


class JudgeCall(View):
    """How the AI judge came to a judgment."""

    provider: str
    model: str
    prompt_version: int
    usage: Usage | None = None
    cost: float | None = None
    reused: bool = False
    """The judge had already seen exactly this, so its verdict was taken again at no cost."""
    reused_from: str | None = None
    """The Trial for which that verdict was first given."""


class Ruling(NamedTuple):
    """What a check or the judge made of one pair. `passed` is None for a judge error."""

    pair: int
    passed: bool | None
    rationale: str
    judge: JudgeCall | None = None

    @property
    def outcome(self) -> Literal["pass", "fail", "judge_error"]:
        return "judge_error" if self.passed is None else "pass" if self.passed else "fail"


class Original(View):
    """What the check or the judge said, whatever came after."""

    outcome: Outcome
    rationale: str | None
    source: Literal["check", "model"] | None


class Judgment(View):
    rubric: str
    outcome: Outcome
    rationale: str | None
    source: Literal["check", "model", "correction"] | None
    """Null while nothing has judged the pair."""
    judge: JudgeCall | None
    original: Original | None
    """Present once the judgment has been corrected."""
    corrections: list[Correction]
    """Oldest first. The last is in force."""


def judgment_of(
    rubric: str, outcome: Outcome, ruling: Ruling | None, corrections: list[Correction]
) -> dict[str, Any]:
    """A Judgment's fields, as a plain dict: an export makes them by the million."""
    # An error that is being retried no longer stands, nor does a ruling newer than the outcome.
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
    """A judgment, with the standard that it was made by."""

    rubric_id: str
    policy: str
    criterion: str
    points: float
    gate: bool
    provenance: Provenance
    """Of the Rubric's version."""


class ResultDetail(Answer):
    """A Case that has no result has neither `response` nor `failure`."""

    case_id: str
    key: str
    trial_id: str
    version_id: str
    revision: int
    outcome: Outcome
    score: float | None
    judgments: list[ExplainedJudgment]
