from fastapi import APIRouter

from app.api.asset_routes import add_reading_routes
from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.benchmarks.input_schemas import (
    INPUT_SCHEMAS,
    PublishInputSchemas,
    SchemaPublication,
)
from app.domain.benchmarks.versions import Version
from app.domain.governance.diffs import Change, ChangeQuery, DiffQuery, VersionDiff
from app.domain.governance.next_versions import (
    Freeze,
    NextChangeQuery,
    NextVersion,
    NextVersionQuery,
)
from app.domain.governance.proposals import Proposal
from app.domain.governance.reevaluations import (
    NewReevaluation,
    Reevaluation,
    ReevaluationPlan,
    ReevaluationPlanQuery,
)
from app.domain.governance.rubric_reports import FindingQuery, RubricReport
from app.domain.paging import Page, Paging
from app.services.benchmarks import cases
from app.services.governance import (
    diffs,
    next_versions,
    reevaluation_plans,
    reevaluations,
    rubric_reports,
)
from app.storage.governance import proposals

router = APIRouter(tags=["Governance"], route_class=Route)
VERSION = "/v1/benchmark-versions/{version}"
NEXT = "/v1/projects/{project}/benchmarks/{benchmark}/next-version"


@router.get("/v1/projects/{project}/proposals", dependencies=[require("viewer")])
async def list_proposals(tx: ReadTx, project: str, paging: InQuery[Paging]) -> Page[Proposal]:
    """List everything that awaits a manager's approval, oldest first."""
    return await proposals.page(tx, project, paging)


@router.get(NEXT, dependencies=[require("viewer")])
async def get_next_version(
    tx: ReadTx, project: str, benchmark: str, query: InQuery[NextVersionQuery]
) -> NextVersion:
    """Show the changes that are in no Version of the Benchmark yet, whoever made them."""
    return await next_versions.read_next_version(tx, project, benchmark, query)


@router.get(f"{NEXT}/changes", dependencies=[require("viewer")])
async def list_next_version_changes(
    tx: ReadTx, project: str, benchmark: str, query: InQuery[NextChangeQuery]
) -> Page[Change]:
    """List every Case, Policy or Rubric that the next Version would change, in key order."""
    return await next_versions.list_changes(tx, project, benchmark, query)


@router.post(f"{NEXT}/freeze", status_code=201, dependencies=[require("editor")])
async def freeze_next_version(tx: WriteTx, project: str, benchmark: str, freeze: Freeze) -> Version:
    """Freeze exactly the changes that were read. A change made since then gives a 409."""
    return await next_versions.freeze_next_version(tx, project, benchmark, freeze)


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


@router.get(f"{VERSION}/reevaluation-plan", dependencies=[require("viewer")])
async def plan_reevaluations(
    tx: ReadTx, version: str, query: InQuery[ReevaluationPlanQuery]
) -> ReevaluationPlan:
    """List an earlier Version's current Runs, with what judging each under this one would take."""
    return await reevaluation_plans.plan_reevaluations(tx, version, query)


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
