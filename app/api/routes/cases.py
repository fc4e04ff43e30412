from fastapi import APIRouter

from app.api.asset_routes import add_asset_routes
from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.benchmarks.case_search import CaseCounts, CaseListQuery, CaseSearch
from app.domain.benchmarks.cases import CASES, CaseRevision
from app.domain.benchmarks.labelling import Labelled, Labelling
from app.domain.paging import Page
from app.services.benchmarks import case_search, labelling
from app.services.benchmarks.cases import publish_cases

router = APIRouter(tags=["Cases"], route_class=Route)


@router.get("/v1/projects/{project}/cases", dependencies=[require("viewer")])
async def list_cases(tx: ReadTx, project: str, query: InQuery[CaseListQuery]) -> Page[CaseRevision]:
    """List the newest version of each key, in key order. It can be searched and filtered."""
    return await case_search.list_cases(tx, project, query)


add_asset_routes(router, CASES, publish_cases, with_list=False)


@router.get("/v1/projects/{project}/case-counts", dependencies=[require("viewer")])
async def count_cases(tx: ReadTx, project: str, search: InQuery[CaseSearch]) -> CaseCounts:
    """Count the Cases that match a search, and those that have each facet value."""
    return await case_search.count_cases(tx, project, search)


@router.post("/v1/projects/{project}/case-facets", dependencies=[require("editor")])
async def label_cases(tx: WriteTx, project: str, change: Labelling) -> Labelled:
    """Add facet values to many Cases, or remove them. All else in each Case stays as it is now."""
    return await labelling.label_cases(tx, project, change)
