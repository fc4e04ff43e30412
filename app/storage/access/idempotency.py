"""Idempotency keys. A key's row commits with the data that its request wrote, or not at all."""

from collections.abc import Mapping

import sqlalchemy as sa

from app.storage.database import Db
from app.storage.tables.access import idempotency_keys

_CLAIM = sa.text(
    """INSERT INTO idempotency_keys (project, key, digest)
       SELECT :project, * FROM unnest(CAST(:keys AS text[]), CAST(:digests AS text[]))
       ON CONFLICT DO NOTHING"""
)
# An upsert always goes by the index, whatever the statistics say.
_SAVE_ANSWERS = sa.text(
    """INSERT INTO idempotency_keys (project, digest, key, answer)
       SELECT :project, '', * FROM unnest(CAST(:keys AS text[]), CAST(:answers AS bytea[]))
       ON CONFLICT (project, key) DO UPDATE SET answer = excluded.answer"""
)


async def claim(db: Db, project: str, digests: Mapping[str, str]) -> bool:
    """Take these keys, and say whether all were new. One that is in use is waited for."""
    keys = sorted(digests)
    values = {"project": project, "keys": keys, "digests": [digests[key] for key in keys]}
    return (await db.execute(_CLAIM, values)).rowcount == len(keys)


async def first_use(db: Db, project: str, key: str) -> tuple[str, bytes]:
    """Return the digest of the request that first used the key, and its answer."""
    select = sa.select(*idempotency_keys.c["digest", "answer"]).filter_by(project=project, key=key)
    digest, answer = (await db.execute(select)).one()
    return digest, answer


async def save_answers(db: Db, project: str, answers: Mapping[str, bytes]) -> None:
    values = {"project": project, "keys": list(answers), "answers": list(answers.values())}
    await db.execute(_SAVE_ANSWERS, values)
