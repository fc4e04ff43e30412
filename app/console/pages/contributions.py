"""A manager's side of Contributions: asking, the link and the record."""

from typing import Any

from fastapi import Request, Response
from pydantic import Field

from app.console.inputs import lines_in, validated
from app.console.rendering import Screen, see_other
from app.console.routing import Pages
from app.console.version_picker import PickQuery, pick_version
from app.domain.assets import AssetQuery
from app.domain.experts.contributions import ContributionQuery, NewContribution, NewInvitation
from app.domain.experts.reconciliations import ArtifactQuery
from app.domain.experts.review_screens import (
    COMPARISON_DIRECTIONS,
    REVIEW_SCREENS,
    ComparisonDirection,
)
from app.domain.ids import digest_of
from app.domain.model import Params
from app.domain.paging import Paging
from app.services import assets
from app.services.benchmarks import versions
from app.services.experts import contributions, reconciling, task_screens
from app.services.models import budgets
from app.services.runs import run_choices
from app.services.runtime import Caller, Tx

pages = Pages()
LIST = "/console/projects/{project}/contributions"
ONE = "/console/contributions/{contribution}"

_OFFERED = AssetQuery(status="approved")


class Asking(Params):
    benchmark: str = ""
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
    """What to compare along, when no saved Comparison Direction is chosen."""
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
    """One a line, with any choices after it, as in `Is it fair? | Yes | No`."""
    rows = [[part.strip() for part in line.split(" | ")] for line in lines_in(text)]
    return [{"prompt": prompt, "choices": choices} for prompt, *choices in rows] or None


@pages.get(LIST, "viewer")
async def list_contributions(tx: Tx, project: str, query: ContributionQuery) -> Screen:
    return Screen(
        "contributions/list.html",
        contributions=await contributions.list_in_project(tx, project, query),
        waiting=await reconciling.list_artifacts(tx, project, ArtifactQuery()),
    )


@pages.get(f"{LIST}/new", "manager")
async def show_request_form(tx: Tx, caller: Caller, project: str, query: PickQuery) -> Screen:
    pick = await pick_version(tx, project, query)
    version = pick.version
    return Screen(
        "contributions/new.html",
        pick=pick,
        cases=version and await versions.read_manifest(tx, version.id, Paging(limit=50)),
        runs=(await run_choices.newest_runs(tx, version)).items if version else [],
        screens=await assets.page(tx, project, REVIEW_SCREENS, _OFFERED),
        directions=await assets.page(tx, project, COMPARISON_DIRECTIONS, _OFFERED),
        providers=budgets.list_providers(caller, project, Paging()),
    )


@pages.post(LIST, "manager")
async def ask_for_contribution(tx: Tx, project: str, form: Asking, request: Request) -> Screen:
    """It answers with a page, since the link is a secret that no address may hold."""
    if "comparison" in form.tasks and not form.direction:
        key = f"question-{digest_of(form.question.encode())[-8:]}"
        direction = validated(ComparisonDirection, key=key, question=form.question)
        await assets.publish(tx, project, COMPARISON_DIRECTIONS, [direction])
        form = form.but(direction=key)
    invited = await contributions.create_contribution(
        tx, project, form.benchmark, form.contribution(), str(request.base_url)
    )
    return Screen("contributions/link.html", contribution=invited)


@pages.post(f"{ONE}/invitation", "manager")
async def reissue_link(tx: Tx, contribution: str, request: Request) -> Screen:
    base_url = str(request.base_url)
    invited = await contributions.reissue_invitation(tx, contribution, NewInvitation(), base_url)
    return Screen("contributions/link.html", contribution=invited)


@pages.post(f"{ONE}/revoke", "manager")
async def revoke_link(tx: Tx, contribution: str) -> Response:
    await contributions.revoke_invitation(tx, contribution)
    return see_other(f"{ONE.format(contribution=contribution)}?revoked=true")


@pages.post(f"{ONE}/cancel", "manager")
async def cancel_contribution(tx: Tx, contribution: str) -> Response:
    await contributions.cancel_contribution(tx, contribution)
    return see_other(ONE.format(contribution=contribution))


@pages.get(f"{ONE}/tasks/{{task}}/record", "viewer")
async def show_record(tx: Tx, contribution: str, task: str) -> Screen:
    return Screen(
        "contributions/record.html",
        record=await task_screens.get_record(tx, contribution, task),
        contribution=await contributions.open_contribution(tx, contribution),
    )
