"""Trying a draft Rubric, and asking what an evaluation would cost. Neither creates a Run."""

from typing import Literal, Self

from pydantic import MISSING, ConfigDict, Field, model_validator

from app.domain.benchmarks.cases import Case
from app.domain.benchmarks.standards import RUBRIC_EXAMPLE, Rubric
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.evaluation.evaluations import Estimate, StopReason
from app.domain.evaluation.judgments import JudgeCall
from app.domain.model import Model, Params, Ref, Text, View
from app.domain.runs.results import Answer


class Example(Answer):
    case_key: Ref | None = None
    """The key or id of one of the Project's Cases. Give this or `case`."""
    case: Case | None = None
    """A Case that is not stored. Give this or `case_key`."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.case_key is None) == (self.case is None):
            raise ValueError("give exactly one of `case_key` and `case`")
        if self.response is MISSING or self.failure:
            raise ValueError("give a `response` to judge, and no `failure`")
        return self


class RubricDraft(Model):
    rubric: Rubric
    statement: Text | None = None
    """A draft of the Policy's statement. The default is the Policy's newest."""
    judge: JudgeSettings | None = None
    """The AI judge's settings, which are required if the Rubric has no check."""


class RubricTrial(RubricDraft):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "rubric": RUBRIC_EXAMPLE,
                    "examples": [{"case_key": "refund-17", "response": "You have 30 days."}],
                }
            ]
        }
    )

    rubric: Rubric
    """The Rubric to try. It is tried on every example, whatever its `applies_to`."""
    examples: list[Example] = Field(min_length=1, max_length=20)


class PreviewedJudgment(View):
    case_key: str
    outcome: Literal["pass", "fail", "judge_error"]
    value: float | None
    rationale: str
    judge: JudgeCall | None


class RubricPreview(View):
    items: list[PreviewedJudgment]


class EstimateQuery(Params):
    response_bytes: int = Field(1000, ge=0, le=10**8)
    """The size of a typical response, in bytes."""
    trials: int = Field(1, ge=1, le=1000)


class Forecast(View):
    estimate: Estimate
    admissible: bool
    cause: StopReason | None
    """Why admission would fail now."""

    def plus(self, other: "Forecast") -> "Forecast":
        both = self.estimate, other.estimate
        costs = [each.cost for each in both if each.calls] or [self.estimate.cost]
        total = Estimate(
            calls=sum(each.calls for each in both),
            input_tokens=sum(each.input_tokens for each in both),
            output_tokens=sum(each.output_tokens for each in both),
            cost=None if None in costs else sum(cost or 0 for cost in costs),
        )
        cause = self.cause or other.cause
        return Forecast(estimate=total, admissible=cause is None, cause=cause)
