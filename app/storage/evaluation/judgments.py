"""Judgments and judge errors. None is ever changed once it is written."""

from collections.abc import Sequence

import numpy as np

from app.domain.evaluation.judgments import JudgeCall, Ruling
from app.domain.evaluation.outcomes import Verdicts
from app.domain.groups import Indexes
from app.storage.database import Db
from app.storage.tables.runs import judge_errors, judgments

_WITHIN = "trial_id = ANY($1) AND pair >= $2 AND pair < $3"


async def add(db: Db, trial_id: str, attempt: int, rulings: Sequence[Ruling]) -> None:
    verdicts, errors = [], []
    for pair, passed, rationale, judge in rulings:
        text = rationale.encode(errors="replace")
        if passed is None:
            errors.append((trial_id, pair, attempt, text, judge))
        else:
            verdicts.append((trial_id, pair, passed, text, judge))
    await db.copy(judgments, judgments.c.keys(), verdicts)
    await db.copy(judge_errors, judge_errors.c.keys(), errors)


async def rulings(db: Db, trial_ids: Sequence[str], pairs: range) -> list[dict[int, Ruling]]:
    """For each Trial, each pair's judgment or, where it has none, its latest error."""
    place = "array_position($1, trial_id)"
    rows = await db.rows(
        f"""(SELECT {place}, pair, NULL AS passed, rationale, judge FROM judge_errors
             WHERE {_WITHIN} ORDER BY attempt)
            UNION ALL
            SELECT {place}, pair, passed, rationale, judge FROM judgments WHERE {_WITHIN}""",
        *(trial_ids, pairs.start, pairs.stop),
    )
    by_trial: list[dict[int, Ruling]] = [{} for _ in trial_ids]
    for number, pair, passed, rationale, judge in rows:
        found = by_trial[number - 1]
        if pair not in found or found[pair].passed is None:
            found[pair] = Ruling(pair, passed, rationale.decode(), judge and JudgeCall.of(judge))
    return by_trial


async def verdicts(db: Db, trial_id: str) -> Verdicts:
    """Every original judgment of a Trial."""
    query = "SELECT array_agg(pair), array_agg(passed) FROM judgments WHERE trial_id = $1"
    return Verdicts.of(*await db.one(query, trial_id))


async def errors(db: Db, trial_id: str, attempt: int) -> Indexes:
    query = "SELECT array_agg(pair) FROM judge_errors WHERE trial_id = $1 AND attempt = $2"
    return np.array(await db.value(query, trial_id, attempt) or [], np.int32)
