from fastapi import APIRouter

from app.api.asset_routes import add_reading_routes
from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.benchmarks.input_schemas import (
    INPUT_SCHEMAS,
    PublishInputSchemas,
    SchemaPublication,
)
from app.domain.governance.diffs import Change, ChangeQuery, DiffQuery, VersionDiff
from app.domain.governance.proposals import Proposal
from app.domain.governance.reevaluations import NewReevaluation, Reevaluation
from app.domain.governance.rubric_reports import FindingQuery, RubricReport
from app.domain.paging import Page, Paging
from app.services.benchmarks import cases
from app.services.governance import diffs, reevaluations, rubric_reports
from app.storage.governance import proposals

router = APIRouter(tags=["Governance"], route_class=Route)
VERSION = "/v1/benchmark-versions/{version}"


@router.get("/v1/projects/{project}/proposals", dependencies=[require("viewer")])
async def list_proposals(tx: ReadTx, project: str, paging: InQuery[Paging]) -> Page[Proposal]:
    """List everything that awaits a manager's approval, oldest first."""
    return await proposals.page(tx, project, paging)


@router.get(f"{VERSION}/diff", dependencies=[require("viewer")])
async def diff_versions(tx: ReadTx, version: str, query: InQuery[DiffQuery]) -> VersionDiff:
    """Show what changed since an earlier Version and, given a Run of each, how the score moved."""
    return await diffs.diff_versions(tx, version, query)


@router.get(f"{VERSION}/changes", dependencies=[require("viewer")])
async def list_version_changes(
    tx: ReadTx, version: str, query: InQuery[ChangeQuery]
) -> Page[Change]:
    """List every Case, Policy or Rubric that changed since an earlier Version, in key order."""
    return await diffs.list_changes(tx, version, query)


@router.get(f"{VERSION}/rubric-report", dependencies=[require("viewer")])
async def report_rubrics(tx: ReadTx, version: str, query: InQuery[FindingQuery]) -> RubricReport:
    """Report Rubrics that ask the same thing of the same Case, and those that apply to no Case."""
    return await rubric_reports.report_rubrics(tx, version, query)


@router.post("/v1/runs/{run}/reevaluations", status_code=201, dependencies=[require("submitter")])
async def reevaluate_run(tx: WriteTx, run: str, new: NewReevaluation) -> Reevaluation:
    """Judge a Run's responses under another Version, as a new Run. Changed Cases are missing."""
    return await reevaluations.reevaluate(tx, run, new)


@router.post(
    "/v1/projects/{project}/input-schemas", status_code=201, dependencies=[require("editor")]
)
async def publish_input_schemas(
    tx: WriteTx, project: str, batch: PublishInputSchemas
) -> SchemaPublication:
    """Set the schema that Cases must meet from now on, and learn which current ones do not."""
    return await cases.publish_input_schema(tx, project, batch.input_schemas[0], batch)


add_reading_routes(router, INPUT_SCHEMAS)
