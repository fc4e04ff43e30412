"""Trying a draft Rubric on the responses that a Trial has stored."""

from typing import Self

from pydantic import ConfigDict, Field, model_validator

from app.domain.benchmarks.standards import RUBRIC_EXAMPLE, Policy, Rubric
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.checks.python import PythonCheck
from app.domain.checks.similarity import SimilarityCheck
from app.domain.evaluation.outcomes import Outcome
from app.domain.evaluation.previews import PreviewedJudgment
from app.domain.experts.agreement import Confusion, LabelSet
from app.domain.model import Model, Ref, View

# These are the default and the greatest number of responses.
_COSTLY, _FREE = (20, 100), (200, 1000)


class NewTryout(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"rubric": RUBRIC_EXAMPLE}]})

    rubric: Rubric
    """The draft. It is set against the Rubric with the same key in the Trial's Version."""
    policy: Policy | None = None
    """A draft of the Rubric's Policy. The default is the one in force."""
    judge: JudgeSettings | None = None
    """The AI judge's settings. The default is those of the Trial's Version."""
    limit: int | None = Field(None, ge=1, le=_FREE[1])
    """The most responses to try, by default 200. With the AI judge, `similarity` or `python`, the
    default is 20 and the most is 100."""
    case: Ref | None = None
    """The key of a Case to try first. Labelled ones follow, and then an even spread."""
    labels: LabelSet = "human"
    """Which labels to compare with, as for judge agreement."""

    @model_validator(mode="after")
    def _fits(self) -> Self:
        if self.policy and self.policy.key != self.rubric.policy:
            raise ValueError("`policy` must be the Policy that the Rubric is under")
        if self.is_costly and self.size > _COSTLY[1]:
            raise ValueError(f"a model or Python is tried on at most {_COSTLY[1]} responses")
        return self

    @property
    def is_costly(self) -> bool:
        return isinstance(self.rubric.check, PythonCheck | SimilarityCheck | None)

    @property
    def size(self) -> int:
        return self.limit or (_COSTLY if self.is_costly else _FREE)[0]


class TriedJudgment(PreviewedJudgment):
    """The draft's judgment of one response, beside the one in force."""

    excerpt: str
    """The start of the response, as one line."""
    before: Outcome
    """The outcome in force. It is `not_applicable` if the Version has no such Rubric here."""
    before_value: float | None
    corrected: bool
    """Whether a manager's correction gave the outcome in force."""
    labelled: bool | None
    """Whether most labellers passed the response, or null with no labels or a tie."""

    @property
    def flips(self) -> bool:
        return {self.before, self.outcome} == {"pass", "fail"}


class Tryout(View):
    trial_id: str
    version_id: str
    applicable: int
    """The number of the Trial's responses that the draft applies to. `items` is a part of them."""
    no_longer_applies: int
    """The number of responses that the Version's Rubric applies to, and the draft does not."""
    pass_to_fail: int
    fail_to_pass: int
    judge_errors: int
    agreement: Confusion
    """The draft against labels, on the tried responses that have a label and a verdict."""
    agreement_before: Confusion
    """The original judgments against labels, on those of the same responses that have one."""
    items: list[TriedJudgment]
