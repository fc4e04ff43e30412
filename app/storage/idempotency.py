"""Idempotency keys. A key's row commits with the data that its request wrote, or not at all."""

from app.storage.database import Db, Row


async def claim(db: Db, project: str, key: str, digest: str) -> Row | None:
    """Take the key, or return its first use. A twin that is under way is waited for."""
    if await db.value(
        """INSERT INTO idempotency_keys (project, key, digest) VALUES ($1, $2, $3)
           ON CONFLICT DO NOTHING RETURNING true""",
        *(project, key, digest),
    ):
        return None
    return await db.one(
        "SELECT digest, answer FROM idempotency_keys WHERE project = $1 AND key = $2", project, key
    )


async def save_answer(db: Db, project: str, key: str, answer: bytes) -> None:
    await db.execute(
        "UPDATE idempotency_keys SET answer = $3 WHERE project = $1 AND key = $2",
        *(project, key, answer),
    )
