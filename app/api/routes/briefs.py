from fastapi import Request

from app.api.operations import Routes
from app.domain.agents.agent_tasks import AgentTask, TaskRequest
from app.domain.agents.briefs import BriefVersion, Memo, NewBrief, NewMemo
from app.domain.paging import Page, Paging
from app.services.agents import agent_tasks, briefs, memos
from app.services.runtime import Tx

routes = Routes("Briefs and agent tasks")
BRIEF = "/v1/projects/{project}/brief"
MEMO = "/v1/projects/{project}/memo"

_WHOLE_BENCHMARK = TaskRequest()


@routes.put(BRIEF, "editor")
async def publish_brief(tx: Tx, project: str, new: NewBrief) -> BriefVersion:
    """Append a version of the Agent Brief. Unchanged text is a no-op."""
    return await briefs.publish_brief(tx, project, new)


@routes.get(BRIEF, "viewer")
async def get_brief(tx: Tx, project: str) -> BriefVersion:
    """The Agent Brief in force, or 404 if there is none."""
    return await briefs.get_brief(tx, project)


@routes.get(f"{BRIEF}/history", "viewer")
async def list_brief_history(tx: Tx, project: str, paging: Paging) -> Page[BriefVersion]:
    """Every version of the Agent Brief, newest first."""
    return await briefs.list_briefs(tx, project, paging)


@routes.post(f"{BRIEF}/retire", "editor")
async def retire_brief(tx: Tx, project: str) -> BriefVersion:
    """Stop giving agents a Brief. Its versions stay readable."""
    return await briefs.retire_brief(tx, project)


@routes.put(MEMO, "manager")
async def save_memo(tx: Tx, project: str, new: NewMemo) -> Memo:
    """Replace the Project Memo, which never enters a prompt, a task or an agent's context."""
    return await memos.save_memo(tx, project, new)


@routes.get(MEMO, "manager")
async def get_memo(tx: Tx, project: str) -> Memo:
    """The managers' notes on running the Project."""
    return await memos.get_memo(tx, project)


@routes.post("/v1/benchmark-versions/{version}/agent-task", "viewer", writes=False)
async def compose_agent_task(
    tx: Tx, version: str, request: Request, task: TaskRequest = _WHOLE_BENCHMARK
) -> AgentTask:
    """Text that has your own coding agent improve the application. It creates no record."""
    return await agent_tasks.compose_task(tx, version, task, str(request.base_url).rstrip("/"))
