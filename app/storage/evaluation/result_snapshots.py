"""Result snapshots: one outcome byte for each of a Trial's pairs."""

from collections.abc import Sequence

import numpy as np

from app.domain.evaluation.outcomes import Outcomes
from app.storage.database import Db


async def get_many(db: Db, trial_ids: Sequence[str]) -> dict[str, Outcomes]:
    query = "SELECT trial_id, outcomes FROM result_snapshots WHERE trial_id = ANY($1)"
    return {row[0]: np.frombuffer(row[1], np.uint8) for row in await db.rows(query, trial_ids)}


async def save(db: Db, trial_id: str, outcomes: Outcomes) -> None:
    await db.execute(
        """INSERT INTO result_snapshots VALUES ($1, $2)
           ON CONFLICT (trial_id) DO UPDATE SET outcomes = excluded.outcomes""",
        *(trial_id, outcomes.tobytes()),
    )
