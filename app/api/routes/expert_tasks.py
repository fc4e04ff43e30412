"""A recipient has no role, so their routes leave it to the service to say who may."""

from app.api.operations import Routes
from app.domain.experts.answers import ExpertAnswer
from app.domain.experts.artifacts import Artifact, ArtifactDraft, NewConfirmation
from app.domain.experts.contributions import ContributionOverview
from app.domain.experts.conversations import NewExpertMessage
from app.domain.experts.reconciliations import ArtifactQuery, NewReconciliation, QueuedArtifact
from app.domain.experts.task_screens import TaskRecord, TaskScreen, TaskScreenQuery
from app.domain.paging import Page
from app.services.experts import answering, interviewing, reconciling, task_screens
from app.services.runtime import Caller, Tx

routes = Routes("Expert Contributions")
CONTRIBUTION = "/v1/contributions/{contribution}"
TASK = f"{CONTRIBUTION}/tasks/{{task}}"


@routes.get(TASK, None)
async def get_expert_task(
    caller: Caller, contribution: str, task: str, query: TaskScreenQuery
) -> TaskScreen:
    """For the recipient or a member: a Task by its number, as far as its Review Screen allows."""
    return await task_screens.wait_for_screen(caller, contribution, task, query)


@routes.post(f"{TASK}/answers", None, status=201)
async def answer_expert_task(
    tx: Tx, contribution: str, task: str, answer: ExpertAnswer
) -> TaskScreen:
    """As the recipient, answer a form or one Case. Answering again replaces the answer."""
    return await answering.answer_task(tx, contribution, task, answer)


@routes.post(f"{TASK}/messages", None, status=201)
async def send_expert_message(
    tx: Tx, contribution: str, task: str, message: NewExpertMessage
) -> TaskScreen:
    """As the recipient, speak in a chat or an interview. Read the Task with `wait` for a reply."""
    return await interviewing.send_message(tx, contribution, task, message)


@routes.post(f"{TASK}/reply", None)
async def request_interviewer_reply(tx: Tx, contribution: str, task: str) -> TaskScreen:
    """As the recipient, have the model open the conversation, or try again after a fault."""
    return await interviewing.request_reply(tx, contribution, task)


@routes.post(f"{TASK}/artifacts", None, status=201)
async def propose_artifact(
    tx: Tx, contribution: str, task: str, proposal: ArtifactDraft
) -> Artifact:
    """As the recipient, propose a Policy, a Rubric, a Case or an observation in plain words."""
    return await answering.propose_artifact(tx, contribution, task, proposal)


@routes.post(f"{TASK}/artifacts/{{artifact}}/confirmations", None, status=201)
async def confirm_artifact(
    tx: Tx, contribution: str, task: str, artifact: str, confirmation: NewConfirmation
) -> Artifact:
    """As the recipient, at a Checkpoint, confirm, edit or reject an artifact."""
    return await answering.confirm_artifact(tx, contribution, task, artifact, confirmation)


@routes.post(f"{TASK}/finish", None)
async def finish_expert_task(tx: Tx, contribution: str, task: str) -> ContributionOverview:
    """As the recipient, freeze a Task. A Checkpoint's confirmed artifacts go to the managers."""
    return await answering.finish_task(tx, contribution, task)


@routes.get(f"{TASK}/record", "viewer")
async def get_expert_task_record(tx: Tx, contribution: str, task: str) -> TaskRecord:
    """What a Task pinned and all that was said in it, with candidates named and unshuffled."""
    return await task_screens.get_record(tx, contribution, task)


@routes.get("/v1/projects/{project}/artifacts", "viewer")
async def list_artifacts(tx: Tx, project: str, query: ArtifactQuery) -> Page[QueuedArtifact]:
    """Contributed artifacts, oldest first. By default, those that wait for a manager."""
    return await reconciling.list_artifacts(tx, project, query)


@routes.post(f"{CONTRIBUTION}/artifacts/{{artifact}}/reconciliation", "manager", status=201)
async def reconcile_artifact(
    tx: Tx, contribution: str, artifact: str, reconciliation: NewReconciliation
) -> QueuedArtifact:
    """Accept, merge or reject a submitted artifact. What is published names its Contribution."""
    return await reconciling.reconcile_artifact(tx, contribution, artifact, reconciliation)
