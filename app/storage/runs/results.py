"""Case results."""

from collections.abc import Collection, Sequence

import numpy as np

from app.domain.evaluation.corrections import ResultDigest
from app.domain.groups import Indexes
from app.domain.runs.results import StoredResult
from app.domain.runs.trials import Measurements
from app.storage.database import Db
from app.storage.tables.runs import results

_COLUMNS = ", ".join(StoredResult._fields)


async def add_first(db: Db, trial_id: str, batch: Sequence[StoredResult]) -> None:
    """Store results in a Trial that has none."""
    await db.copy(results, ["trial_id", *StoredResult._fields], [(trial_id, *r) for r in batch])


async def add_absent(db: Db, trial_id: str, batch: Sequence[StoredResult]) -> list[int]:
    """Store the results whose Cases have none, and return the positions of the others."""
    added = await db.rows(
        f"""INSERT INTO results (trial_id, {_COLUMNS})
            SELECT $1, * FROM unnest($2::int[], $3::bytea[], $4::bytea[], $5::bytea[],
                                     $6::float8[], $7::bytea[], $8::bigint[], $9::float8[])
            ON CONFLICT DO NOTHING RETURNING position""",
        *(trial_id, *zip(*batch, strict=True)),
    )
    return list({result.position for result in batch} - {row[0] for row in added})


async def at(
    db: Db, trial_id: str, positions: Sequence[int], *, trajectories: bool = True
) -> dict[int, StoredResult]:
    """The results that exist at these positions."""
    columns = _COLUMNS if trajectories else _COLUMNS.replace("trajectory", "NULL")
    select = f"SELECT {columns} FROM results WHERE trial_id = $1"
    if isinstance(positions, range):
        query = f"{select} AND position >= $2 AND position < $3"
        rows = await db.rows(query, trial_id, positions.start, positions.stop)
    else:
        # A lateral join keeps to the index even when a bulk load has left the statistics stale.
        query = f"""SELECT found.* FROM unnest($2::int[]) AS wanted,
                    LATERAL ({select} AND position = wanted LIMIT 1) AS found"""
        rows = await db.rows(query, trial_id, positions)
    return {row[0]: StoredResult(*row) for row in rows}


async def of_case(db: Db, trial_ids: Sequence[str], position: int) -> dict[str, StoredResult]:
    """One Case's result in those of the Trials that have it."""
    query = f"SELECT trial_id, {_COLUMNS} FROM results WHERE trial_id = ANY($1) AND position = $2"
    return {row[0]: StoredResult(*row[1:]) for row in await db.rows(query, trial_ids, position)}


async def digests(
    db: Db, places: Collection[tuple[str, int]]
) -> dict[tuple[str, int], ResultDigest]:
    """Of the results that have a response, among these Trials and positions."""
    rows = await db.rows(
        """SELECT place.*, sha256(response), sha256(trajectory), latency_ms, tokens, cost
           FROM unnest($1::text[], $2::int[]) AS place (trial, wanted), LATERAL (
               SELECT * FROM results WHERE trial_id = trial AND position = wanted LIMIT 1) AS found
           WHERE response IS NOT NULL""",
        *zip(*places, strict=True),
    )
    return {(row[0], row[1]): ResultDigest(*row[2:]) for row in rows}


async def short_digests(db: Db, trial_id: str, cases: int) -> Indexes:
    """For each position, 64 bits for its response and 64 for that with its trajectory, or 0."""
    found, responses, trajectories = await db.one(
        """SELECT array_agg(position), string_agg(substr(sha256(response), 1, 8), ''),
                  string_agg(substr(sha256(coalesce(trajectory, '')), 1, 8), '')
           FROM results WHERE trial_id = $1 AND response IS NOT NULL""",
        trial_id,
    )
    short = np.zeros((2, cases), np.int64)
    if found:
        short[:, found] = np.frombuffer(responses, np.int64)
        short[1, found] += np.frombuffer(trajectories, np.int64)
    return short


async def positions(db: Db, trial_id: str) -> tuple[Indexes, Indexes]:
    """Of the Cases with a response, and of those with a failure."""
    answered, failed = await db.one(
        """SELECT array_agg(position) FILTER (WHERE failure IS NULL),
                  array_agg(position) FILTER (WHERE failure IS NOT NULL)
           FROM results WHERE trial_id = $1""",
        trial_id,
    )
    return np.array(answered or [], np.int32), np.array(failed or [], np.int32)


async def sizes(db: Db, trial_id: str, cases: int) -> tuple[Indexes, Indexes]:
    """For each position, the bytes of its response or failure, and of its trajectory."""
    found, answers, trajectories = await db.one(
        """SELECT array_agg(position), array_agg(octet_length(coalesce(response, failure))),
                  array_agg(coalesce(octet_length(trajectory), 0))
           FROM results WHERE trial_id = $1""",
        trial_id,
    )
    sizes = np.zeros((2, cases), np.int64)
    if found:
        sizes[:, found] = answers, trajectories
    return sizes[0], sizes[1]


async def measure(db: Db, trial_ids: Sequence[str]) -> Measurements:
    row = await db.one(
        """SELECT count(latency_ms) AS latency_count, avg(latency_ms) AS latency_ms_mean,
                  percentile_cont(0.5) WITHIN GROUP (ORDER BY latency_ms) AS latency_ms_p50,
                  percentile_cont(0.95) WITHIN GROUP (ORDER BY latency_ms) AS latency_ms_p95,
                  count(cost) AS cost_count, sum(cost) AS cost, sum(tokens) AS tokens
           FROM results WHERE trial_id = ANY($1)""",
        trial_ids,
    )
    return Measurements.of(row)
