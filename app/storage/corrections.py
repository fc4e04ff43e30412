"""Corrections. None is ever changed once it is written, and a pair's last is in force."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from app.domain.benchmarks.layout import Layout
from app.domain.evaluation.corrections import Correction, NewCorrection, StoredCorrection
from app.domain.evaluation.outcomes import Verdicts
from app.domain.ids import new_id
from app.domain.runs.trials import Trial
from app.storage.database import Db
from app.storage.tables.runs import corrections

_IN_FORCE = f"""SELECT DISTINCT ON (trial_id, pair) {", ".join(StoredCorrection._fields)}
                FROM corrections WHERE {{}} ORDER BY trial_id, pair, revision DESC"""


async def add(
    db: Db, layout: Layout, trial: Trial, pair: int, new: NewCorrection, author: str
) -> None:
    position = int(layout.pairs.cases[pair])
    await db.insert(
        corrections,
        id=new_id("corr"),
        trial_id=trial.id,
        pair=pair,
        position=position,
        case_id=layout.roster.ids[position],
        rubric_id=layout.standard.rubric_ids[layout.pairs.rubrics[pair]],
        revision=trial.revision,
        author=author,
        **dict(new),
    )


async def carry(db: Db, layout: Layout, trial: Trial, origins: Mapping[int, str]) -> None:
    """Copy corrections to this Trial. `origins` has their ids, by the pair that each goes to."""
    await db.execute(
        """INSERT INTO corrections (id, trial_id, pair, position, revision, carried_from,
                                    case_id, rubric_id, outcome, reason, author, created_at)
           SELECT new.id, $1, new.pair, new.position, $2,
                  json_build_object('correction_id', origin.id, 'trial_id', origin.trial_id),
                  case_id, rubric_id, outcome, reason, author, created_at
           FROM unnest($3::text[], $4::int[], $5::int[], $6::text[])
                AS new (id, pair, position, origin_id)
           JOIN corrections origin ON origin.id = origin_id""",
        *(trial.id, trial.revision, [new_id("corr") for _ in origins], list(origins)),
        *(layout.pairs.cases[list(origins)].tolist(), list(origins.values())),
    )


async def in_force(db: Db, trial_ids: Sequence[str]) -> list[StoredCorrection]:
    rows = await db.rows(_IN_FORCE.format("trial_id = ANY($1)"), trial_ids)
    return [StoredCorrection(*row) for row in rows]


async def verdicts(db: Db, trial_id: str) -> Verdicts:
    found = await in_force(db, [trial_id])
    return Verdicts.of([each.pair for each in found], [each.outcome == "pass" for each in found])


async def made_on(
    db: Db, case_ids: Collection[str], rubric_ids: Collection[str]
) -> list[StoredCorrection]:
    """Those in force that managers made, in any Trial, on these versions of Cases and Rubrics."""
    where = "carried_from IS NULL AND rubric_id = ANY($1) AND case_id = ANY($2)"
    rows = await db.rows(_IN_FORCE.format(where), list(rubric_ids), list(case_ids))
    return [StoredCorrection(*row) for row in rows]


async def within(
    db: Db, trials: Sequence[Trial], pairs: range
) -> list[dict[int, list[Correction]]]:
    """For each Trial, each pair's corrections up to its revision, oldest first."""
    ids = [trial.id for trial in trials]
    by_trial: list[dict[int, list[Correction]]] = [defaultdict(list) for _ in trials]
    query = """SELECT * FROM corrections WHERE trial_id = ANY($1) AND pair >= $2 AND pair < $3
               ORDER BY revision"""
    for row in await db.rows(query, ids, pairs.start, pairs.stop):
        if row["revision"] <= trials[place := ids.index(row["trial_id"])].revision:
            by_trial[place][row["pair"]].append(Correction.of(row))
    return by_trial
