"""A Project's name, its archiving and its budget."""

from typing import Annotated

from fastapi import APIRouter, Response
from starlette.datastructures import ImmutableMultiDict

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import SentFields, fields_as, require
from app.console.inputs import model_from
from app.console.pages.settings import SETTINGS
from app.console.rendering import Screen, see_other
from app.console.route import PageRoute
from app.console.text_edits import edited_texts
from app.domain.access.projects import Amendment
from app.domain.model import Params
from app.domain.models.budgets import Budget
from app.services.access import projects
from app.services.models import budgets
from app.storage.access import projects as stored_projects
from app.storage.models import budgets as stored_budgets

router = APIRouter(route_class=PageRoute)


class Archiving(Params):
    archived: bool


class BudgetForm(Params, Budget):
    model_config = Params.model_config


@router.get(SETTINGS, dependencies=[require("viewer")])
async def show_settings(tx: ReadTx, project: str) -> Screen:
    return Screen("settings/general.html", project=await stored_projects.get(tx, project))


@router.post(SETTINGS, dependencies=[require("manager")])
async def describe_project(tx: WriteTx, project: str, fields: SentFields) -> Response:
    await tx.lock("description", project)
    found = await stored_projects.get(tx, project)
    current = {"name": found.name or "", "description": found.description or ""}
    if edited := edited_texts(current, fields):
        changes = {name: text.strip() or None for name, text in edited.items()}
        await projects.amend_project(tx, project, validated(Amendment, **changes))
    return see_other(f"{SETTINGS}?saved=true".format(project=project))


@router.post(f"{SETTINGS}/archive", dependencies=[require("manager")])
async def archive_project(
    tx: WriteTx, project: str, form: Annotated[Archiving, fields_as(Archiving)]
) -> Response:
    await projects.amend_project(tx, project, Amendment(archived=form.archived))
    return see_other(SETTINGS.format(project=project))


@router.get(f"{SETTINGS}/budget", dependencies=[require("viewer")])
async def show_budget(tx: ReadTx, project: str) -> Screen:
    report = await stored_budgets.report(tx, project)
    return Screen(
        "settings/budget.html",
        report=report,
        texts=_written(report.budget),
        providers=tx.runtime.gateway.describe(),
    )


@router.post(f"{SETTINGS}/budget", dependencies=[require("manager")])
async def save_budget(tx: WriteTx, project: str, fields: SentFields) -> Response:
    await tx.lock("budget", project)
    current = _written((await stored_budgets.report(tx, project)).budget)
    if edited := edited_texts(current, fields):
        form = model_from(BudgetForm, ImmutableMultiDict(current | edited))
        await budgets.set_budget(tx, project, Budget.of(form))
    return see_other(f"{SETTINGS}/budget?saved=true".format(project=project))


def _written(budget: Budget) -> dict[str, str]:
    return {name: "" if most is None else str(most).removesuffix(".0") for name, most in budget}
