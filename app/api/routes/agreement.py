from app.api.operations import Routes
from app.domain.experts.agreement import (
    AgreementQuery,
    AgreementReport,
    Disagreement,
    DisagreementQuery,
)
from app.domain.experts.labels import LabelImport, LabelReceipt
from app.domain.paging import Page
from app.services.experts import agreement, labels
from app.services.runtime import Tx

routes = Routes("Judge agreement")
TRIAL = "/v1/trials/{trial}"


@routes.post(f"{TRIAL}/labels", "editor", status=201)
async def import_labels(tx: Tx, trial: str, batch: LabelImport) -> LabelReceipt:
    """Add labels that were made elsewhere, saying who made them. They change no score."""
    return await labels.import_labels(tx, trial, batch)


@routes.get(f"{TRIAL}/agreement", "viewer")
async def get_agreement(tx: Tx, trial: str, query: AgreementQuery) -> AgreementReport:
    """How far the original judgments agree with the labels, overall and for each Rubric."""
    return await agreement.report_agreement(tx, trial, query)


@routes.get(f"{TRIAL}/disagreements", "viewer")
async def list_disagreements(tx: Tx, trial: str, query: DisagreementQuery) -> Page[Disagreement]:
    """Where the AI judge and the labels differ. Name a `rubric` to read those of a check."""
    return await agreement.list_disagreements(tx, trial, query)
