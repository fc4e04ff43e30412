"""One Case across Runs, and correcting a judgment of it."""

from typing import Annotated, Literal
from urllib.parse import parse_qs, quote

from fastapi import APIRouter, Response
from pydantic import Field

from app.api.deps import ReadTx, WriteTx
from app.api.forms import validated
from app.console.deps import fields_as, require
from app.console.editing import may_edit
from app.console.fault_links import links_from
from app.console.matrix_links import choices_of
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.console.text_diff import diff
from app.console.transcripts import transcript_of
from app.domain.benchmarks.grading import level_value
from app.domain.evaluation.corrections import NewCorrection
from app.domain.model import Params, Ref, Text
from app.domain.scores.case_views import CaseViewQuery
from app.domain.scores.matrix import MatrixQuery
from app.services.benchmarks import versions
from app.services.evaluation import evaluations
from app.services.runs import results
from app.services.scores import case_views, matrix

router = APIRouter(route_class=PageRoute)


class CaseQuery(CaseViewQuery):
    trial: int = Field(1, ge=1)
    """This Trial of each column is shown. A column with fewer shows its last."""
    diff: bool | None = None
    """The default is to mark differences when there are two columns."""
    part: int | None = None
    """This page of the Rubrics is shown."""
    place: int | None = Field(None, ge=0)
    """The Case stood here in the matrix before it was corrected."""


class CorrectionForm(Params):
    view: str = Field("", max_length=60_000)
    """This is the query string of the page to return to."""
    case_id: Ref
    rubric: Ref
    outcome: Literal["pass", "fail"] | None = None
    value: float | None = None
    reason: Text


@router.get("/console/versions/{version}/cases/{case:path}", dependencies=[require("viewer")])
async def show_case(
    tx: ReadTx,
    version: str,
    case: str,
    query: Annotated[CaseQuery, fields_as(CaseQuery)],
    listing: Annotated[MatrixQuery, fields_as(MatrixQuery)],
) -> Screen:
    view = await case_views.view_case(tx, version, case, query)
    shown = [next(reversed(column.trials[: query.trial]), None) for column in view.columns]
    frozen = await versions.get_version(tx, version)
    return Screen(
        "results/case.html",
        fault_links=[
            result and links_from(frozen, view.case, column, result.trial_id)
            for column, result in zip(view.columns, shown, strict=True)
        ],
        view=view,
        may_edit=await may_edit(tx, frozen.project),
        query=query,
        shown=shown,
        listing=choices_of(listing),
        neighbours=await matrix.neighbours_of(tx, version, case, listing, query.place),
        diff=diff,
        level_value=level_value,
        transcript_of=transcript_of,
    )


@router.post("/console/trials/{trial}/corrections", dependencies=[require("manager")])
async def correct_judgment(
    tx: WriteTx, trial: str, form: Annotated[CorrectionForm, fields_as(CorrectionForm)]
) -> Response:
    correction = validated(
        NewCorrection, outcome=form.outcome, value=form.value, reason=form.reason
    )
    await results.correct_judgment(tx, trial, form.case_id, form.rubric, correction)
    version = (await evaluations.get_trial(tx, trial)).version_id
    path = f"/console/versions/{version}/cases/{quote(form.case_id, safe='')}"
    return see_other(f"{url(path, **parse_qs(form.view))}#rubric-{form.rubric}")
