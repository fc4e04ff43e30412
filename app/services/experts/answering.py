"""What a recipient does: answer, propose, confirm and finish."""

from app.domain.benchmarks.standards import RUBRICS
from app.domain.errors import Conflict, NotFound
from app.domain.experts.answers import ExpertAnswer
from app.domain.experts.artifacts import MAX_ARTIFACTS, Artifact, ArtifactDraft, NewConfirmation
from app.domain.experts.contributions import Contribution, ContributionOverview
from app.domain.experts.labels import StoredLabel
from app.domain.experts.task_screens import TaskScreen
from app.domain.experts.tasks import ExpertTask, TaskItem
from app.services.experts.contributions import case_keys_of, get_overview, lock_ready_task
from app.services.experts.task_screens import conversation_of, direction_of, screen_of
from app.services.runtime import Tx
from app.services.webhooks.events import announce_contribution
from app.storage import assets
from app.storage.experts import artifacts, contributions, expert_answers, labels


async def answer_task(
    tx: Tx, contribution_id: str, number: str | int, answer: ExpertAnswer
) -> TaskScreen:
    """Record an answer, in place of any before it, and show the next Case that lacks one."""
    contribution, task = await lock_ready_task(tx, contribution_id, number)
    place = answer.item_in(task)
    if task.type == "form":
        answer.require_form(task.questions)
    elif direction := await direction_of(tx, task):
        answer.require_preference(allow_tie=direction.allow_tie)
    else:
        await _review(tx, contribution, task, task.items[place], answer)
    await expert_answers.add(tx, contribution_id, task.number, place, answer, tx.actor.name)
    return await screen_of(tx, contribution, task)


async def _review(
    tx: Tx, contribution: Contribution, task: ExpertTask, item: TaskItem, answer: ExpertAnswer
) -> None:
    """Check a case review, and keep its findings as labels."""
    rubrics = await assets.contents(tx, RUBRICS, list(item.pairs))
    answer.require_review([rubric.key for rubric in rubrics], has_response=bool(task.sources))
    if not answer.criteria:
        return
    user, batch = contribution.recipient.user, []
    for rubric, pair in zip(rubrics, item.pairs.values(), strict=True):
        labeller = user or contribution.recipient.name
        batch.append(StoredLabel(pair, labeller, *answer.finding_on(rubric), answer.comment))
    member = user and await contributions.user_reads(tx, user, contribution.project)
    await labels.add(
        tx,
        task.sources[0].trial_id,
        batch,
        made_by="expert",
        source=contribution.id,
        blind=not member,
        author=tx.actor.name,
    )


async def propose_artifact(
    tx: Tx, contribution_id: str, number: str | int, proposal: ArtifactDraft
) -> Artifact:
    contribution, task = await lock_ready_task(tx, contribution_id, number)
    proposed = await artifacts.of_contribution(tx, contribution_id)
    if len(proposed) >= MAX_ARTIFACTS:
        detail = f"A Contribution holds {MAX_ARTIFACTS} artifacts at most. Ask for another."
        raise Conflict("contribution_full", detail)
    proposal.require_known(await case_keys_of(tx, contribution), proposed)
    author = tx.actor.name
    added = await artifacts.add(tx, contribution_id, task.number, proposal, "expert", author)
    # What the expert writes at the Checkpoint itself is confirmed at once.
    if task.type == "checkpoint":
        await artifacts.confirm(tx, added, task.number, NewConfirmation(decision="confirm"), author)
    return Artifact.of(await artifacts.get(tx, contribution_id, added))


async def confirm_artifact(
    tx: Tx, contribution_id: str, number: str | int, artifact_id: str, new: NewConfirmation
) -> Artifact:
    """Confirm, edit or reject. The expert can change their mind until the Checkpoint is over."""
    contribution, task = await lock_ready_task(tx, contribution_id, number)
    if task.type != "checkpoint":
        detail = f"Task {task.number} is not a Checkpoint. Finish it, and confirm at the next one."
        raise Conflict("wrong_task_type", detail)
    proposed = await artifacts.of_contribution(tx, contribution_id)
    artifact = next((a for a in proposed if a.id == artifact_id and a.is_due_at(task.number)), None)
    if artifact is None:
        raise NotFound("artifact at this Checkpoint called", artifact_id)
    artifact.require_same_kind(new.edited)
    if new.edited:
        new.edited.require_known(await case_keys_of(tx, contribution), proposed)
    await artifacts.confirm(tx, artifact_id, task.number, new, tx.actor.name)
    return Artifact.of(await artifacts.get(tx, contribution_id, artifact_id))


async def finish_task(tx: Tx, contribution_id: str, number: str | int) -> ContributionOverview:
    """Freeze the Task's answers, and make the next one ready."""
    contribution, task = await lock_ready_task(tx, contribution_id, number)
    if conversation := await conversation_of(tx, contribution, task):
        conversation.require_not_replying()
    answered = len((await expert_answers.answered(tx, contribution_id))[task.number])
    if answered < task.answers_needed:
        detail = f"{answered} of {task.answers_needed} answers are given. Give the rest first."
        raise Conflict("task_incomplete", detail)
    if task.type == "checkpoint":
        proposed = await artifacts.of_contribution(tx, contribution_id)
        if undecided := sum(artifact.state == "proposed" for artifact in proposed):
            detail = f"Confirm or reject every artifact first ({undecided} left)."
            raise Conflict("task_incomplete", detail)
    await contributions.save(tx, contribution := contribution.finish_task())
    await announce_contribution(tx, contribution)
    await tx.audit(
        contribution.project, "contribution.task_finished", contribution_id, task=task.number
    )
    return await get_overview(tx, contribution_id)
