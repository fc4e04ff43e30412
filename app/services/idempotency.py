"""Carrying out a request once: its key, its data and its jobs commit together, or none does."""

from collections.abc import Awaitable, Callable, Sequence
from typing import NamedTuple

from app.domain.errors import Conflict, Invalid
from app.services.runtime import Caller, Tx
from app.storage.access import idempotency


class Keyed(NamedTuple):
    key: str
    digest: str
    """It identifies the request that the key came with."""


async def once(
    caller: Caller, project: str, request: Keyed, act: Callable[[Tx], Awaitable[bytes]]
) -> bytes | None:
    """Act and keep the answer that `act` returns, or else return the first answer to replay."""
    async with caller.writing() as tx:
        if await idempotency.claim(tx, project, dict([request])):
            await idempotency.save_answers(tx, project, {request.key: await act(tx)})
            return None
        digest, answer = await idempotency.first_use(tx, project, request.key)
    if digest != request.digest:
        message = "This key was used for a different request. Use a new key for each request."
        raise Invalid.at("Idempotency-Key", "idempotency_key_reused", message)
    return bytes(answer)


async def all_once(
    caller: Caller,
    project: str,
    requests: Sequence[Keyed],
    act: Callable[[Tx], Awaitable[list[bytes]]],
) -> list[bytes]:
    """Act for several requests at once, provided that every key is new."""
    digests = dict(requests)
    async with caller.writing() as tx:
        if len(digests) < len(requests) or not await idempotency.claim(tx, project, digests):
            raise Conflict("idempotency_key_used", "One of these keys has been used.")
        answers = await act(tx)
        await idempotency.save_answers(tx, project, dict(zip(digests, answers, strict=True)))
    return answers
