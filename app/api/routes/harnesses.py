from fastapi import APIRouter
from pydantic import Field

from app.api.asset_routes import add_asset_routes
from app.api.deps import CurrentCaller, InQuery, ReadTx, WriteTx, require
from app.api.idempotency import KEY_REQUIRED
from app.api.route import Route
from app.domain.assets import Note
from app.domain.harnesses.diffs import DiffQuery, HarnessDiff
from app.domain.harnesses.harnesses import (
    HARNESSES,
    Debugging,
    DebugReport,
    Definition,
    HarnessDraft,
    HarnessVersion,
    Validation,
)
from app.domain.harnesses.run_groups import NewRunGroup, RunGroupQuery, RunGroupReport
from app.domain.harnesses.weights import WEIGHTS
from app.domain.harnesses.worlds import TOOLS, WORLDS
from app.domain.model import Params
from app.domain.paging import Page, Paging
from app.services.goals import steering
from app.services.harnesses import drafts as harness_drafts
from app.services.harnesses import harnesses, run_groups
from app.storage.harnesses import harnesses as stored_harnesses

router = APIRouter(tags=["Harnesses"], route_class=Route)
add_asset_routes(router, HARNESSES, harnesses.publish_harnesses)

resources = APIRouter(tags=["Worlds, tools and weights"], route_class=Route)
add_asset_routes(resources, WORLDS)
add_asset_routes(resources, TOOLS)
add_asset_routes(resources, WEIGHTS)

launches = APIRouter(tags=["Run Groups"], route_class=Route)

DRAFTS = "/v1/projects/{project}/harness-drafts"
DRAFT = f"{DRAFTS}/{{key}}"
GROUP = "/v1/run-groups/{run_group}"
_NO_NOTE, _FIRST_CASES = Note(), Debugging()


class GroupWaiting(Params):
    wait: float = Field(0, ge=0, le=600)
    """Hold the request until the Run Group stops or is evaluated, for at most this many seconds."""


@router.get("/v1/projects/{project}/harness-diff", dependencies=[require("viewer")])
async def diff_harnesses(tx: ReadTx, project: str, query: InQuery[DiffQuery]) -> HarnessDiff:
    """Compare two saved Harness Versions by code, prompts, model and configuration."""
    return await harnesses.diff_versions(tx, project, query)


@router.get(DRAFTS, dependencies=[require("viewer")])
async def list_harness_drafts(
    tx: ReadTx, project: str, paging: InQuery[Paging]
) -> Page[HarnessDraft]:
    """List a Project's Harness Drafts, in key order."""
    return await stored_harnesses.drafts(tx, project, paging)


@router.put(DRAFT, dependencies=[require("editor")])
async def save_harness_draft(
    tx: WriteTx, project: str, key: str, definition: Definition
) -> HarnessDraft:
    """Create or replace a Harness's Draft. Its saved Versions are unchanged."""
    return await harness_drafts.save_draft(tx, project, key, definition)


@router.get(DRAFT, dependencies=[require("viewer")])
async def get_harness_draft(tx: ReadTx, project: str, key: str) -> HarnessDraft:
    """Get a Harness's Draft as it was last saved."""
    return await stored_harnesses.get_draft(tx, project, key)


@router.delete(DRAFT, status_code=204, dependencies=[require("editor")])
async def discard_harness_draft(tx: WriteTx, project: str, key: str) -> None:
    """Delete the Draft. Its saved Versions stay."""
    await harness_drafts.discard_draft(tx, project, key)


@router.post(f"{DRAFT}/validate", dependencies=[require("editor")])
async def validate_harness_draft(caller: CurrentCaller, project: str, key: str) -> Validation:
    """Check what a Draft names, install its dependencies and load its code. No model is called."""
    return await harness_drafts.validate_draft(caller, project, key)


@router.post(f"{DRAFT}/debug", dependencies=[require("editor")])
async def debug_harness_draft(
    caller: CurrentCaller, project: str, key: str, debugging: Debugging = _FIRST_CASES
) -> DebugReport:
    """Execute the Draft on a few Cases, without a Run. Only the model usage is recorded."""
    return await harness_drafts.debug_draft(caller, project, key, debugging)


@router.post(f"{DRAFT}/publish", status_code=201, dependencies=[require("editor")])
async def publish_harness_draft(
    tx: WriteTx, project: str, key: str, why: Note = _NO_NOTE
) -> HarnessVersion:
    """Save the Draft as an immutable Version, without activating it. No change is a no-op."""
    return await harness_drafts.publish_draft(tx, project, key, why.note)


@launches.post(
    "/v1/benchmark-versions/{version}/run-groups",
    status_code=201,
    dependencies=[require("submitter"), KEY_REQUIRED],
)
async def launch_run_group(tx: WriteTx, version: str, new: NewRunGroup) -> RunGroupReport:
    """Start a Run of each of these active Harness Versions."""
    return await run_groups.create_run_group(tx, version, new)


@launches.get("/v1/benchmark-versions/{version}/run-groups", dependencies=[require("viewer")])
async def list_run_groups(
    tx: ReadTx, version: str, query: InQuery[RunGroupQuery]
) -> Page[RunGroupReport]:
    """List a Version's Run Groups, newest first."""
    return await run_groups.list_run_groups(tx, version, query)


@launches.get(GROUP, dependencies=[require("viewer")])
async def get_run_group(
    caller: CurrentCaller, run_group: str, query: InQuery[GroupWaiting]
) -> RunGroupReport:
    """Get a Run Group's state, its progress and what it has spent."""
    return await run_groups.wait_for_run_group(caller, run_group, query.wait)


@launches.post(f"{GROUP}/cancel", dependencies=[require("submitter")])
async def cancel_run_group(tx: WriteTx, run_group: str) -> RunGroupReport:
    """Stop a Run Group for good. Its results so far are evaluated; other Cases stay missing."""
    return await steering.cancel_run_group(tx, run_group)


@launches.post(f"{GROUP}/resume", dependencies=[require("submitter")])
async def resume_run_group(tx: WriteTx, run_group: str) -> RunGroupReport:
    """Resume a stopped Run Group, and the Goal that it paused. No Case is executed twice."""
    return await steering.resume_run_group(tx, run_group)
