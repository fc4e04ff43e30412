"""One Case, across Runs."""

import numpy as np

from app.domain.benchmarks.cases import CASES
from app.domain.groups import Groups
from app.domain.scores.case_views import CaseColumn, CaseView, CaseViewQuery
from app.domain.scores.summaries import summarize
from app.services.benchmarks.versions import open_pair_index
from app.services.runs.columns import scores_of
from app.services.runs.results import position_of, result_details
from app.services.runtime import Tx
from app.services.scores.matrix import chosen_columns
from app.storage import assets


async def view_case(tx: Tx, version_id: str, case: str, query: CaseViewQuery) -> CaseView:
    pair_index = await open_pair_index(tx, version_id)
    position = position_of(pair_index, case)
    columns, omitted = await chosen_columns(tx, pair_index, query.runs)
    (revision,) = await assets.revisions(tx, CASES, [pair_index.case_index.ids[position]])
    row = Groups.listing([np.array([position])])
    return CaseView(
        version_id=version_id,
        case=revision,
        columns=[
            CaseColumn(
                **dict(column.head()),
                summary=summarize(await scores_of(tx, pair_index, column), row)[0],
                trials=await result_details(tx, pair_index, column.trials, position),
            )
            for column in columns
        ],
        omitted_runs=omitted,
    )
