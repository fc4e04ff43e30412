"""Chat and interview turns. The expert's message is stored at once, and a job gets the reply."""

import asyncio
from collections.abc import Callable
from functools import partial

from app.domain.benchmarks.cases import Case
from app.domain.errors import Conflict
from app.domain.experts.artifacts import MAX_ARTIFACTS, policies_among
from app.domain.experts.contributions import Contribution, name_pattern
from app.domain.experts.conversations import Conversation, NewExpertMessage, ReplyToExpert, TurnKind
from app.domain.experts.interview_prompt import Reply, interview_chat
from app.domain.experts.review_screens import ReviewScreen, ShownCase
from app.domain.experts.task_screens import TaskScreen
from app.domain.experts.tasks import ExpertTask
from app.domain.models.providers import Blocked, CallFailed, Chat
from app.services.agents.briefs import current_brief
from app.services.experts.contributions import lock_ready_task, tasks_of
from app.services.experts.task_screens import conversation_of, review_screen_of, screen_of
from app.services.runtime import Tx
from app.services.work import JobContext, save_answers
from app.storage import assets, notifications
from app.storage.experts import artifacts, contributions, expert_answers


async def send_message(
    tx: Tx, contribution_id: str, number: str | int, message: NewExpertMessage
) -> TaskScreen:
    contribution, task = await lock_ready_task(tx, contribution_id, number)
    conversation = await _conversation(tx, contribution, task)
    conversation.require_not_replying()
    conversation.require_room()
    await _queue_model_reply(tx, contribution, task, "expert", message.text)
    return await screen_of(tx, contribution, task)


async def request_reply(tx: Tx, contribution_id: str, number: str | int) -> TaskScreen:
    """Have the model open the conversation, or try again. With nothing to do, nothing changes."""
    contribution, task = await lock_ready_task(tx, contribution_id, number)
    if (await _conversation(tx, contribution, task)).lacks_reply:
        await _queue_model_reply(tx, contribution, task, "request", "")
    return await screen_of(tx, contribution, task)


async def _conversation(tx: Tx, contribution: Contribution, task: ExpertTask) -> Conversation:
    if conversation := await conversation_of(tx, contribution, task):
        return conversation
    raise Conflict("wrong_task_type", f"Task {task.number} is not a chat or an interview.")


async def _queue_model_reply(
    tx: Tx, contribution: Contribution, task: ExpertTask, kind: TurnKind, text: str
) -> None:
    await expert_answers.add_turn(tx, contribution.id, task.number, kind, text, tx.actor.name)
    await tx.enqueue(contribution.project, contribution.id, [ReplyToExpert(number=task.number)])


async def reply_to_expert(context: JobContext, payload: ReplyToExpert) -> None:
    async with context.reading() as tx:
        chat, read = await _prepare(tx, context.job.subject, payload.number)

    async def store(reply: Reply, tx: Tx) -> None:
        await contributions.get(tx, context.job.subject, lock=True)
        author = f"model:{chat.provider}/{chat.model}"
        await _add_proposals(tx, context.job.subject, payload.number, reply, author)
        await _end_turn(context, tx, "model", reply.message, author)

    try:
        async with context.runtime.gateway.meter(context.job.project) as meter:
            reply = await meter.ask(chat, read)
        await save_answers(context, partial(store, reply))
    except (Blocked, CallFailed) as fault:
        await record_fault(context, str(fault))


async def record_fault(context: JobContext, fault: str) -> None:
    async with context.writing() as tx:
        await contributions.get(tx, context.job.subject, lock=True)
        await _end_turn(context, tx, "fault", fault, tx.actor.name)


async def _end_turn(context: JobContext, tx: Tx, kind: TurnKind, text: str, author: str) -> None:
    number = ReplyToExpert.of(context.job.payload).number
    await expert_answers.add_turn(tx, context.job.subject, number, kind, text, author)
    await notifications.notify(tx, context.job.subject)
    await context.finish(tx)


async def _prepare(
    tx: Tx, contribution_id: str, number: int
) -> tuple[Chat, Callable[[str], Reply]]:
    """Build the call and its reader. Candidates' names are kept from the model."""
    contribution = await contributions.get(tx, contribution_id)
    tasks = await tasks_of(tx, contribution)
    task, interviewer = tasks[number - 1], await contributions.interviewer(tx, contribution_id)
    assert interviewer is not None
    screen = await review_screen_of(tx, task)
    cases = await assets.documents(tx, [item.case_id for item in task.items])
    brief = await current_brief(tx, contribution.project)
    candidates = name_pattern({source.candidate for one in tasks for source in one.sources})
    background = {
        "objective": contribution.objective,
        "instructions": task.instructions,
        "questions": [question.prompt for question in task.questions],
        "brief": brief and candidates.sub("[a candidate]", brief.text),
        "attachments": await contributions.attachments(tx, contribution_id),
        "cases": await asyncio.to_thread(_shown, screen, cases),
        "earlier_answers": await _earlier_answers(tx, contribution, tasks[: number - 1]),
    }
    proposed = [a.current for a in await artifacts.of_contribution(tx, contribution_id)]
    conversation = await _conversation(tx, contribution, task)
    keys = [item.key for item in task.items]
    return await asyncio.to_thread(
        interview_chat, interviewer, task.type, background, proposed, conversation, keys
    )


def _shown(screen: ReviewScreen, cases: list[bytes]) -> list[ShownCase]:
    return [screen.show(Case.model_validate_json(case)) for case in cases]


async def _earlier_answers(
    tx: Tx, contribution: Contribution, tasks: list[ExpertTask]
) -> list[dict[str, object]]:
    earlier: list[dict[str, object]] = []
    for task in tasks:
        given = await expert_answers.given(tx, contribution.id, task.number)
        answers = [one.answer.model_dump(exclude_none=True) for one in given if one.in_force]
        conversation = await conversation_of(tx, contribution, task)
        said = [{turn.kind: turn.text} for turn in conversation.messages] if conversation else []
        questions = [question.prompt for question in task.questions]
        earlier.append({"task": task.title, "questions": questions, "answers": answers + said})
    return [task for task in earlier if task["answers"]]


async def _add_proposals(
    tx: Tx, contribution_id: str, number: int, reply: Reply, author: str
) -> None:
    proposed = await artifacts.of_contribution(tx, contribution_id)
    known = {(p.kind, p.text) for a in proposed for p in (a.proposal, a.current)}
    policies = {policy.current.text: policy.id for policy in policies_among(proposed)}
    # Policies are added first, so that a Rubric finds the one that came with it.
    in_order = sorted(reply.proposals, key=lambda one: one[0].kind != "policy")
    for proposal, under in in_order[: MAX_ARTIFACTS - len(proposed)]:
        if (proposal.kind, proposal.text) not in known:
            known.add((proposal.kind, proposal.text))
            placed = proposal.but(policy=policies.get(under or ""))
            added = await artifacts.add(tx, contribution_id, number, placed, "model", author)
            policies |= {proposal.text: added} if proposal.kind == "policy" else {}
