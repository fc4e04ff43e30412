"""Judgments and judge errors. None is ever changed once it is written."""

from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from app.domain.evaluation.judgments import JudgeCall, Ruling
from app.domain.evaluation.outcomes import Verdicts
from app.domain.groups import Indexes
from app.storage.database import Db
from app.storage.engine import dump_json
from app.storage.tables.evaluation import judge_errors, judgments

_PLACE = "array_position(CAST(:trials AS text[]), trial_id)"
_WITHIN = "trial_id = ANY(:trials) AND pair >= :start AND pair < :stop"
_RULINGS = sa.text(
    f"""(SELECT {_PLACE}, pair, NULL AS passed, rationale, judge, CAST(NULL AS float8)
         FROM judge_errors
         WHERE {_WITHIN} ORDER BY attempt)
        UNION ALL
        SELECT {_PLACE}, pair, passed, rationale, judge, value FROM judgments WHERE {_WITHIN}"""
)


async def add(db: Db, trial_id: str, attempt: int, rulings: Sequence[Ruling]) -> None:
    verdicts, errors = [], []
    for pair, passed, rationale, judge, value in rulings:
        text, call = rationale.encode(errors="replace"), judge and dump_json(judge)
        if passed is None:
            errors.append((trial_id, pair, attempt, text, call))
        else:
            verdicts.append((trial_id, pair, passed, text, call, value))
    await db.copy(judgments, judgments.c.keys(), verdicts)
    await db.copy(judge_errors, judge_errors.c.keys(), errors)


async def rulings(db: Db, trial_ids: Sequence[str], pairs: range) -> list[dict[int, Ruling]]:
    """For each Trial, read each pair's judgment or, where it has none, its latest error."""
    rows = await db.execute(
        _RULINGS, {"trials": trial_ids, "start": pairs.start, "stop": pairs.stop}
    )
    by_trial: list[dict[int, Ruling]] = [{} for _ in trial_ids]
    for number, pair, passed, rationale, judge, value in rows.all():
        found = by_trial[number - 1]
        if pair not in found or found[pair].passed is None:
            call = judge and JudgeCall.of(judge)
            found[pair] = Ruling(pair, passed, rationale.decode(), call, value)
    return by_trial


async def verdicts(db: Db, trial_id: str) -> Verdicts:
    """Read every original judgment of a Trial."""
    select = sa.select(*map(sa.func.array_agg, judgments.c["pair", "passed", "value"]))
    return Verdicts.of(*(await db.execute(select.where(judgments.c.trial_id == trial_id))).one())


async def errors(db: Db, trial_id: str, attempt: int) -> Indexes:
    select = sa.select(sa.func.array_agg(judge_errors.c.pair))
    pairs = await db.scalar(select.filter_by(trial_id=trial_id, attempt=attempt))
    return np.array(pairs or [], np.int32)
