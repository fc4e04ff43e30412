"""One Case, across the columns of a matrix."""

from pydantic import Field

from app.domain.benchmarks.cases import CaseRevision
from app.domain.evaluation.judgments import ResultDetail
from app.domain.model import Params, Ref, View
from app.domain.scores.columns import ColumnHead
from app.domain.scores.summaries import Summary


class CaseViewQuery(Params):
    runs: list[Ref] = Field(default_factory=list)
    """Ids of Runs, or of single Trials. The default is the newest representative Runs."""


class CaseColumn(ColumnHead):
    summary: Summary
    """The column's summary for this Case alone."""
    trials: list[ResultDetail]
    """The Case's result in each Trial that counts in the column."""


class CaseView(View):
    version_id: str
    case: CaseRevision
    columns: list[CaseColumn]
    omitted_runs: int
    """The number of representative Runs that did not fit in the default columns."""
