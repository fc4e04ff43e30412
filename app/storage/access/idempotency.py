"""Idempotency keys. A key's row commits with the data that its request wrote, or not at all."""

from collections.abc import Mapping

from app.storage.database import Db, Row


async def claim(db: Db, project: str, digests: Mapping[str, str]) -> bool:
    """Take these keys, and say whether all were new. A twin that is under way is waited for."""
    keys = sorted(digests)
    claimed = await db.rows(
        """INSERT INTO idempotency_keys (project, key, digest)
           SELECT $1, * FROM unnest($2::text[], $3::text[])
           ON CONFLICT DO NOTHING RETURNING true""",
        *(project, keys, [digests[key] for key in keys]),
    )
    return len(claimed) == len(keys)


async def first_use(db: Db, project: str, key: str) -> Row:
    query = "SELECT digest, answer FROM idempotency_keys WHERE project = $1 AND key = $2"
    return await db.one(query, project, key)


async def save_answers(db: Db, project: str, answers: Mapping[str, bytes]) -> None:
    # As an upsert, which always goes by the index, whatever the statistics say.
    await db.execute(
        """INSERT INTO idempotency_keys (project, digest, key, answer)
           SELECT $1, '', * FROM unnest($2::text[], $3::bytea[])
           ON CONFLICT (project, key) DO UPDATE SET answer = excluded.answer""",
        *(project, list(answers), list(answers.values())),
    )
