"""Result snapshots: one outcome byte for each of a Trial's pairs."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from app.domain.evaluation.outcomes import Outcomes
from app.storage.database import Db
from app.storage.tables.evaluation import result_snapshots as snapshots

_GET_MANY = sa.select(snapshots).filter_by(trial_id=sa.any_(sa.bindparam("trials")))
_SAVE = sa.text(
    """INSERT INTO result_snapshots VALUES (:trial, :outcomes)
       ON CONFLICT (trial_id) DO UPDATE SET outcomes = excluded.outcomes"""
)


async def get_many(db: Db, trial_ids: Sequence[str]) -> dict[str, Outcomes]:
    rows = await db.execute(_GET_MANY, {"trials": trial_ids})
    return {row.trial_id: np.frombuffer(row.outcomes, np.uint8) for row in rows}


async def save(db: Db, trial_id: str, outcomes: Outcomes) -> None:
    await db.execute(_SAVE, {"trial": trial_id, "outcomes": outcomes.tobytes()})
