from fastapi import APIRouter

from app.api.asset_routes import add_asset_routes
from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.assets import AssetQuery, Note, Publication
from app.domain.benchmarks.facets import TOPIC_GROUPS
from app.domain.coverage.case_drafts import (
    DraftAdoption,
    DraftDiscarding,
    Drafting,
    DraftingDetail,
    NewDrafting,
)
from app.domain.coverage.grids import CellQuery, CoverageGrid, GridQuery
from app.domain.coverage.ontology import DIMENSIONS, PATTERNS, SCENARIOS, TOPICS
from app.domain.coverage.reports import (
    CellCases,
    Coverage,
    CoverageQuery,
    CoverageReport,
    CurrentCoverageQuery,
)
from app.domain.coverage.stories import PublishCoverageStories, StoryVersion
from app.domain.paging import Page, Paging
from app.services.coverage import case_drafts, reports, stories
from app.storage.coverage import case_drafts as stored_drafts

router = APIRouter(tags=["Coverage"], route_class=Route)
add_asset_routes(router, DIMENSIONS)
add_asset_routes(router, TOPICS)
add_asset_routes(router, TOPIC_GROUPS)
add_asset_routes(router, SCENARIOS)
add_asset_routes(router, PATTERNS)

STORIES = "/v1/projects/{project}/benchmarks/{benchmark}/coverage-stories"
COVERAGE = "/v1/projects/{project}/coverage"
DRAFTINGS = "/v1/projects/{project}/case-draftings"
DRAFTING = "/v1/case-draftings/{drafting}"

_NO_NOTE = Note()


@router.post(STORIES, status_code=201, dependencies=[require("editor")])
async def publish_coverage_stories(
    tx: WriteTx, project: str, benchmark: str, batch: PublishCoverageStories
) -> Publication:
    """Append a version of each Coverage Story, by key. Unchanged content is a no-op."""
    return await stories.publish_stories(tx, project, benchmark, batch)


@router.get(STORIES, dependencies=[require("viewer")])
async def list_coverage_stories(
    tx: ReadTx, project: str, benchmark: str, query: InQuery[AssetQuery]
) -> Page[StoryVersion]:
    """List the newest version of each Coverage Story, in key order."""
    return await stories.list_stories(tx, project, benchmark, query)


@router.get(f"{STORIES}/{{key}}", dependencies=[require("viewer")])
async def get_coverage_story(tx: ReadTx, project: str, benchmark: str, key: str) -> StoryVersion:
    """Get a Coverage Story's newest version by its key, or an exact version by its id."""
    return await stories.get_story(tx, project, benchmark, key)


@router.get(f"{STORIES}/{{key}}/history", dependencies=[require("viewer")])
async def list_coverage_story_history(
    tx: ReadTx, project: str, benchmark: str, key: str, paging: InQuery[Paging]
) -> Page[StoryVersion]:
    """List every version of a Coverage Story, newest first."""
    return await stories.story_history(tx, project, benchmark, key, paging)


@router.post(f"{STORIES}/{{key}}/retire", dependencies=[require("editor")])
async def retire_coverage_story(
    tx: WriteTx, project: str, benchmark: str, key: str, why: Note = _NO_NOTE
) -> StoryVersion:
    """Retire a Coverage Story, so that only coverage reports that name it include it."""
    return await stories.retire_story(tx, project, benchmark, key, why.note)


@router.get("/v1/dataset-snapshots/{snapshot}/coverage", dependencies=[require("viewer")])
async def get_coverage(tx: ReadTx, snapshot: str, query: InQuery[CoverageQuery]) -> CoverageReport:
    """Report the requirements that a Snapshot meets, its gaps, and undeclared facet values."""
    return await reports.report_coverage(tx, snapshot, query)


@router.get(COVERAGE, dependencies=[require("viewer")])
async def get_current_coverage(
    tx: ReadTx, project: str, query: InQuery[CurrentCoverageQuery]
) -> Coverage:
    """Report the coverage of the Cases as they are now, with no Snapshot frozen first."""
    return await reports.current_coverage(tx, project, query)


@router.get(f"{COVERAGE}/grid", dependencies=[require("viewer")])
async def get_coverage_grid(tx: ReadTx, project: str, query: InQuery[GridQuery]) -> CoverageGrid:
    """Count the current Cases for each pair of facet values, or for a Story's requirement."""
    return await reports.coverage_grid(tx, project, query)


@router.get(f"{COVERAGE}/cases", dependencies=[require("viewer")])
async def list_coverage_cases(tx: ReadTx, project: str, query: InQuery[CellQuery]) -> CellCases:
    """List the current Cases that a cell of the grid counts, in key order."""
    return await reports.list_cell_cases(tx, project, query)


@router.post(DRAFTINGS, status_code=201, dependencies=[require("editor")])
async def start_case_drafting(tx: WriteTx, project: str, new: NewDrafting) -> DraftingDetail:
    """Have a model draft Cases for a gap. None joins the Project until it is adopted."""
    return await case_drafts.start_drafting(tx, project, new)


@router.get(DRAFTINGS, dependencies=[require("viewer")])
async def list_case_draftings(tx: ReadTx, project: str, paging: InQuery[Paging]) -> Page[Drafting]:
    """List a Project's Case Draftings, newest first."""
    return await stored_drafts.page(tx, project, paging)


@router.get(DRAFTING, dependencies=[require("viewer")])
async def get_case_drafting(tx: ReadTx, drafting: str) -> DraftingDetail:
    """Get a Case Drafting's state, its drafts so far, and how it ended."""
    return await case_drafts.get_drafting(tx, drafting)


@router.post(f"{DRAFTING}/adopt", dependencies=[require("editor")])
async def adopt_case_drafts(tx: WriteTx, drafting: str, adoption: DraftAdoption) -> DraftingDetail:
    """Publish drafts as new Cases, with any edits, all or none. A key that is taken is refused."""
    return await case_drafts.adopt_drafts(tx, drafting, adoption)


@router.post(f"{DRAFTING}/discard", dependencies=[require("editor")])
async def discard_case_drafts(
    tx: WriteTx, drafting: str, discarding: DraftDiscarding
) -> DraftingDetail:
    """Discard drafts. They stay readable, and can no longer be adopted."""
    return await case_drafts.discard_drafts(tx, drafting, discarding)
