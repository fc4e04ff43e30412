"""One Case across Runs, and correcting a judgment of it."""

from typing import Literal
from urllib.parse import parse_qs, quote

from fastapi import Response
from pydantic import Field

from app.console.inputs import validated
from app.console.matrix_links import choices_of
from app.console.rendering import Screen, see_other, url
from app.console.routing import Pages
from app.console.text_diff import diff
from app.console.transcripts import transcript_of
from app.domain.evaluation.corrections import NewCorrection
from app.domain.model import Params, Ref, Text
from app.domain.scores.case_views import CaseViewQuery
from app.domain.scores.matrix import MatrixQuery
from app.services.evaluation import evaluations
from app.services.runs import results
from app.services.runtime import Tx
from app.services.scores import case_views, matrix

pages = Pages()


class CaseQuery(CaseViewQuery):
    trial: int = Field(1, ge=1)
    """Which of each column's Trials is shown. A column with fewer shows its last."""
    diff: bool | None = None
    """The default is to mark differences when there are two columns."""
    part: int | None = None
    """Which page of the Rubrics is shown."""
    place: int | None = Field(None, ge=0)
    """Where the Case stood in the matrix before it was corrected."""


class CorrectionForm(Params):
    view: str = Field("", max_length=60_000)
    """The query string of the page to return to."""
    case_id: Ref
    rubric: Ref
    outcome: Literal["pass", "fail"]
    reason: Text


@pages.get("/console/versions/{version}/cases/{case:path}", "viewer")
async def show_case(
    tx: Tx, version: str, case: str, query: CaseQuery, listing: MatrixQuery
) -> Screen:
    view = await case_views.view_case(tx, version, case, query)
    shown = [next(reversed(column.trials[: query.trial]), None) for column in view.columns]
    return Screen(
        "results/case.html",
        view=view,
        query=query,
        shown=shown,
        listing=choices_of(listing),
        neighbours=await matrix.neighbours_of(tx, version, case, listing, query.place),
        diff=diff,
        transcript_of=transcript_of,
    )


@pages.post("/console/trials/{trial}/corrections", "manager")
async def correct_judgment(tx: Tx, trial: str, form: CorrectionForm) -> Response:
    correction = validated(NewCorrection, outcome=form.outcome, reason=form.reason)
    await results.correct_judgment(tx, trial, form.case_id, form.rubric, correction)
    version = (await evaluations.get_trial(tx, trial)).version_id
    path = f"/console/versions/{version}/cases/{quote(form.case_id, safe='')}"
    return see_other(f"{url(path, **parse_qs(form.view))}#rubric-{form.rubric}")
