"""One Case, across Runs."""

import numpy as np

from app.domain.case_views import CaseColumn, CaseView, CaseViewQuery
from app.domain.cases import CASES
from app.domain.groups import Groups
from app.domain.summaries import summarize
from app.services.columns import scores_of
from app.services.matrix import chosen_columns
from app.services.results import position_of, result_details
from app.services.runtime import Tx
from app.services.versions import open_layout
from app.storage import assets


async def view_case(tx: Tx, version_id: str, case: str, query: CaseViewQuery) -> CaseView:
    layout = await open_layout(tx, version_id)
    position = position_of(layout, case)
    columns, omitted = await chosen_columns(tx, layout, query.runs)
    (revision,) = await assets.revisions(tx, CASES, [layout.roster.ids[position]])
    row = Groups.listing([np.array([position])])
    return CaseView(
        version_id=version_id,
        case=revision,
        columns=[
            CaseColumn(
                **dict(column.head()),
                summary=summarize(await scores_of(tx, layout, column), row)[0],
                trials=await result_details(tx, layout, column.trials, position),
            )
            for column in columns
        ],
        omitted_runs=omitted,
    )
