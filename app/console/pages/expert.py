"""An expert's path: from their link, through each Task, to the last Checkpoint."""

from typing import Literal

from fastapi import Request, Response
from pydantic import Field, ValidationError

from app.console import cookies
from app.console.inputs import Fields, validated
from app.console.rendering import Screen, see_other, url
from app.console.routing import Answer, Pages
from app.domain.errors import Invalid, Unauthenticated, causes_of
from app.domain.experts.answers import ExpertAnswer
from app.domain.experts.artifacts import ArtifactDraft, NewConfirmation
from app.domain.experts.contributions import ContributionQuery
from app.domain.experts.conversations import NewExpertMessage
from app.domain.model import Params, Ref
from app.services.experts import answering, contributions, interviewing, task_screens
from app.services.runtime import Caller, Tx

pages = Pages()
CONTRIBUTION = "/console/contributions/{contribution}"
TASK = f"{CONTRIBUTION}/tasks/{{task}}"


class Link(Params):
    secret: str = ""


class Place(Params):
    shown: Ref | None = None
    """The Case that is on the screen."""


class AnswerForm(Params):
    case: str | None = None
    verdict: str | None = None
    expected: str | None = None
    preferred: str | None = None
    comment: str | None = None


class Message(Place):
    text: str = ""


class DraftForm(Place):
    kind: str = ""
    text: str = ""
    cases: list[str] = Field(default_factory=list)
    policy: str | None = None
    unwanted: bool = False
    critical: bool = False
    expected: str | None = None

    def draft(self) -> ArtifactDraft:
        try:
            return ArtifactDraft.fitted(dict(self))
        except ValidationError as error:
            raise Invalid.of(causes_of(error.errors(include_input=False))) from None


class ConfirmationForm(DraftForm):
    decision: Literal["confirm", "reject"]
    part: int | None = None
    """The page of suggestions that the expert has turned to."""


def _task_page(contribution: str, task: str | int, **query: object) -> Response:
    return see_other(url(TASK.format(contribution=contribution, task=task), **query))


@pages.get("/console/expert", "public")
async def welcome_expert(caller: Caller | None, query: ContributionQuery) -> Screen:
    """It never redirects, since the address may end in a new link that only the browser sees."""
    own = None
    if caller:
        async with caller.reading() as tx:
            own = await contributions.list_own_contributions(tx, query)
    return Screen("expert/welcome.html", own=own, dead=False)


@pages.post("/console/expert", "public")
async def open_link(request: Request, form: Link) -> Answer:
    try:
        secret, actor = await cookies.sign_in(request, form.secret)
    except Unauthenticated as problem:
        return Screen("expert/welcome.html", problem.status, own=None, dead=True)
    own = actor.contribution
    response = see_other(CONTRIBUTION.format(contribution=own) if own else "/console/expert")
    cookies.set_cookie(request, response, secret)
    return response


@pages.get(CONTRIBUTION, None)
async def show_contribution(tx: Tx, contribution: str) -> Screen:
    overview = await contributions.get_overview(tx, contribution)
    return Screen("expert/overview.html", contribution=overview)


@pages.get(TASK, None)
async def show_task(tx: Tx, contribution: str, task: str, query: Place) -> Screen:
    screen = await task_screens.get_screen(tx, contribution, task, query.shown)
    overview = await contributions.get_overview(tx, contribution)
    return Screen("expert/task.html", screen=screen, contribution=overview)


@pages.post(f"{TASK}/answers", None)
async def answer_task(
    tx: Tx, contribution: str, task: str, form: AnswerForm, fields: Fields
) -> Response:
    answers = [text or None for name, text in fields.items() if name.startswith("answer:")]
    criteria = {
        name.removeprefix("criterion:"): finding
        for name, finding in fields.items()
        if name.startswith("criterion:")
    }
    answer = validated(
        ExpertAnswer, **dict(form), answers=answers or None, criteria=criteria or None
    )
    screen = await answering.answer_task(tx, contribution, task, answer)
    # After the last Case, stay on it: going back to the first would look like starting again.
    done = screen.answered == screen.answers_needed
    return _task_page(contribution, screen.number, shown=form.case if done else None)


@pages.post(f"{TASK}/messages", None)
async def send_message(tx: Tx, contribution: str, task: str, form: Message) -> Response:
    message = validated(NewExpertMessage, text=form.text)
    await interviewing.send_message(tx, contribution, task, message)
    return _task_page(contribution, task, shown=form.shown)


@pages.post(f"{TASK}/reply", None)
async def request_reply(tx: Tx, contribution: str, task: str) -> Response:
    await interviewing.request_reply(tx, contribution, task)
    return _task_page(contribution, task)


@pages.post(f"{TASK}/artifacts", None)
async def propose_artifact(tx: Tx, contribution: str, task: str, form: DraftForm) -> Response:
    await answering.propose_artifact(tx, contribution, task, form.draft())
    return _task_page(contribution, task, shown=form.shown)


@pages.post(f"{TASK}/artifacts/{{artifact}}", None)
async def confirm_artifact(
    tx: Tx, contribution: str, task: str, artifact: str, form: ConfirmationForm
) -> Response:
    edited = form.draft() if form.kind else None
    confirmation = validated(NewConfirmation, decision=form.decision, edited=edited)
    await answering.confirm_artifact(tx, contribution, task, artifact, confirmation)
    return _task_page(contribution, task, part=form.part)


@pages.post(f"{TASK}/finish", None)
async def finish_task(tx: Tx, contribution: str, task: str) -> Response:
    overview = await answering.finish_task(tx, contribution, task)
    if overview.next_task:
        return _task_page(contribution, overview.next_task)
    return see_other(CONTRIBUTION.format(contribution=contribution))
