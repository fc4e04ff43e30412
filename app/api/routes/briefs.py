from fastapi import APIRouter, Request

from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.agents.agent_tasks import AgentTask, TaskRequest
from app.domain.agents.briefs import BriefVersion, Memo, NewBrief, NewMemo
from app.domain.paging import Page, Paging
from app.services.agents import agent_tasks, briefs, memos
from app.storage.agents import memos as stored_memos

router = APIRouter(tags=["Briefs and agent tasks"], route_class=Route)
BRIEF = "/v1/projects/{project}/brief"
MEMO = "/v1/projects/{project}/memo"

_WHOLE_BENCHMARK = TaskRequest()


@router.put(BRIEF, dependencies=[require("editor")])
async def publish_brief(tx: WriteTx, project: str, new: NewBrief) -> BriefVersion:
    """Append a version of the Agent Brief. Unchanged text is a no-op."""
    return await briefs.publish_brief(tx, project, new)


@router.get(BRIEF, dependencies=[require("viewer")])
async def get_brief(tx: ReadTx, project: str) -> BriefVersion:
    """Get the Agent Brief in force. The answer is 404 if there is none."""
    return await briefs.get_brief(tx, project)


@router.get(f"{BRIEF}/history", dependencies=[require("viewer")])
async def list_brief_history(
    tx: ReadTx, project: str, paging: InQuery[Paging]
) -> Page[BriefVersion]:
    """List every version of the Agent Brief, newest first."""
    return await briefs.list_briefs(tx, project, paging)


@router.post(f"{BRIEF}/retire", dependencies=[require("editor")])
async def retire_brief(tx: WriteTx, project: str) -> BriefVersion:
    """Stop giving agents a Brief. Its versions stay readable."""
    return await briefs.retire_brief(tx, project)


@router.put(MEMO, dependencies=[require("manager")])
async def save_memo(tx: WriteTx, project: str, new: NewMemo) -> Memo:
    """Replace the Project Memo, which never enters a prompt, a task or an agent's context."""
    return await memos.save_memo(tx, project, new)


@router.get(MEMO, dependencies=[require("manager")])
async def get_memo(tx: ReadTx, project: str) -> Memo:
    """Get the Project Memo, which holds the managers' notes on running the Project."""
    return await stored_memos.get(tx, project)


@router.post("/v1/benchmark-versions/{version}/agent-task", dependencies=[require("viewer")])
async def compose_agent_task(
    tx: ReadTx, version: str, request: Request, task: TaskRequest = _WHOLE_BENCHMARK
) -> AgentTask:
    """Compose a task that has your own coding agent improve the application. Nothing is stored."""
    return await agent_tasks.compose_task(tx, version, task, str(request.base_url).rstrip("/"))
