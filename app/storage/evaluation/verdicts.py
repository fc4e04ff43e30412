"""Verdicts that a Project has paid for, by the fingerprint of what the judge saw."""

from collections.abc import Collection, Mapping

from app.domain.evaluation.verdicts import Verdict
from app.storage.database import Db


async def find(
    db: Db, project: str, fingerprints: Collection[bytes]
) -> dict[bytes, tuple[Verdict, str]]:
    """Each known verdict, with the Trial that it was first given for."""
    if not fingerprints:
        return {}
    rows = await db.rows(
        """SELECT wanted, met, rationale, trial_id FROM unnest($2::bytea[]) AS wanted, LATERAL (
               SELECT * FROM verdicts WHERE project = $1 AND fingerprint = wanted LIMIT 1
           ) AS known""",
        *(project, list(fingerprints)),
    )
    return {row[0]: (Verdict(row[1], row[2].decode()), row[3]) for row in rows}


async def add(
    db: Db, project: str, trial_id: str, verdicts: Mapping[bytes, Verdict]
) -> dict[bytes, tuple[Verdict, str]]:
    """Keep new verdicts, and return the earlier ones that another evaluation got in first."""
    if not verdicts:
        return {}
    # In order, so that two evaluations of the same responses cannot deadlock.
    fingerprints = sorted(verdicts)
    added = await db.rows(
        """INSERT INTO verdicts (project, trial_id, fingerprint, met, rationale)
           SELECT $1, $2, * FROM unnest($3::bytea[], $4::bool[], $5::bytea[])
           ON CONFLICT DO NOTHING RETURNING fingerprint""",
        *(project, trial_id, fingerprints),
        [verdicts[fingerprint].met for fingerprint in fingerprints],
        [verdicts[fingerprint].rationale.encode() for fingerprint in fingerprints],
    )
    return await find(db, project, verdicts.keys() - {row[0] for row in added})
