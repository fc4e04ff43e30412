from fastapi import APIRouter, Response
from fastapi.responses import StreamingResponse

from app.api.deps import CurrentCaller, InQuery, ReadTx, WriteTx, require
from app.api.responses import text_responses
from app.api.route import Route
from app.domain import json_lines
from app.domain.evaluation.corrections import NewCorrection
from app.domain.evaluation.judgments import ExplainedJudgment, ResultDetail
from app.domain.paging import Page, Paging
from app.domain.runs.exports import ExportQuery
from app.domain.runs.names import Baseline, BaselineQuery, NameQuery, Representative
from app.domain.runs.runs import Representation, RunQuery, RunReport
from app.domain.scores.arenas import Arena, ArenaQuery
from app.domain.scores.case_views import CaseView, CaseViewQuery
from app.domain.scores.comparisons import Comparison, ComparisonQuery
from app.domain.scores.dashboards import Dashboard, DashboardQuery
from app.domain.scores.gate_reports import junit, markdown
from app.domain.scores.gates import Gate, GateQuery, GateRequest
from app.domain.scores.matrix import Matrix, MatrixQuery
from app.services.runs import exports, names, results, runs
from app.services.scores import case_views, comparisons, dashboards, gates, matrix

router = APIRouter(tags=["Results"], route_class=Route)
VERSION = "/v1/benchmark-versions/{version}"
RESULT = "/v1/trials/{trial}/results/{case_id:path}"
XML, MARKDOWN = "application/xml", "text/markdown"
EXPORTS = {"jsonl": json_lines.MEDIA_TYPE, "csv": "text/csv"}

_NO_BARS = GateRequest()


@router.get("/v1/runs/{run}", dependencies=[require("viewer")])
async def get_run(tx: ReadTx, run: str) -> RunReport:
    """Get a Run, its Trials and its score."""
    return await runs.report_run(tx, run)


@router.get(f"{VERSION}/runs", dependencies=[require("viewer")])
async def list_runs(tx: ReadTx, version: str, query: InQuery[RunQuery]) -> Page[RunReport]:
    """List a Version's Runs, newest first."""
    return await runs.list_runs(tx, version, query)


@router.get(f"{VERSION}/representatives", dependencies=[require("viewer")])
async def list_representatives(
    tx: ReadTx, version: str, paging: InQuery[Paging]
) -> Page[Representation]:
    """List every change of a candidate's representative Run, newest first."""
    return await runs.list_representations(tx, version, paging)


@router.get(f"{VERSION}/representative", dependencies=[require("viewer")])
async def find_representative(
    tx: ReadTx, version: str, query: InQuery[NameQuery]
) -> Representative:
    """Find the representative Run that a candidate's name stands for."""
    return await names.find_representative(tx, version, query)


@router.get(f"{VERSION}/baseline", dependencies=[require("viewer")])
async def find_baseline(tx: ReadTx, version: str, query: InQuery[BaselineQuery]) -> Baseline:
    """Find the Run that a name or an id stands for as a baseline, and whether to re-evaluate it."""
    return await names.read_baseline(tx, version, query)


@router.get(f"{VERSION}/matrix", dependencies=[require("viewer")])
async def get_matrix(tx: ReadTx, version: str, query: InQuery[MatrixQuery]) -> Matrix:
    """Get scores by Case, Policy, Rubric or facet value, with a column for each Run or Trial."""
    return await matrix.read_matrix(tx, version, query)


@router.get(f"{VERSION}/cases/{{case_id:path}}", dependencies=[require("viewer")])
async def get_case_view(
    tx: ReadTx, version: str, case_id: str, query: InQuery[CaseViewQuery]
) -> CaseView:
    """Get one Case, with its response and judgments in every Trial of each column."""
    return await case_views.view_case(tx, version, case_id, query)


@router.get(f"{VERSION}/comparison", dependencies=[require("viewer")])
async def get_comparison(tx: ReadTx, version: str, query: InQuery[ComparisonQuery]) -> Comparison:
    """Compare two Runs Case by Case: whether the candidate got better, where, and how surely."""
    return await comparisons.read_comparison(tx, version, query)


@router.get(f"{VERSION}/arena", dependencies=[require("viewer")])
async def get_arena(tx: ReadTx, version: str, query: InQuery[ArenaQuery]) -> Arena:
    """Count the wins, ties and losses, Case by Case, between every pair of Runs."""
    return await comparisons.read_arena(tx, version, query)


@router.get(f"{VERSION}/dashboard", dependencies=[require("viewer")])
async def get_dashboard(tx: ReadTx, version: str, query: InQuery[DashboardQuery]) -> Dashboard:
    """Get ranked candidates with latency and cost, the weakest Policies and slices, and history."""
    return await dashboards.read_dashboard(tx, version, query)


@router.post(
    "/v1/runs/{run}/gate",
    dependencies=[require("viewer")],
    response_model=Gate,
    responses=text_responses(XML, MARKDOWN),
)
async def check_gate(
    tx: ReadTx, run: str, query: InQuery[GateQuery], bars: GateRequest = _NO_BARS
) -> Gate | Response:
    """Decide whether a Run may ship: passed, failed or inconclusive, and why. Nothing changes."""
    gate = await gates.check_gate(tx, run, bars)
    if query.format == "json":
        return gate
    report, media = (junit(gate), XML) if query.format == "junit" else (markdown(gate), MARKDOWN)
    return Response(report, headers={"Trialbook-Verdict": gate.verdict}, media_type=media)


@router.get(
    "/v1/runs/{run}/export",
    dependencies=[require("viewer")],
    response_class=StreamingResponse,
    responses=text_responses(*EXPORTS.values()),
)
async def export_run(
    caller: CurrentCaller, run: str, query: InQuery[ExportQuery]
) -> StreamingResponse:
    """Export a line for each Trial and Case, with its response or failure and its judgments."""
    tag, chunks = await exports.export_run(caller, run, query.format)
    attachment = f'attachment; filename="{run}.{query.format}"'
    headers = {"etag": f'"{tag}"', "content-disposition": attachment}
    return StreamingResponse(chunks, headers=headers, media_type=EXPORTS[query.format])


@router.get(RESULT, dependencies=[require("viewer")])
async def get_result(tx: ReadTx, trial: str, case_id: str) -> ResultDetail:
    """Get one result as it was sent, with each judgment and its rationale."""
    return await results.get_result(tx, trial, case_id)


@router.post(
    f"{RESULT}/judgments/{{rubric}}/corrections", status_code=201, dependencies=[require("manager")]
)
async def correct_judgment(
    tx: WriteTx, trial: str, case_id: str, rubric: str, correction: NewCorrection
) -> ExplainedJudgment:
    """Overrule a judgment, or supply one that ended in error. The original stays on record."""
    return await results.correct_judgment(tx, trial, case_id, rubric, correction)
