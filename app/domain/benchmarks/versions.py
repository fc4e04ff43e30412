"""Benchmark Versions: the frozen boundary that every score is measured within."""

from datetime import datetime
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from app.domain.model import Many, Model, Name, Ref, Slug, Text, View


class JudgeSettings(Model):
    provider: Slug
    """The name of a provider that the operator has configured."""
    model: Name
    temperature: float | None = Field(None, ge=0, le=2)
    """Not sent unless set, since reasoning models refuse it."""
    max_tokens: int | None = Field(None, ge=1, le=1_000_000)
    """The longest reply, reasoning included. Not sent unless set or the provider requires it."""
    prompt_version: int = Field(1, ge=1, le=1)


class NewVersion(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    snapshot_id: Ref | None = None
    cases: Many[Ref] | None = None
    """Case keys, or ids of exact revisions. The default is those of the next Version."""
    rubrics: Many[Ref] | None = None
    """Rubric keys, or ids of once approved versions. The default is those of the next Version."""
    judge: JudgeSettings | None = None
    """Needed when a Rubric has no check."""
    note: Text | None = None
    if_changed: bool = False
    """Answer with the newest Version, and create none, when it has this very content."""

    @model_validator(mode="after")
    def _one_selection(self) -> Self:
        if self.snapshot_id is not None and self.cases is not None:
            raise ValueError("give `snapshot_id` or `cases`, not both")
        return self


class Version(View):
    id: str
    project: str
    benchmark: str
    number: int
    snapshot_id: str
    digest: str
    """Of the content of its Cases, Policies, Rubrics, applicability and judge settings."""
    judge: JudgeSettings | None
    case_count: int
    policy_count: int
    rubric_count: int
    pair_count: int
    """Case-Rubric pairs that apply."""
    note: str | None
    author: str
    created_at: datetime

    @property
    def name(self) -> str:
        return f"{self.project}/{self.benchmark}@{self.number}"
