"""Results of the same Cases in Trials of two Versions, where their positions differ."""

from app.domain.groups import Flags, Indexes
from app.domain.runs.results import StoredResult
from app.storage.database import Db

_CONTENT = ", ".join(name for name in StoredResult._fields if name != "position")


def _at(trial: str, position: str) -> str:
    # A lateral join keeps to the index even when a bulk load has left the statistics stale.
    where = f"trial_id = {trial} AND position = {position}"
    return f"LATERAL (SELECT * FROM results WHERE {where} LIMIT 1)"


_PLACES = "unnest($3::int[], $4::int[]) AS place (was, becomes)"


async def copy(db: Db, source: str, target: str, old: Indexes, new: Indexes) -> tuple[int, int]:
    """How many results were copied, and how many of them are failures."""
    copied, failures = await db.one(
        f"""WITH copied AS (
                INSERT INTO results (trial_id, position, {_CONTENT})
                SELECT $2, becomes, {_CONTENT} FROM {_PLACES}, {_at("$1", "was")} AS held
                RETURNING failure IS NOT NULL AS failed
            ) SELECT count(*), count(*) FILTER (WHERE failed) FROM copied""",
        *(source, target, old.tolist(), new.tolist()),
    )
    return copied, failures


async def differing(
    db: Db, first: str, second: str, old: Indexes, new: Indexes, measured: Flags
) -> list[int]:
    """The new positions where two Trials' results differ, in measurements only if `measured`."""
    found = await db.value(
        f"""SELECT array_agg(becomes)
            FROM unnest($3::int[], $4::int[], $5::bool[]) AS place (was, becomes, measured),
                 {_at("$1", "was")} AS a, {_at("$2", "becomes")} AS b
            WHERE (a.response, a.trajectory) IS DISTINCT FROM (b.response, b.trajectory)
               OR measured AND (a.latency_ms, a.tokens, a.cost)
                               IS DISTINCT FROM (b.latency_ms, b.tokens, b.cost)""",
        *(first, second, old.tolist(), new.tolist(), measured.tolist()),
    )
    return found or []
