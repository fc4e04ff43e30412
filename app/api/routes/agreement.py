from fastapi import APIRouter

from app.api.deps import InQuery, ReadTx, WriteTx, require
from app.api.route import Route
from app.domain.experts.agreement import (
    AgreementQuery,
    AgreementReport,
    Disagreement,
    DisagreementQuery,
)
from app.domain.experts.labels import LabelImport, LabelReceipt
from app.domain.paging import Page
from app.services.experts import agreement, labels

router = APIRouter(tags=["Judge agreement"], route_class=Route)
TRIAL = "/v1/trials/{trial}"


@router.post(f"{TRIAL}/labels", status_code=201, dependencies=[require("editor")])
async def import_labels(tx: WriteTx, trial: str, batch: LabelImport) -> LabelReceipt:
    """Add labels that were made elsewhere, saying who made them. They change no score."""
    return await labels.import_labels(tx, trial, batch)


@router.get(f"{TRIAL}/agreement", dependencies=[require("viewer")])
async def get_agreement(tx: ReadTx, trial: str, query: InQuery[AgreementQuery]) -> AgreementReport:
    """Report how far the original judgments agree with the labels, overall and by Rubric."""
    return await agreement.report_agreement(tx, trial, query)


@router.get(f"{TRIAL}/disagreements", dependencies=[require("viewer")])
async def list_disagreements(
    tx: ReadTx, trial: str, query: InQuery[DisagreementQuery]
) -> Page[Disagreement]:
    """List where the AI judge and the labels differ. Name a `rubric` to list those of a check."""
    return await agreement.list_disagreements(tx, trial, query)
