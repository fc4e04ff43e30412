"""Browsing a Project's Cases or a Version's, and labelling many of them."""

from typing import Annotated, Literal

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.editing import may_edit
from app.console.facet_fields import dimensions_in, with_equals_sign
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.benchmarks.case_search import (
    CaseCounts,
    CaseFilter,
    CaseListQuery,
    CaseSearch,
    by_dimension,
)
from app.domain.benchmarks.labelling import Labelling
from app.domain.benchmarks.near_misses import Spellings
from app.domain.errors import Invalid
from app.domain.model import Count, Name, Slug
from app.services.benchmarks import case_search, labelling
from app.services.benchmarks.versions import version_in
from app.storage.benchmarks import versions as stored_versions

router = APIRouter(route_class=PageRoute)
CASES_PAGE = "/console/projects/{project}/cases"

_MOST_COMPARED = 10


class ListQuery(CaseSearch):
    limit: int = Field(50, ge=1, le=200)
    cursor: str | None = Field(None, max_length=2000)
    # An import or a labelling has just had this outcome.
    created: Count = 0
    updated: Count = 0
    unchanged: Count = 0
    benchmark: Slug | None = None
    """The import was for this Benchmark."""


class LabelForm(CaseFilter):
    cursor: str | None = Field(None, max_length=2000)
    cases: list[Name] = Field(default_factory=list)
    scope: Literal["ticked", "matching"]
    expected_count: Count
    facet: Name
    """It is `topics`, `scenarios`, `=NAME` for a Dimension, or `=` if the value names one."""
    value: Name
    change: Literal["add", "remove"]

    def labelling(self) -> Labelling:
        facets: dict[str, object] = {self.facet: [self.value]}
        if self.facet.startswith("="):
            written = f"{self.facet[1:]}={self.value}" if self.facet[1:] else self.value
            facets = {"dimensions": dimensions_in([written], "value")}
        chosen: dict[str, object] = {"cases": self.cases}
        if self.scope == "matching":
            chosen = {"filter": CaseFilter.of(self), "expected_count": self.expected_count}
        elif not self.cases:
            raise Invalid.at("scope", "missing", "Tick some Cases, or choose all that match.")
        return validated(Labelling, **{self.change: facets}, **chosen)


@router.get(CASES_PAGE, dependencies=[require("viewer")])
async def list_cases(
    tx: ReadTx, project: str, query: Annotated[ListQuery, fields_as(ListQuery)]
) -> Screen:
    query = query.but(
        retired=None if query.version_id else bool(query.retired),
        dimension=[*map(with_equals_sign, query.dimension)],
    )
    frozen = query.version_id and await version_in(tx, project, query.version_id)
    versions = await stored_versions.newest_in(tx, project, 50)
    counts = await case_search.count_cases(tx, project, query)
    return Screen(
        "cases/list.html",
        variants=_variants(counts) if query.created or query.updated else [],
        may_edit=await may_edit(tx, project),
        query=query,
        frozen=frozen,
        versions=[*versions, frozen] if frozen and frozen not in versions else versions,
        cases=await case_search.list_cases(tx, project, CaseListQuery.of(query)),
        counts=counts,
        by_dimension=by_dimension,
    )


@router.post(f"{CASES_PAGE}/label", dependencies=[require("editor")])
async def label_cases(
    tx: WriteTx, project: str, form: Annotated[LabelForm, fields_as(LabelForm)]
) -> Response:
    outcome = await labelling.label_cases(tx, project, form.labelling())
    view = dict(CaseFilter.of(form), cursor=form.cursor) | dict(outcome)
    return see_other(url(CASES_PAGE.format(project=project), **view))


def _variants(counts: CaseCounts) -> list[tuple[str, dict[str, int]]]:
    """Find facet values that look like one, each group with the name of its filter."""
    facets = [("topic", "", counts.topics), ("scenario", "", counts.scenarios)]
    facets += [("dimension", f"{name}=", values) for name, values in counts.dimensions.items()]
    return [
        (field, {prefix + value: values[value] for value in group})
        for field, prefix, values in facets[:_MOST_COMPARED]
        for group in Spellings(values).variants()
    ]
