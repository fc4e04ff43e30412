"""Coverage Stories: what a Benchmark's Cases are meant to cover."""

import math
from fractions import Fraction
from typing import Annotated, Self

from pydantic import AfterValidator, ConfigDict, Field, model_validator

from app.domain.assets import Content, Kind, Publishing, Revision
from app.domain.benchmarks.facets import FACET_KINDS, FacetFilter
from app.domain.model import Many, Model, Name, Slug, Text


def _an_axis(axis: str) -> str:
    kind, colon, dimension = axis.partition(":")
    if not (dimension if kind == "dimension" else kind in FACET_KINDS and not colon):
        raise ValueError("Write `dimension:KEY`, `topic`, `topic_group`, `scenario` or `pattern`.")
    return axis


AxisName = Annotated[Name, AfterValidator(_an_axis)]


class Requirement(Model):
    """A minimum number or share of Cases that must match. The default is one Case."""

    key: Slug
    description: Text | None = None
    where: FacetFilter = Field(default_factory=FacetFilter)
    for_each: Many[AxisName] = Field(default_factory=list, max_length=4)
    """Apply the requirement to each value of `dimension:KEY`, `topic`, `topic_group`, `scenario` or
    `pattern`: those in `where`, or else all declared. Several apply it to every combination."""
    min_cases: int = Field(1, ge=1, le=10**9)
    min_share: float | None = Field(None, gt=0, le=1)
    """The smallest share of all the Snapshot's Cases that must match."""

    @model_validator(mode="after")
    def _has_distinct_axes(self) -> Self:
        if len(set(self.for_each)) < len(self.for_each):
            raise ValueError("`for_each` names one facet twice. Remove one.")
        return self

    @property
    def _share(self) -> Fraction:
        # The decimal form is used, since in floats 0.07 of 100 is a little over 7.
        return Fraction(str(self.min_share or 0))

    def required(self, total: int) -> int:
        return max(self.min_cases, math.ceil(self._share * total))

    def to_add(self, cases: int, total: int) -> int | None:
        """How many new Cases would close a gap, each of which also adds to the total."""
        if (share := self._share) == 1:
            return self.min_cases - cases if cases == total else None
        return max(self.min_cases - cases, math.ceil((share * total - cases) / (1 - share)))


class Story(Content):
    key: Slug
    description: Text | None = None
    requirements: Many[Requirement] = Field(min_length=1, max_length=200)

    @model_validator(mode="after")
    def _has_distinct_requirements(self) -> Self:
        keys = [requirement.key for requirement in self.requirements]
        if repeated := next((key for key in keys if keys.count(key) > 1), None):
            raise ValueError(f"Two requirements have the key {repeated!r}. Rename one.")
        return self


class PublishCoverageStories(Publishing):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "coverage_stories": [
                        {
                            "key": "launch",
                            "requirements": [
                                {"key": "returns", "where": {"topics": ["returns"]}, "min_cases": 5}
                            ],
                        }
                    ]
                }
            ]
        }
    )

    coverage_stories: list[Story]


class FiledStory(Story):
    """A Coverage Story as it is stored among the Project's assets, under `BENCHMARK/KEY`."""

    key: str


class StoryVersion(FiledStory, Revision):
    pass


STORIES = Kind("Coverage Story", "coverage_stories", "story", FiledStory, StoryVersion)
