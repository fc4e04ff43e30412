"""How far the AI judge agrees with labels, and the Cases on which it does not."""

from typing import Annotated

from fastapi import APIRouter
from pydantic import Field

from app.api.deps import ReadTx
from app.console.deps import fields_as, require
from app.console.rendering import Screen
from app.console.route import PageRoute
from app.domain.experts.agreement import AgreementQuery, DisagreementQuery
from app.domain.model import Ref
from app.services.experts import agreement

router = APIRouter(route_class=PageRoute)


class Listing(DisagreementQuery):
    limit: int = Field(25, ge=1, le=100)
    trial: Ref | None = None
    """The default is the newest that has labels."""
    rubrics_cursor: Ref | None = None


@router.get("/console/versions/{version}/agreement", dependencies=[require("viewer")])
async def show_agreement(
    tx: ReadTx, version: str, query: Annotated[Listing, fields_as(Listing)]
) -> Screen:
    trials = await agreement.labelled_trials(tx, version, query.trial)
    report = disagreements = None
    if trial := query.trial or next(iter(trials), None):
        by_rubric = AgreementQuery(labels=query.labels, cursor=query.rubrics_cursor)
        report = await agreement.report_agreement(tx, trial, by_rubric)
        disagreements = await agreement.list_disagreements(tx, trial, query)
    return Screen(
        "contributions/agreement.html",
        trials=trials,
        report=report,
        disagreements=disagreements,
        query=query,
    )
