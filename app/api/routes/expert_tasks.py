"""A recipient has no role, so their routes leave it to the service to say who may."""

from fastapi import APIRouter

from app.api.deps import CurrentCaller, InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.experts.answers import ExpertAnswer
from app.domain.experts.artifacts import Artifact, ArtifactDraft, NewConfirmation
from app.domain.experts.contributions import ContributionOverview
from app.domain.experts.conversations import NewExpertMessage
from app.domain.experts.reconciliations import ArtifactQuery, NewReconciliation, QueuedArtifact
from app.domain.experts.task_screens import TaskRecord, TaskScreen, TaskScreenQuery
from app.domain.paging import Page
from app.services.experts import answering, interviewing, reconciling, task_screens
from app.storage.experts import artifacts as stored_artifacts

router = APIRouter(tags=["Expert Contributions"], route_class=Route)
CONTRIBUTION = "/v1/contributions/{contribution}"
TASK = f"{CONTRIBUTION}/tasks/{{task}}"


@router.get(TASK, dependencies=[require("any")])
async def get_expert_task(
    caller: CurrentCaller, contribution: str, task: str, query: InQuery[TaskScreenQuery]
) -> TaskScreen:
    """As the recipient or a member, get a Task by its number, as its Review Screen shows it."""
    return await task_screens.wait_for_screen(caller, contribution, task, query)


@router.post(f"{TASK}/answers", status_code=201, dependencies=[require("any")])
async def answer_expert_task(
    tx: WriteTx, contribution: str, task: str, answer: ExpertAnswer
) -> TaskScreen:
    """As the recipient, answer a form or one Case. Answering again replaces the answer."""
    return await answering.answer_task(tx, contribution, task, answer)


@router.post(f"{TASK}/messages", status_code=201, dependencies=[require("any")])
async def send_expert_message(
    tx: WriteTx, contribution: str, task: str, message: NewExpertMessage
) -> TaskScreen:
    """As the recipient, speak in a chat or an interview. Read the Task with `wait` for a reply."""
    return await interviewing.send_message(tx, contribution, task, message)


@router.post(f"{TASK}/reply", dependencies=[require("any")])
async def request_interviewer_reply(tx: WriteTx, contribution: str, task: str) -> TaskScreen:
    """As the recipient, have the model open the conversation, or try again after a fault."""
    return await interviewing.request_reply(tx, contribution, task)


@router.post(f"{TASK}/artifacts", status_code=201, dependencies=[require("any")])
async def propose_artifact(
    tx: WriteTx, contribution: str, task: str, proposal: ArtifactDraft
) -> Artifact:
    """As the recipient, propose a Policy, a Rubric, a Case or an observation in plain words."""
    return await answering.propose_artifact(tx, contribution, task, proposal)


@router.post(
    f"{TASK}/artifacts/{{artifact}}/confirmations", status_code=201, dependencies=[require("any")]
)
async def confirm_artifact(
    tx: WriteTx, contribution: str, task: str, artifact: str, confirmation: NewConfirmation
) -> Artifact:
    """As the recipient, at a Checkpoint, confirm, edit or reject an artifact."""
    return await answering.confirm_artifact(tx, contribution, task, artifact, confirmation)


@router.post(f"{TASK}/finish", dependencies=[require("any")])
async def finish_expert_task(tx: WriteTx, contribution: str, task: str) -> ContributionOverview:
    """As the recipient, freeze a Task. A Checkpoint's confirmed artifacts go to the managers."""
    return await answering.finish_task(tx, contribution, task)


@router.get(f"{TASK}/record", dependencies=[require("viewer")])
async def get_expert_task_record(tx: ReadTx, contribution: str, task: str) -> TaskRecord:
    """Get what a Task pinned and all that was said in it, with candidates named and unshuffled."""
    return await task_screens.get_record(tx, contribution, task)


@router.get("/v1/projects/{project}/artifacts", dependencies=[require("viewer")])
async def list_artifacts(
    tx: ReadTx, project: str, query: InQuery[ArtifactQuery]
) -> Page[QueuedArtifact]:
    """List contributed artifacts, oldest first. The default is those that wait for a manager."""
    return await stored_artifacts.page(tx, project, query)


@router.post(
    f"{CONTRIBUTION}/artifacts/{{artifact}}/reconciliation",
    status_code=201,
    dependencies=[require("manager")],
)
async def reconcile_artifact(
    tx: WriteTx, contribution: str, artifact: str, reconciliation: NewReconciliation
) -> QueuedArtifact:
    """Accept, merge or reject a submitted artifact. What is published names its Contribution."""
    return await reconciling.reconcile_artifact(tx, contribution, artifact, reconciliation)
