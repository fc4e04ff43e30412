"""A manager's side of Contributions: asking, the link and the record."""

from typing import Annotated, Any

from fastapi import APIRouter, Request, Response
from pydantic import Field

from app.api.deps import CurrentCaller, ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import Once, SentFields, fields_as, require
from app.console.entries import Entries, or_shown_again
from app.console.excerpts import part_of
from app.console.inputs import lines_in
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.console.version_picker import PickQuery, pick_version
from app.domain.assets import AssetQuery
from app.domain.benchmarks.cases import CASES
from app.domain.experts.contributions import ContributionQuery, NewContribution, NewInvitation
from app.domain.experts.reconciliations import ArtifactQuery
from app.domain.experts.review_screens import (
    COMPARISON_DIRECTIONS,
    REVIEW_SCREENS,
    ComparisonDirection,
)
from app.domain.ids import digest_of
from app.domain.model import Params, Ref
from app.domain.paging import Paging
from app.services import assets
from app.services.benchmarks import versions
from app.services.experts import contributions, task_screens
from app.services.models import budgets
from app.services.runs import run_choices
from app.services.runtime import Tx
from app.storage import assets as stored_assets
from app.storage.experts import artifacts as stored_artifacts
from app.storage.experts import contributions as stored_contributions

router = APIRouter(route_class=PageRoute)
LIST = "/console/projects/{project}/contributions"
ONE = "/console/contributions/{contribution}"

_OFFERED = AssetQuery(status="approved")


class Asking(Params):
    benchmark: str = ""
    version_id: Ref | None = None
    title: str = ""
    objective: str = ""
    recipient: str = ""
    user: str | None = None
    cases: list[str] = Field(default_factory=list)
    more_cases: str = ""
    background: str = ""
    tasks: list[str] = Field(default_factory=list)
    review_screen: str | None = None
    questions: str = ""
    run: str | None = None
    runs: list[str] = Field(default_factory=list)
    direction: str | None = None
    question: str = ""
    """Responses are compared on this question when no saved Comparison Direction is chosen."""
    topics: str = ""
    provider: str | None = None
    model: str = ""

    def task(self, kind: str) -> dict[str, Any]:
        particular: dict[str, dict[str, Any]] = {
            "form": {"questions": _questions(self.questions)},
            "case_review": {"run": self.run},
            "comparison": {"runs": self.runs, "direction": self.direction},
            "interview": {"questions": _questions(self.topics)},
        }
        return {"type": kind, "review_screen": self.review_screen} | particular.get(kind, {})

    def contribution(self) -> NewContribution:
        model, background = self.model.strip(), self.background.strip()
        return validated(
            NewContribution,
            title=self.title.strip(),
            objective=self.objective,
            recipient={"name": self.recipient.strip(), "user": self.user},
            cases=list(dict.fromkeys(self.cases + lines_in(self.more_cases))),
            attachments=[{"name": "Background", "text": background}] if background else [],
            tasks=[self.task(kind) for kind in self.tasks],
            interviewer={"provider": self.provider, "model": model} if model else None,
        )


def _questions(text: str) -> list[dict[str, Any]] | None:
    """Read a question a line, with any choices after it, as in `Is it fair? | Yes | No`."""
    rows = [[part.strip() for part in line.split(" | ")] for line in lines_in(text)]
    return [{"prompt": prompt, "choices": choices} for prompt, *choices in rows] or None


@router.get(LIST, dependencies=[require("viewer")])
async def list_contributions(
    tx: ReadTx, project: str, query: Annotated[ContributionQuery, fields_as(ContributionQuery)]
) -> Screen:
    page = await stored_contributions.page(tx, query, project=project)
    return Screen(
        "contributions/list.html",
        contributions=page,
        reach=await contributions.recipient_statuses(tx, page.items),
        waiting=await stored_artifacts.page(tx, project, ArtifactQuery()),
    )


@router.get(f"{LIST}/new", dependencies=[require("manager")])
@router.post(f"{LIST}/new", dependencies=[require("manager")])
async def show_request_form(
    tx: ReadTx,
    caller: CurrentCaller,
    project: str,
    query: Annotated[PickQuery, fields_as(PickQuery)],
    form: Annotated[Asking, fields_as(Asking)],
    fields: SentFields,
) -> Screen:
    """It is posted to when another Version is chosen, with all that was entered."""
    pick = await pick_version(tx, project, query)
    version = pick.version
    cases = version and await versions.read_manifest(tx, version.id, Paging(limit=50))
    # By key, since another Version may hold another revision of a Case.
    ticked = await assets.select(tx, project, CASES, form.cases) if form.cases else []
    chosen = list(dict.fromkeys([header.key for header in ticked] + lines_in(form.more_cases)))
    listed = {case.key for case in cases.items} if cases else set()
    return Screen(
        "contributions/new.html",
        pick=pick,
        entries=Entries(fields) if "title" in fields else Entries(),
        cases=cases,
        chosen=chosen,
        unlisted=[key for key in chosen if key not in listed],
        runs=(await run_choices.newest_runs(tx, version)).items if version else [],
        screens=await stored_assets.page(tx, project, REVIEW_SCREENS, _OFFERED),
        directions=await stored_assets.page(tx, project, COMPARISON_DIRECTIONS, _OFFERED),
        providers=budgets.list_providers(caller, project, Paging()),
    )


@router.post(LIST, dependencies=[require("manager")])
async def ask_for_contribution(
    caller: CurrentCaller,
    once: Once,
    project: str,
    query: Annotated[PickQuery, fields_as(PickQuery)],
    form: Annotated[Asking, fields_as(Asking)],
    fields: SentFields,
    request: Request,
) -> Response:
    return await or_shown_again(
        caller,
        once(lambda tx: _ask(tx, project, form, str(request.base_url))),
        lambda tx: show_request_form(tx, caller, project, query, form, fields),
    )


async def _ask(tx: Tx, project: str, form: Asking, base_url: str) -> Screen:
    """It answers with a page, since the link is a secret that no address may hold."""
    if form.version_id:
        # A key alone would stand for the newest revision, which this Version may not hold.
        keys = lines_in(form.more_cases)
        held = await contributions.cases_in_version(tx, form.version_id, keys)
        form = form.but(more_cases="\n".join(held))
    if "comparison" in form.tasks and not form.direction:
        key = f"question-{digest_of(form.question.encode())[-8:]}"
        direction = validated(ComparisonDirection, key=key, question=form.question)
        await assets.publish(tx, project, COMPARISON_DIRECTIONS, [direction])
        form = form.but(direction=key)
    invited = await contributions.create_contribution(
        tx, project, form.benchmark, form.contribution(), base_url
    )
    return Screen("contributions/link.html", contribution=invited)


@router.post(f"{ONE}/invitation", dependencies=[require("manager")])
async def reissue_link(tx: WriteTx, contribution: str, request: Request) -> Screen:
    base_url = str(request.base_url)
    invited = await contributions.reissue_invitation(tx, contribution, NewInvitation(), base_url)
    return Screen("contributions/link.html", contribution=invited)


@router.post(f"{ONE}/revoke", dependencies=[require("manager")])
async def revoke_link(tx: WriteTx, contribution: str) -> Response:
    await contributions.revoke_invitation(tx, contribution)
    return see_other(ONE.format(contribution=contribution))


@router.post(f"{ONE}/cancel", dependencies=[require("manager")])
async def cancel_contribution(tx: WriteTx, contribution: str) -> Response:
    await contributions.cancel_contribution(tx, contribution)
    return see_other(ONE.format(contribution=contribution))


@router.get(f"{ONE}/tasks/{{task}}/record", dependencies=[require("viewer")])
async def show_record(tx: ReadTx, contribution: str, task: str, request: Request) -> Screen:
    record = await task_screens.get_record(tx, contribution, task)
    part = part_of(request.query_params.get("part", ""), record.answers, 10)
    places = {given.item for given in part.items if given.case_id}
    return Screen(
        "contributions/record.html",
        record=record,
        part=part,
        shown=await task_screens.shown_items(tx, record, places),
        direction=await task_screens.direction_of(tx, record),
        contribution=await contributions.open_contribution(tx, contribution),
    )
