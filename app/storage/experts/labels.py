"""Labels. Of a labeller's labels on one pair, the newest is in force.

An import never replaces a case review's label, whatever name it gives its labeller. The labels
of a cancelled Contribution are kept, and are never in force.
"""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
import sqlalchemy as sa

from app.domain.evaluation.judgments import Ruling
from app.domain.evaluation.outcomes import Verdicts
from app.domain.experts.agreement import Votes
from app.domain.experts.labels import Label, LabelOrigin, Maker, StoredLabel
from app.storage.database import Db
from app.storage.tables.experts import labels

_IN_FORCE = """(SELECT DISTINCT ON (pair, labeller, made_by) * FROM labels
                WHERE trial_id = :trial AND made_by = ANY(:makers)
                AND (CAST(:pairs AS int[]) IS NULL OR pair = ANY(:pairs))
                AND NOT (made_by = 'expert' AND (
                    SELECT state = 'cancelled' FROM contributions WHERE id = labels.source))
                ORDER BY pair, labeller, made_by, id DESC) AS in_force"""
_ALL_OUTCOMES_VALUED = """bool_or(passed) = bool_or(passed) FILTER (WHERE value IS NOT NULL)
                      AND bool_and(passed) = bool_and(passed) FILTER (WHERE value IS NOT NULL)"""
# OFFSET 0 makes this one index lookup for each pair, even if the statistics are stale.
_JUDGED = """FROM unnest(CAST(:pairs AS int[])) AS wanted, LATERAL (
    SELECT * FROM judgments WHERE trial_id = :trial AND pair = wanted OFFSET 0) AS found"""


async def add(
    db: Db,
    trial_id: str,
    batch: Sequence[StoredLabel],
    *,
    made_by: Maker,
    source: str,
    blind: bool,
    author: str,
) -> None:
    columns = [*StoredLabel._fields, "trial_id", "made_by", "source", "blind", "author"]
    common = (trial_id, made_by, source, blind, author)
    await db.copy(labels, columns, [(*label, *common) for label in batch])


async def labelled_trials(db: Db, version_id: str, most: int) -> list[str]:
    """List the ids of a Version's Trials that have any label, newest first."""
    # Sorting by the index keeps a scan of all labels from looking like a quick way to find one.
    query = sa.text(
        """SELECT t.id FROM runs r JOIN trials t ON t.run_id = r.id,
           LATERAL (SELECT FROM labels WHERE trial_id = t.id ORDER BY pair LIMIT 1) AS labelled
           WHERE r.version_id = :version ORDER BY t.id DESC LIMIT :most"""
    )
    return list(await db.scalars(query, {"version": version_id, "most": most}))


async def state_of(db: Db, trial_id: str) -> tuple[int, ...]:
    """Read numbers that change whenever a Trial's judgments or its labels in force do."""
    # Labels are only ever added, and a Contribution that was cancelled stays so.
    query = sa.text(
        """SELECT (SELECT revision FROM trials WHERE id = :trial),
                  count(*), count(*) FILTER (WHERE c.state = 'cancelled')
           FROM labels l LEFT JOIN contributions c ON l.made_by = 'expert' AND c.id = l.source
           WHERE l.trial_id = :trial"""
    )
    return tuple((await db.execute(query, {"trial": trial_id})).one())


async def votes(
    db: Db,
    trial_id: str,
    makers: Sequence[Maker],
    pairs: Sequence[int] | None = None,
    *,
    heed_dissent: bool = False,
) -> Votes:
    """With `heed_dissent`, a pair has no value if a bare outcome goes against all its values."""
    mean = f"CASE WHEN {_ALL_OUTCOMES_VALUED} THEN avg(value) END" if heed_dissent else "avg(value)"
    query = sa.text(
        f"""SELECT array_agg(pair), array_agg(passes), array_agg(fails), array_agg(value) FROM (
                SELECT pair, count(*) FILTER (WHERE passed) AS passes,
                       count(*) FILTER (WHERE NOT passed) AS fails, {mean} AS value
                FROM {_IN_FORCE} GROUP BY pair ORDER BY pair) AS by_pair"""
    )
    *counts, values = (
        await db.execute(query, {"trial": trial_id, "makers": makers, "pairs": pairs})
    ).one()
    labelled, passes, fails = (np.array(column or [], np.int32) for column in counts)
    return Votes(labelled, passes, fails, np.array(values or [], np.float64))


async def origins(
    db: Db, trial_id: str, makers: Sequence[Maker], pairs: Sequence[int] | None = None
) -> list[LabelOrigin]:
    query = sa.text(
        f"""SELECT made_by, source, bool_and(blind) AS blind, count(*) AS labels,
                   count(DISTINCT labeller) AS labellers
            FROM {_IN_FORCE} GROUP BY made_by, source ORDER BY made_by, source"""
    )
    rows = (
        await db.execute(query, {"trial": trial_id, "makers": makers, "pairs": pairs})
    ).mappings()
    return [LabelOrigin.of(row) for row in rows]


async def on_pairs(
    db: Db, trial_id: str, makers: Sequence[Maker], pairs: Sequence[int]
) -> dict[int, list[Label]]:
    query = sa.text(
        f"""SELECT *, CASE WHEN passed THEN 'pass' WHEN NOT passed THEN 'fail' ELSE 'unsure' END
                      AS outcome FROM {_IN_FORCE}"""
    )
    rows = await db.execute(query, {"trial": trial_id, "makers": makers, "pairs": pairs})
    by_pair = defaultdict(list)
    for row in rows.mappings():
        by_pair[row["pair"]].append(Label.of(row))
    return by_pair


async def judgments_of(db: Db, trial_id: str, pairs: Sequence[int]) -> dict[int, Ruling]:
    """Read the original judgments of labelled pairs, which lie scattered through a Trial."""
    query = sa.text(f"SELECT pair, passed, rationale, value {_JUDGED}")
    rows = await db.execute(query, {"trial": trial_id, "pairs": pairs})
    return {
        pair: Ruling(pair, passed, rationale.decode(), value=value)
        for pair, passed, rationale, value in rows
    }


async def verdicts_of(db: Db, trial_id: str, pairs: Sequence[int]) -> Verdicts:
    """Read what `judgments_of` does, without the rationales."""
    query = sa.text(f"SELECT array_agg(pair), array_agg(passed), array_agg(value) {_JUDGED}")
    return Verdicts.of(*(await db.execute(query, {"trial": trial_id, "pairs": pairs})).one())
