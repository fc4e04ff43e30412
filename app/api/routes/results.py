from app.api.operations import Routes
from app.domain.judgments import ExplainedJudgment, NewCorrection, ResultDetail
from app.domain.matrix import Matrix, MatrixQuery
from app.domain.paging import Page, Paging
from app.domain.runs import Representation, RunQuery, RunReport
from app.services import matrix, results, runs
from app.services.runtime import Tx

routes = Routes("Results")
VERSION = "/v1/benchmark-versions/{version}"
RESULT = "/v1/trials/{trial}/results/{case_id:path}"


@routes.get("/v1/runs/{run}", "viewer")
async def get_run(tx: Tx, run: str) -> RunReport:
    """A Run, its Trials and its score."""
    return await runs.report_run(tx, run)


@routes.get(f"{VERSION}/runs", "viewer")
async def list_runs(tx: Tx, version: str, query: RunQuery) -> Page[RunReport]:
    """A Version's Runs, newest first."""
    return await runs.list_runs(tx, version, query)


@routes.get(f"{VERSION}/representatives", "viewer")
async def list_representatives(tx: Tx, version: str, paging: Paging) -> Page[Representation]:
    """Every change of a candidate's representative Run, newest first."""
    return await runs.list_representations(tx, version, paging)


@routes.get(f"{VERSION}/matrix", "viewer")
async def get_matrix(tx: Tx, version: str, query: MatrixQuery) -> Matrix:
    """Rows of Cases, Policies, Rubrics or facet values, against columns of Runs or Trials."""
    return await matrix.read_matrix(tx, version, query)


@routes.get(RESULT, "viewer")
async def get_result(tx: Tx, trial: str, case_id: str) -> ResultDetail:
    """One result as it was sent, with each judgment and its rationale."""
    return await results.get_result(tx, trial, case_id)


@routes.post(f"{RESULT}/judgments/{{rubric}}/corrections", "manager", status=201)
async def correct_judgment(
    tx: Tx, trial: str, case_id: str, rubric: str, correction: NewCorrection
) -> ExplainedJudgment:
    """Overrule a judgment, or supply one that ended in error. The original stays on record."""
    return await results.correct_judgment(tx, trial, case_id, rubric, correction)
