from contextlib import suppress

from fastapi import APIRouter, Request, Response
from fastapi.datastructures import State

from app.api.bodies import ReadRequest
from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.group_commit import GroupCommit
from app.api.idempotency import KEY_REQUIRED
from app.api.route import Action, Handler, Route
from app.domain.errors import Conflict, Forbidden, Invalid, NotFound
from app.domain.runs.runs import RunPreview, RunPreviewQuery
from app.domain.runs.submissions import Completion, NewRun, NewTrial, Receipt, ResultBatch
from app.services import idempotency
from app.services.idempotency import Keyed
from app.services.runs import representatives, submissions
from app.services.runtime import Tx

router = APIRouter(tags=["Submission"], route_class=Route)

_IN_FULL = Completion()
_group_commit: GroupCommit[tuple[Keyed, ResultBatch], bytes] = GroupCommit()
_authorizations: GroupCommit[Request, State] = GroupCommit()


class ResultsRoute(Route):
    """Small batches that are waiting for the same Trial commit together."""

    async def run(self, handler: Handler, unread: Request) -> Response:
        """Authorize a caller's waiting requests together, by a read that begins after all came."""

        async def authorize(group: list[Request]) -> list[State]:
            await self.access(group[0])
            return [group[0].state] * len(group)

        host = unread.client and unread.client.host
        key = unread.headers.get("authorization"), host, unread.scope["path"]
        # If the caller is refused, each request is then authorized alone, for its own log line.
        with suppress(Forbidden, NotFound):
            first, own = await _authorizations.submit(key, unread, authorize), unread.state
            own.caller, own.project, own.access = first.caller, first.project, first.access
        return await super().run(handler, unread)

    async def run_once(self, request: ReadRequest, keyed: Keyed, act: Action) -> Response:
        caller, project, batch = request.state.caller, request.state.project, request.model
        trial = request.path_params["trial"]
        assert isinstance(batch, ResultBatch)

        async def commit(group: list[tuple[Keyed, ResultBatch]]) -> list[bytes]:
            async def add(tx: Tx) -> list[bytes]:
                receipts = await submissions.add_batches(tx, trial, [one for _, one in group])
                return [self.record(self.response_of(receipt)) for receipt in receipts]

            return await idempotency.all_once(caller, project, [key for key, _ in group], add)

        # A batch that completes the Trial would end it for the rest of its group too.
        if not (batch.complete or request.is_large):
            # If any batch is refused or repeated, each is then run alone to get its own answer.
            with suppress(Conflict, Invalid):
                key = trial, caller.actor.token_id
                answer = await _group_commit.submit(key, (keyed, batch), commit)
                return Response(answer, self.status_code or 200, media_type="application/json")
        return await super().run_once(request, keyed, act)


@router.post(
    "/v1/benchmark-versions/{version}/runs",
    status_code=201,
    dependencies=[require("submitter"), KEY_REQUIRED],
)
async def create_run(tx: WriteTx, version: str, new: NewRun) -> Receipt:
    """Create a Run and its first Trial from a batch of results, or create nothing."""
    return await submissions.create_run(tx, version, new)


@router.get("/v1/benchmark-versions/{version}/run-preview", dependencies=[require("submitter")])
async def preview_run(tx: ReadTx, version: str, query: InQuery[RunPreviewQuery]) -> RunPreview:
    """Check whether such a Run would be accepted, and used for score, if it were created now."""
    return await representatives.preview_run(tx, version, query.plan)


@router.post(
    "/v1/runs/{run}/trials", status_code=201, dependencies=[require("submitter"), KEY_REQUIRED]
)
async def add_trial(tx: WriteTx, run: str, new: NewTrial) -> Receipt:
    """Begin another pass over the Cases: a repeat, or one that corrects responses."""
    return await submissions.add_trial(tx, run, new)


async def add_results(tx: WriteTx, trial: str, batch: ResultBatch) -> Receipt:
    """Add a batch, which is accepted whole or refused whole.

    A result that is identical to the accepted one counts as unchanged. A different one is a 409.
    """
    return await submissions.add_results(tx, trial, batch)


router.add_api_route(
    "/v1/trials/{trial}/results",
    add_results,
    methods=["POST"],
    status_code=201,
    dependencies=[require("submitter"), KEY_REQUIRED],
    route_class_override=ResultsRoute,
)


@router.post("/v1/trials/{trial}/complete", dependencies=[require("submitter")])
async def complete_trial(tx: WriteTx, trial: str, completion: Completion = _IN_FULL) -> Receipt:
    """Freeze the Trial and queue its evaluation. With Cases absent it needs `allow_partial`."""
    return await submissions.complete_trial(tx, trial, completion)
