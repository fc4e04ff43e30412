"""Corrections. None is ever changed once it is written, and a pair's last is in force."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.evaluation.corrections import Correction, NewCorrection, StoredCorrection
from app.domain.evaluation.outcomes import Verdicts
from app.domain.ids import new_id
from app.domain.runs.trials import Trial
from app.storage.database import Db
from app.storage.tables.runs import corrections

_MADE = """corrections JOIN trials ON trials.id = trial_id
           WHERE carried_from IS NULL AND trials.project = $1"""


async def add(
    db: Db, pair_index: PairIndex, trial: Trial, pair: int, new: NewCorrection, author: str
) -> None:
    position = int(pair_index.pairs.cases[pair])
    await db.insert(
        corrections,
        id=new_id("corr"),
        trial_id=trial.id,
        pair=pair,
        position=position,
        case_id=pair_index.roster.ids[position],
        rubric_id=pair_index.rubric_table.rubric_ids[pair_index.pairs.rubrics[pair]],
        revision=trial.revision,
        author=author,
        **dict(new),
    )


async def carry(db: Db, pair_index: PairIndex, trial: Trial, origins: Mapping[int, str]) -> None:
    """Copy corrections to this Trial. `origins` has their ids, by the pair that each goes to."""
    positions = pair_index.pairs.cases[list(origins)].tolist()
    await db.execute(
        """INSERT INTO corrections (id, trial_id, pair, position, case_id, revision,
                                    carried_from, rubric_id, outcome, reason, author, created_at)
           SELECT new.id, $1, new.pair, new.position, new.case_id, $2,
                  json_build_object('correction_id', origin.id, 'trial_id', origin.trial_id),
                  rubric_id, outcome, reason, author, created_at
           FROM unnest($3::text[], $4::int[], $5::int[], $6::text[], $7::text[])
                AS new (id, pair, position, case_id, origin_id)
           JOIN corrections origin ON origin.id = origin_id""",
        *(trial.id, trial.revision, [new_id("corr") for _ in origins], list(origins)),
        *(positions, [pair_index.roster.ids[p] for p in positions], list(origins.values())),
    )


async def verdicts(db: Db, trial_id: str) -> Verdicts:
    """Those in force in one Trial."""
    query = """SELECT array_agg(pair), array_agg(outcome = 'pass') FROM (
                   SELECT DISTINCT ON (pair) pair, outcome FROM corrections WHERE trial_id = $1
                   ORDER BY pair, revision DESC) latest"""
    return Verdicts.of(*await db.one(query, trial_id))


async def count_made(db: Db, project: str) -> int:
    """It rises with every correction that a manager makes in the Project."""
    count: int = await db.value(f"SELECT count(*) FROM {_MADE}", project)
    return count


async def made_in(db: Db, project: str) -> list[StoredCorrection]:
    """Those in force that managers made in any of the Project's Trials, oldest first."""
    rows = await db.rows(
        f"""SELECT id, trial_id, position, case_id, (SELECT key FROM assets WHERE id = case_id),
                   rubric_id, outcome
            FROM (SELECT DISTINCT ON (trial_id, pair) corrections.* FROM {_MADE}
                  ORDER BY trial_id, pair, corrections.revision DESC) latest
            ORDER BY created_at, id""",
        project,
    )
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
