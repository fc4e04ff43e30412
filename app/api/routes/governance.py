from app.api.asset_routes import add_reading_routes
from app.api.operations import Routes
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
from app.services.governance import diffs, proposals, reevaluations, rubric_reports
from app.services.runtime import Tx

routes = Routes("Governance")
VERSION = "/v1/benchmark-versions/{version}"


@routes.get("/v1/projects/{project}/proposals", "viewer")
async def list_proposals(tx: Tx, project: str, paging: Paging) -> Page[Proposal]:
    """All that awaits a manager's approval, oldest first."""
    return await proposals.list_proposals(tx, project, paging)


@routes.get(f"{VERSION}/diff", "viewer")
async def diff_versions(tx: Tx, version: str, query: DiffQuery) -> VersionDiff:
    """What changed since an earlier Version and, given a Run of each, how that moved the score."""
    return await diffs.diff_versions(tx, version, query)


@routes.get(f"{VERSION}/changes", "viewer")
async def list_version_changes(tx: Tx, version: str, query: ChangeQuery) -> Page[Change]:
    """Every Case, Policy or Rubric that changed since an earlier Version, in key order."""
    return await diffs.list_changes(tx, version, query)


@routes.get(f"{VERSION}/rubric-report", "viewer")
async def report_rubrics(tx: Tx, version: str, query: FindingQuery) -> RubricReport:
    """Rubrics that ask the same thing of the same Case, and Rubrics that apply to no Case."""
    return await rubric_reports.report_rubrics(tx, version, query)


@routes.post("/v1/runs/{run}/reevaluations", "submitter", status=201)
async def reevaluate_run(tx: Tx, run: str, new: NewReevaluation) -> Reevaluation:
    """Judge a Run's responses under another Version, as a new Run. Changed Cases are missing."""
    return await reevaluations.reevaluate(tx, run, new)


@routes.post("/v1/projects/{project}/input-schemas", "editor", status=201)
async def publish_input_schemas(
    tx: Tx, project: str, batch: PublishInputSchemas
) -> SchemaPublication:
    """Set the schema that Cases must meet from now on, and learn which current ones do not."""
    return await cases.publish_input_schema(tx, project, batch.input_schemas[0], batch)


add_reading_routes(routes, INPUT_SCHEMAS)
