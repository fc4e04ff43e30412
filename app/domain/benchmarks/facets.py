"""The coverage facets that a Case carries, and that rules and filters select by."""

from typing import Literal, get_args

from pydantic import Field

from app.domain.assets import Content, Kind, Revision
from app.domain.model import Many, Model, Name, Slug, Text

FacetKind = Literal["dimension", "topic", "topic_group", "scenario", "pattern"]
FACET_KINDS: tuple[FacetKind, ...] = get_args(FacetKind)


def dimension_value(dimension: str, value: str) -> str:
    return f"{dimension}={value}"


class Facets(Model):
    dimensions: dict[Slug, Many[Name]] = Field(default_factory=dict)
    """The Case's values for each Dimension, as in `{"language": ["de"]}`."""
    topics: Many[Name] = Field(default_factory=list)
    scenarios: Many[Name] = Field(default_factory=list)
    patterns: Many[Name] = Field(default_factory=list)
    """The Case Construction Patterns that the Case was written from."""


class FacetFilter(Facets):
    """A Case must match every field that is given, and one value in each list is enough."""

    topic_groups: Many[Name] = Field(default_factory=list)

    def facet_conditions(self) -> tuple[tuple[FacetKind, tuple[str, ...]], ...]:
        conditions: list[tuple[FacetKind, list[str]]] = [
            ("dimension", [dimension_value(dimension, value) for value in values])
            for dimension, values in self.dimensions.items()
        ]
        conditions += [("topic", self.topics), ("topic_group", self.topic_groups)]
        conditions += [("scenario", self.scenarios), ("pattern", self.patterns)]
        return tuple((kind, tuple(values)) for kind, values in conditions if values)


class AppliesTo(FacetFilter):
    """A Case must match every field that is given, and one value in each list is enough."""

    cases: Many[Name] | None = None
    """The keys of the Cases to match. An empty list matches no Case."""


class TopicGroup(Content):
    """Topics that are reported together. A Snapshot freezes which Cases are in the group."""

    key: Name
    description: Text | None = None
    topics: Many[Name]


class TopicGroupVersion(TopicGroup, Revision):
    pass


TOPIC_GROUPS = Kind("Topic Group", "topic_groups", "tgrp", TopicGroup, TopicGroupVersion)
