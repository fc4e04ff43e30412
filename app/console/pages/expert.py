"""An expert's path: from their link, through each Task, to the last Checkpoint."""

from typing import Annotated

from fastapi import APIRouter, Request, Response

from app.api.deps import CurrentCaller, ReadTx
from app.api.forms import validated
from app.console import cookies
from app.console.deps import PUBLIC, Once, SentFields, Visitor, fields_as, require
from app.console.entries import Entries, or_shown_again
from app.console.excerpts import Part, part_of
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.console.task_form import NEW, Place, Pressed, TaskForm
from app.domain.errors import Invalid, Unauthenticated
from app.domain.experts.artifacts import NewConfirmation
from app.domain.experts.contributions import ContributionQuery
from app.domain.experts.conversations import NewExpertMessage
from app.domain.experts.task_screens import TaskScreen
from app.domain.model import Params
from app.services.experts import answering, contributions, interviewing, task_screens
from app.services.runtime import Tx

router = APIRouter(route_class=PageRoute)
CONTRIBUTION = "/console/contributions/{contribution}"
TASK = f"{CONTRIBUTION}/tasks/{{task}}"


class Link(Params):
    secret: str = ""


@router.get("/console/expert", dependencies=[PUBLIC])
async def welcome_expert(
    caller: Visitor, query: Annotated[ContributionQuery, fields_as(ContributionQuery)]
) -> Screen:
    """It never redirects, since the address may end in a new link that only the browser sees."""
    own = None
    if caller:
        async with caller.reading() as tx:
            own = await contributions.list_own_contributions(tx, query)
    return Screen("expert/welcome.html", own=own, dead=False)


@router.post("/console/expert", dependencies=[PUBLIC])
async def open_link(request: Request, form: Annotated[Link, fields_as(Link)]) -> Response:
    try:
        secret, actor = await cookies.sign_in(request, form.secret)
    except Unauthenticated as problem:
        return Screen("expert/welcome.html", problem.status, own=None, dead=True)
    own = actor.contribution
    response = see_other(CONTRIBUTION.format(contribution=own) if own else "/console/expert")
    cookies.set_cookie(request, response, secret)
    return response


@router.get(CONTRIBUTION, dependencies=[require("any")])
async def show_contribution(tx: ReadTx, contribution: str) -> Screen:
    overview = await contributions.get_overview(tx, contribution)
    reach = await contributions.recipient_statuses(tx, [overview])
    return Screen("expert/overview.html", contribution=overview, reach=reach[overview.id])


@router.get(TASK, dependencies=[require("any")])
async def show_task(
    tx: ReadTx, contribution: str, task: str, place: Annotated[Place, fields_as(Place)]
) -> Screen:
    screen = await task_screens.get_screen(tx, contribution, task, place.shown)
    return await _task_screen(tx, TaskForm(screen, Entries()), place)


@router.post(TASK, dependencies=[require("any")])
async def work_on_task(
    caller: CurrentCaller,
    once: Once,
    contribution: str,
    task: str,
    place: Annotated[Place, fields_as(Place)],
    pressed: Annotated[Pressed, fields_as(Pressed)],
    fields: SentFields,
) -> Response:
    async def read(tx: Tx) -> TaskForm:
        screen = await task_screens.get_screen(tx, contribution, task, place.shown)
        screen.contribution.require_ready(screen.number)
        return TaskForm(screen, Entries(fields))

    async def press(tx: Tx) -> Response:
        await contributions.lock_as_recipient(tx, contribution)
        return await _press(tx, await read(tx), pressed, place)

    async def show(tx: Tx) -> Screen:
        return await _task_screen(tx, await read(tx), place)

    return await or_shown_again(caller, once(press), show)


async def _press(tx: Tx, form: TaskForm, pressed: Pressed, place: Place) -> Response:
    """A button either leaves the rest of the page as it is, or saves all of it and moves on."""
    screen = form.screen
    contribution, task = screen.contribution.id, screen.number
    after = Place(shown=pressed.show or place.shown, part=pressed.turn_to or place.part)
    if pressed.do == "add":
        await answering.propose_artifact(tx, contribution, task, form.draft_on(NEW))
        return await _stay(tx, screen, form.entries.without(NEW), after)
    if artifact := pressed.keep or pressed.leave_out:
        await _decide(tx, form, artifact, keep=bool(pressed.keep))
        return await _stay(tx, screen, form.entries.without(artifact), after)
    # Turning hides fields only where each Case has its answer, or each suggestion its wording.
    hides_fields = screen.is_by_case if pressed.show else screen.type == "checkpoint"
    if (pressed.show or pressed.turn_to) and not hides_fields:
        return await _stay(tx, screen, form.entries, after)

    saved = await _save(tx, form, pressed)
    if pressed.do == "save" and screen.is_by_case and saved.answered < saved.answers_needed:
        # After the last Case it stays, since going back to the first would look like a restart.
        after = Place()
    # A message that has just gone is answered first, as the reply may hold suggestions.
    if pressed.do == "finish" and not form.message.strip():
        overview = await answering.finish_task(tx, contribution, task)
        if overview.next_task:
            return _task_page(contribution, overview.next_task, Place())
        return see_other(CONTRIBUTION.format(contribution=contribution))
    return _task_page(contribution, task, after)


async def _save(tx: Tx, form: TaskForm, pressed: Pressed) -> TaskScreen:
    screen = form.screen
    contribution, task = screen.contribution.id, screen.number
    for artifact in form.reworded:
        await _decide(tx, form, artifact.id, keep=artifact.state != "withdrawn")
    if form.has_suggestion:
        await answering.propose_artifact(tx, contribution, task, form.draft_on(NEW))
    if form.has_new_answer or (pressed.do == "save" and not screen.answer):
        _require_choices(form)
        return await answering.answer_task(tx, contribution, task, form.answer)
    if form.message.strip():
        message = validated(NewExpertMessage, text=form.message)
        return await interviewing.send_message(tx, contribution, task, message)
    if pressed.do == "send":
        raise Invalid.at("message", "missing", "Write your message first.")
    if pressed.do == "reply":
        return await interviewing.request_reply(tx, contribution, task)
    return screen


def _require_choices(form: TaskForm) -> None:
    """The service's refusal would name keys and sides that the expert has never seen."""
    item = form.screen.item
    if not (form.screen.is_by_case and item and item.responses):
        return
    whole = "preferred" if form.screen.direction else "verdict"
    for name in [f"criterion:{criterion.key}" for criterion in item.criteria] or [whole]:
        if not form.entries.text(name):
            message = "Answer each question about this example first. You can choose Not sure."
            raise Invalid.at(name, "incomplete_answer", message)


async def _decide(tx: Tx, form: TaskForm, artifact: str, *, keep: bool) -> None:
    """A new wording is recorded even when the suggestion is left out, so it can be taken back."""
    is_reworded = artifact in [one.id for one in form.reworded]
    # Emptying a suggestion is one way to begin leaving it out.
    is_edited = is_reworded and (keep or form.entries.on(artifact).text("text").strip())
    edited = form.draft_on(artifact) if is_edited else None
    where = (form.screen.contribution.id, form.screen.number, artifact)
    if keep or edited:
        confirmation = NewConfirmation(decision="confirm", edited=edited)
        await answering.confirm_artifact(tx, *where, confirmation)
    if not keep:
        await answering.confirm_artifact(tx, *where, NewConfirmation(decision="reject"))


async def _stay(tx: Tx, before: TaskScreen, entries: Entries, place: Place) -> Response:
    contribution, task = before.contribution.id, before.number
    # Whether a wording is new is judged by the page that was sent.
    unsaved = TaskForm(before, entries)
    if not unsaved.has_unsaved:
        return _task_page(contribution, task, place)
    screen = await task_screens.get_screen(tx, contribution, task, place.shown)
    if unsaved.reworded:
        place = place.but(part=_part_of_suggestions(before, place).number)
    return await _task_screen(tx, TaskForm(screen, entries), place)


def _part_of_suggestions(screen: TaskScreen, place: Place) -> Part:
    """A Checkpoint opens at the first that is undecided, and any other Task at the newest."""
    states = [artifact.state for artifact in screen.artifacts]
    is_due = screen.type == "checkpoint" and "proposed" in states
    around = states.index("proposed") if is_due else len(states) - 1
    return part_of(str(place.part), screen.artifacts, 20, around)


async def _task_screen(tx: Tx, form: TaskForm, place: Place) -> Screen:
    return Screen(
        "expert/task.html",
        screen=form.screen,
        contribution=await contributions.get_overview(tx, form.screen.contribution.id),
        form=form,
        entries=form.entries,
        reworded=[artifact.id for artifact in form.reworded],
        place=place,
        part=_part_of_suggestions(form.screen, place),
    )


def _task_page(contribution: str, task: str | int, place: Place) -> Response:
    return see_other(url(TASK.format(contribution=contribution, task=task), **dict(place)))
