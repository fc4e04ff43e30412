"""Labels: someone else's outcome for a (result, Rubric) pair, to hold the judge against."""

from typing import Literal, NamedTuple

from pydantic import ConfigDict, Field

from app.domain.model import Many, Model, Name, Ref, Text, View

# `expert` is earned in a case review, and cannot be claimed by an import.
Maker = Literal["expert", "human", "model"]


class LabelSource(Model):
    made_by: Literal["human", "model"]
    name: Name
    """Where the labels come from: a data set, a team, or the model that made them."""


class NewLabel(Model):
    case: Ref
    """Its key or its id."""
    rubric: Ref
    outcome: Literal["pass", "fail", "unsure"]
    labeller: Name | None = None
    """The default is the source's name. A labeller's newest label of a pair is the one counted."""
    comment: Text | None = None


class LabelImport(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "source": {"made_by": "human", "name": "Support team review"},
                    "labels": [{"case": "refund-17", "rubric": "states-window", "outcome": "pass"}],
                }
            ]
        }
    )

    source: LabelSource
    labels: Many[NewLabel] = Field(min_length=1)


class LabelReceipt(View):
    trial_id: str
    imported: int


class StoredLabel(NamedTuple):
    pair: int
    labeller: str
    passed: bool | None
    comment: str | None


class Label(View):
    labeller: str
    outcome: Literal["pass", "fail", "unsure"]
    comment: str | None
    made_by: Maker
    source: str
    """A Contribution's id, or an import's name."""


class LabelOrigin(View):
    made_by: Maker
    source: str
    """A Contribution's id, or an import's name."""
    blind: bool
    """Trialbook kept the judgments from the labeller. Never so of a member or of an import."""
    labellers: int
    labels: int
