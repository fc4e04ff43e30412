"""Policies and Rubrics: the standard that responses are judged by."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from app.domain.assets import Content, Kind, Revision
from app.domain.benchmarks.facets import AppliesTo
from app.domain.checks.models import Check
from app.domain.checks.rules import FAILS_EITHER_WAY, Met
from app.domain.model import Json, Many, Ref, Slug, Text

RUBRIC_EXAMPLE: Json = {
    "key": "states-window",
    "policy": "accuracy",
    "criterion": "Says that returns are accepted for 30 days.",
    "check": {"type": "contains", "value": "30 days"},
}


class Policy(Content):
    """A rule, in words, that responses should follow. Its Rubrics test it."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"key": "accuracy", "statement": "State the shop's terms correctly."}]
        }
    )

    key: Slug
    statement: Text
    applies_to: AppliesTo | None = None
    """The Cases that the Policy applies to. The default is every Case."""


def _nonzero(points: float) -> float:
    if abs(points) < 1e-6:
        raise ValueError("must not be zero: positive rewards a criterion, negative penalizes it")
    return points


class Rubric(Content):
    """One yes-or-no criterion under a Policy."""

    model_config = ConfigDict(json_schema_extra={"examples": [RUBRIC_EXAMPLE]})

    key: Slug
    policy: Slug
    criterion: Text
    points: Annotated[float, Field(ge=-1e6, le=1e6), AfterValidator(_nonzero)] = 1.0
    """The Rubric's weight, never zero. A Rubric with negative points passes when it is not met."""
    gate: bool = False
    """Whether failing this Rubric caps the Case's score at 0."""
    applies_to: AppliesTo | None = None
    """The Cases that the Rubric applies to, among those that its Policy applies to."""
    check: Check | None = None
    """The rule that decides the Rubric. Without one, the AI judge decides it."""
    uses_trajectory: bool = False
    """Show the judge the result's trajectory too."""
    cites: Many[Ref] = Field(default_factory=list, max_length=20)
    """Ids of Reference Material blocks, which the judge is shown as the criterion's sources."""

    def passes(self, met: Met) -> bool:
        return met != FAILS_EITHER_WAY and met == (self.points > 0)


class PolicyVersion(Policy, Revision):
    pass


class RubricVersion(Rubric, Revision):
    pass


POLICIES = Kind("Policy", "policies", "pol", Policy, PolicyVersion, "approval")
RUBRICS = Kind("Rubric", "rubrics", "rub", Rubric, RubricVersion, "approval")
