from app.api.operations import Routes
from app.domain.runs.runs import RunPreview, RunPreviewQuery
from app.domain.runs.submissions import Completion, NewRun, NewTrial, Receipt, ResultBatch
from app.services.runs import representatives, submissions
from app.services.runtime import Tx

routes = Routes("Submission")

_IN_FULL = Completion()


@routes.post("/v1/benchmark-versions/{version}/runs", "submitter", status=201, needs_key=True)
async def create_run(tx: Tx, version: str, new: NewRun) -> Receipt:
    """Create a Run and its first Trial from a batch of results, or create nothing."""
    return await submissions.create_run(tx, version, new)


@routes.get("/v1/benchmark-versions/{version}/run-preview", "submitter")
async def preview_run(tx: Tx, version: str, query: RunPreviewQuery) -> RunPreview:
    """Whether such a Run would be accepted, and used for score, if it were created now."""
    return await representatives.preview_run(tx, version, query.plan)


@routes.post("/v1/runs/{run}/trials", "submitter", status=201, needs_key=True)
async def add_trial(tx: Tx, run: str, new: NewTrial) -> Receipt:
    """Begin another pass over the Cases: a repeat, or one that corrects responses."""
    return await submissions.add_trial(tx, run, new)


@routes.post(
    "/v1/trials/{trial}/results",
    "submitter",
    status=201,
    needs_key=True,
    together=submissions.add_batches,
)
async def add_results(tx: Tx, trial: str, batch: ResultBatch) -> Receipt:
    """Add a batch, which is accepted whole or refused whole.

    A result that is identical to the accepted one counts as unchanged. A different one is a 409.
    """
    return await submissions.add_results(tx, trial, batch)


@routes.post("/v1/trials/{trial}/complete", "submitter")
async def complete_trial(tx: Tx, trial: str, completion: Completion = _IN_FULL) -> Receipt:
    """Freeze the Trial and queue its evaluation. With Cases absent it needs `allow_partial`."""
    return await submissions.complete_trial(tx, trial, completion)
