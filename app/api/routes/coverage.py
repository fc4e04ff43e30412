from app.api.asset_routes import add_asset_routes
from app.api.operations import Routes
from app.domain.assets import AssetQuery, Note, Publication
from app.domain.benchmarks.facets import TOPIC_GROUPS
from app.domain.coverage.case_drafts import (
    DraftAdoption,
    DraftDiscarding,
    Drafting,
    DraftingDetail,
    NewDrafting,
)
from app.domain.coverage.ontology import DIMENSIONS, PATTERNS, SCENARIOS, TOPICS
from app.domain.coverage.reports import CoverageQuery, CoverageReport
from app.domain.coverage.stories import PublishCoverageStories, StoryVersion
from app.domain.paging import Page, Paging
from app.services.coverage import case_drafts, reports, stories
from app.services.runtime import Tx

routes = Routes("Coverage")
add_asset_routes(routes, DIMENSIONS)
add_asset_routes(routes, TOPICS)
add_asset_routes(routes, TOPIC_GROUPS)
add_asset_routes(routes, SCENARIOS)
add_asset_routes(routes, PATTERNS)

STORIES = "/v1/projects/{project}/benchmarks/{benchmark}/coverage-stories"
DRAFTINGS = "/v1/projects/{project}/case-draftings"
DRAFTING = "/v1/case-draftings/{drafting}"

_NO_NOTE = Note()


@routes.post(STORIES, "editor", status=201)
async def publish_coverage_stories(
    tx: Tx, project: str, benchmark: str, batch: PublishCoverageStories
) -> Publication:
    """Append a version of each Coverage Story, by key. Unchanged content is a no-op."""
    return await stories.publish_stories(tx, project, benchmark, batch)


@routes.get(STORIES, "viewer")
async def list_coverage_stories(
    tx: Tx, project: str, benchmark: str, query: AssetQuery
) -> Page[StoryVersion]:
    """The newest version of each key, in key order."""
    return await stories.list_stories(tx, project, benchmark, query)


@routes.get(f"{STORIES}/{{key}}", "viewer")
async def get_coverage_story(tx: Tx, project: str, benchmark: str, key: str) -> StoryVersion:
    """A key's newest version, or the exact version with an id."""
    return await stories.get_story(tx, project, benchmark, key)


@routes.get(f"{STORIES}/{{key}}/history", "viewer")
async def list_coverage_story_history(
    tx: Tx, project: str, benchmark: str, key: str, paging: Paging
) -> Page[StoryVersion]:
    """Every version of a key, newest first."""
    return await stories.story_history(tx, project, benchmark, key, paging)


@routes.post(f"{STORIES}/{{key}}/retire", "editor")
async def retire_coverage_story(
    tx: Tx, project: str, benchmark: str, key: str, why: Note = _NO_NOTE
) -> StoryVersion:
    """Leave it out of coverage reports that do not name it."""
    return await stories.retire_story(tx, project, benchmark, key, why.note)


@routes.get("/v1/dataset-snapshots/{snapshot}/coverage", "viewer")
async def get_coverage(tx: Tx, snapshot: str, query: CoverageQuery) -> CoverageReport:
    """Which requirements the Snapshot meets, its gaps, and facet values that nobody declared."""
    return await reports.report_coverage(tx, snapshot, query)


@routes.post(DRAFTINGS, "editor", status=201)
async def start_case_drafting(tx: Tx, project: str, new: NewDrafting) -> DraftingDetail:
    """Have a model draft Cases for a gap. None joins the Project until it is adopted."""
    return await case_drafts.start_drafting(tx, project, new)


@routes.get(DRAFTINGS, "viewer")
async def list_case_draftings(tx: Tx, project: str, paging: Paging) -> Page[Drafting]:
    """Newest first."""
    return await case_drafts.list_draftings(tx, project, paging)


@routes.get(DRAFTING, "viewer")
async def get_case_drafting(tx: Tx, drafting: str) -> DraftingDetail:
    """Its state, its drafts so far, and how it ended."""
    return await case_drafts.get_drafting(tx, drafting)


@routes.post(f"{DRAFTING}/adopt", "editor")
async def adopt_case_drafts(tx: Tx, drafting: str, adoption: DraftAdoption) -> DraftingDetail:
    """Publish drafts as new Cases, all or none. A key that is taken is refused."""
    return await case_drafts.adopt_drafts(tx, drafting, adoption)


@routes.post(f"{DRAFTING}/discard", "editor")
async def discard_case_drafts(tx: Tx, drafting: str, discarding: DraftDiscarding) -> DraftingDetail:
    """Turn drafts down. They stay readable, and can no longer be adopted."""
    return await case_drafts.discard_drafts(tx, drafting, discarding)
