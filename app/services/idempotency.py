"""Claiming an idempotency key, and keeping the answer that goes with it."""

from app.domain.errors import Invalid
from app.services.runtime import Tx
from app.storage import idempotency


async def first_answer(tx: Tx, project: str, key: str, digest: str) -> bytes | None:
    """The answer to replay, or None when the key is now this transaction's."""
    if (first := await idempotency.claim(tx, project, key, digest)) is None:
        return None
    if first["digest"] != digest:
        message = "This key was used for a different request. Use a new key for each request."
        raise Invalid.at("Idempotency-Key", "idempotency_key_reused", message)
    answer: bytes = first["answer"]
    return answer


async def keep_answer(tx: Tx, project: str, key: str, answer: bytes) -> None:
    await idempotency.save_answer(tx, project, key, answer)
