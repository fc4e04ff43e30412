"""The facet values that a Project has declared, and what each one means."""

from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from app.domain.assets import Content, Kind, Revision
from app.domain.benchmarks.facets import FacetKind, TopicGroup, dimension_value
from app.domain.model import Json, Many, Model, Name, Slug, Text

_MAX_LEVELS = 8


class Value(Model):
    value: Name
    description: Text | None = None
    parent: Name | None = None
    """A broader value of the same Dimension. In coverage, a Case counts for its parents too."""


class Dimension(Content):
    """A way in which Cases vary, with the values that it can take."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "key": "language",
                    "values": [
                        {"value": "en"},
                        {"value": "de"},
                        {"value": "de-CH", "parent": "de", "description": "Swiss spelling."},
                    ],
                }
            ]
        }
    )

    key: Slug
    description: Text | None = None
    values: Many[Value] = Field(min_length=1, max_length=10_000)

    @model_validator(mode="after")
    def _is_a_tree(self) -> Self:
        ((commonest, times),) = Counter(value.value for value in self.values).most_common(1)
        if times > 1:
            raise ValueError(f"The value {commonest!r} is listed twice. Remove one.")
        self.families()
        return self

    def families(self) -> dict[str, list[str]]:
        """Map each value to itself and all its descendants."""
        parents = {value.value: value.parent for value in self.values}
        families: dict[str, list[str]] = {name: [] for name in parents}
        for name in parents:
            above, levels = name, 1
            families[name].append(name)
            while (parent := parents[above]) is not None:
                if parent not in parents:
                    raise ValueError(f"The parent {parent!r} of {above!r} is not in `values`.")
                if (levels := levels + 1) > _MAX_LEVELS:
                    raise ValueError(
                        f"The parents of {name!r} form a loop, or over {_MAX_LEVELS} levels."
                    )
                families[above := parent].append(name)
        return families


class Topic(Content):
    """A subject that Cases can be about."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"key": "returns", "description": "Sending goods back."}]}
    )

    key: Name
    description: Text | None = None


class Scenario(Content):
    """The situation in which a Case is asked."""

    model_config = ConfigDict(
        json_schema_extra={"examples": [{"key": "no-receipt", "description": "It was a gift."}]}
    )

    key: Name
    description: Text | None = None


class Pattern(Content):
    """A recipe for writing a kind of Case."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "key": "false-premise",
                    "instructions": "The customer states one of the shop's terms wrongly.",
                    "examples": ["Returns are free for a year, so where do I send this?"],
                }
            ]
        }
    )

    key: Name
    instructions: Text
    examples: Many[Json] = Field(default_factory=list, max_length=20)
    """Example inputs that follow the Pattern, in the shape that the application takes."""


class DimensionVersion(Dimension, Revision):
    pass


class TopicVersion(Topic, Revision):
    pass


class ScenarioVersion(Scenario, Revision):
    pass


class PatternVersion(Pattern, Revision):
    pass


DIMENSIONS = Kind("Dimension", "dimensions", "dim", Dimension, DimensionVersion)
TOPICS = Kind("Topic", "topics", "top", Topic, TopicVersion)
SCENARIOS = Kind("Scenario", "scenarios", "scen", Scenario, ScenarioVersion)
PATTERNS = Kind("Pattern", "patterns", "pat", Pattern, PatternVersion)


@dataclass(frozen=True)
class Ontology:
    """The declarations in force. A Dimension's values are named as in `language=de`."""

    digest: str
    dimensions: list[Dimension]
    topics: list[Topic]
    topic_groups: list[TopicGroup]
    scenarios: list[Scenario]
    patterns: list[Pattern]

    @cached_property
    def meanings(self) -> dict[FacetKind, dict[str, str | None]]:
        """Every declared value, with its description."""
        return {
            "dimension": {
                dimension_value(dimension.key, value.value): value.description
                for dimension in self.dimensions
                for value in dimension.values
            },
            "topic": {topic.key: topic.description for topic in self.topics},
            "topic_group": {group.key: group.description for group in self.topic_groups},
            "scenario": {scenario.key: scenario.description for scenario in self.scenarios},
            "pattern": {pattern.key: pattern.instructions for pattern in self.patterns},
        }

    @cached_property
    def families(self) -> dict[str, list[str]]:
        return {
            dimension_value(dimension.key, name): [dimension_value(dimension.key, m) for m in kin]
            for dimension in self.dimensions
            for name, kin in dimension.families().items()
        }
