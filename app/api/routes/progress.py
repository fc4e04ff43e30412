from typing import Annotated, Any

from fastapi import APIRouter, Header, Request, Response
from fastapi.responses import StreamingResponse
from pydantic import Field

from app.api.deps import InQuery, require
from app.api.progress_streams import MEDIA_TYPE, ProgressStream
from app.api.route import Route
from app.domain.model import Params
from app.services.goals import progress

router = APIRouter(tags=["Progress"], route_class=Route, dependencies=[require("viewer")])

LastEventId = Annotated[
    str | None,
    Header(alias="Last-Event-ID", description="The `id` of the last event that was received."),
]


class StreamQuery(Params):
    wait: float | None = Field(None, ge=0, le=86400)
    """Close the stream after this many seconds. By default it stays open until the work ends."""


def _events(state: str, **more: str) -> dict[str, Any]:
    """Describe a stream. `x-events` maps each event's name to the schema of its data."""
    names = {"progress": state, "end": state, **more, "problem": "ProblemDocument"}
    schemas = {name: {"$ref": f"#/components/schemas/{schema}"} for name, schema in names.items()}
    listed = ", ".join(f"`{name}` ({schema})" for name, schema in names.items())
    stream = {
        "description": f"Server-sent events with JSON data: {listed}.",
        "content": {MEDIA_TYPE: {"schema": {"type": "string"}}},
        "x-events": schemas,
    }
    finished = {"description": "The work has ended, and `Last-Event-ID` is that of its `end`."}
    return {"response_class": StreamingResponse, "responses": {200: stream, 204: finished}}


@router.get("/v1/trials/{trial}/progress", **_events("Trial"))
async def stream_trial_progress(
    request: Request, trial: str, query: InQuery[StreamQuery], last_id: LastEventId = None
) -> Response:
    """Stream a Trial in `progress` events as it changes, and in `end` once it is evaluated."""
    return await ProgressStream(request, trial, progress.read_trial, last_id).respond(query.wait)


@router.get("/v1/run-groups/{run_group}/progress", **_events("RunGroupReport"))
async def stream_run_group_progress(
    request: Request, run_group: str, query: InQuery[StreamQuery], last_id: LastEventId = None
) -> Response:
    """Stream a Run Group in `progress` events, and in `end` once it is stopped or evaluated."""
    stream = ProgressStream(request, run_group, progress.read_run_group, last_id)
    return await stream.respond(query.wait)


@router.get("/v1/goals/{goal}/progress", **_events("Goal", activity="GoalEvent"))
async def stream_goal_progress(
    request: Request, goal: str, query: InQuery[StreamQuery], last_id: LastEventId = None
) -> Response:
    """Stream a Goal in `progress` events and its own events as `activity`, until its `end`."""
    return await ProgressStream(request, goal, progress.read_goal, last_id).respond(query.wait)
