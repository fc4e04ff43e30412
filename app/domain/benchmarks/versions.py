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
    """The sampling temperature. It is sent only if set, since reasoning models refuse it."""
    max_tokens: int | None = Field(None, ge=1, le=1_000_000)
    """The most tokens in a reply, with reasoning. Unset, it is sent only where required."""
    prompt_version: int = Field(1, ge=1, le=1)


class NewVersion(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{}]})

    snapshot_id: Ref | None = None
    cases: Many[Ref] | None = None
    """The Cases to include, by key or revision id. The default is the next Version's Cases."""
    rubrics: Many[Ref] | None = None
    """The Rubrics to include, by key or once-approved id. The default is the next Version's."""
    judge: JudgeSettings | None = None
    """The AI judge's settings, which are required if any Rubric has no check."""
    note: Text | None = None
    if_changed: bool = False
    """Return the newest Version instead of creating one, if its content is the same."""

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
    """A digest of the Version's Cases, Policies, Rubrics, applicability and judge settings."""
    judge: JudgeSettings | None
    case_count: int
    policy_count: int
    rubric_count: int
    pair_count: int
    """The number of Case-Rubric pairs that apply."""
    note: str | None
    author: str
    created_at: datetime

    @property
    def name(self) -> str:
        return f"{self.project}/{self.benchmark}@{self.number}"
