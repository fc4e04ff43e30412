"""Adding facet values to many Cases at once, and removing them."""

from collections.abc import Sequence
from typing import Self

from pydantic import ConfigDict, Field, model_validator

from app.domain.benchmarks.case_search import CaseFilter
from app.domain.benchmarks.cases import Case
from app.domain.benchmarks.facets import Facets
from app.domain.model import Count, Many, Model, Name, Text, View

_LISTS = ("topics", "scenarios", "patterns")


class Labelling(Model):
    model_config = ConfigDict(
        json_schema_extra={
            "examples": [{"filter": {"q": "kettle"}, "add": {"topics": ["kitchen"]}}]
        }
    )

    cases: Many[Name] | None = Field(None, min_length=1)
    """The keys of the Cases to change. Give this or `filter`."""
    filter: CaseFilter | None = None
    """Change every Case that matches and is not retired."""
    expected_count: Count | None = None
    """Change nothing unless exactly this many Cases are chosen."""
    add: Facets = Field(default_factory=Facets)
    remove: Facets = Field(default_factory=Facets)
    note: Text | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if (self.cases is None) == (self.filter is None):
            raise ValueError("give either `cases` or `filter`")
        if self.add == self.remove == Facets():
            raise ValueError("give a value to `add` or to `remove`")
        return self

    def changed_among(self, documents: Sequence[bytes]) -> list[Case]:
        """Return those of these stored Cases that change, as they become."""
        changed = []
        for case in map(Case.model_validate_json, documents):
            if (facets := self._applied_to(case.facets)) != case.facets:
                changed.append(case.but(facets=facets))
        return changed

    def _applied_to(self, facets: Facets) -> Facets:
        lists = {
            name: _changed(*(getattr(each, name) for each in (facets, self.add, self.remove)))
            for name in _LISTS
        }
        dimensions = dict(facets.dimensions)
        for name in self.add.dimensions | self.remove.dimensions:
            sides = (each.dimensions.get(name, []) for each in (facets, self.add, self.remove))
            if values := _changed(*sides):
                dimensions[name] = values
            elif dimensions.get(name):
                del dimensions[name]
        return facets.model_copy(update={"dimensions": dimensions, **lists})


class Labelled(View):
    updated: int
    unchanged: int
    """The number of chosen Cases that were labelled so already."""


def _changed(values: list[str], added: list[str], removed: list[str]) -> list[str]:
    kept = [value for value in values if value not in removed or value in added]
    return kept + [value for value in dict.fromkeys(added) if value not in kept]
