"""Reading a request's body within the limits, and keeping large ones from crowding the process."""

import asyncio
import math
import tempfile
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from io import BytesIO
from typing import Any

from fastapi import Request
from starlette.datastructures import FormData

from app.domain.errors import Problem, TooBusy, Unavailable
from app.domain.limits import Limits, TooSlow
from app.domain.model import Model

LARGE_BYTES = 256 * 2**10
# A multipart body has this much room for its boundaries and its other fields.
_FORM_BYTES = 64 * 2**10

_SLOTS = 3
# Parsed, JSON can take 30 times its size, and a file of short rows 500 times.
_JSON_BYTES_A_SLOT = 2 * 2**20
_FILE_BYTES_A_SLOT = 128 * 2**10
_MAX_IN_FLIGHT = 27
_WAIT_SECONDS = 30

Body = AbstractAsyncContextManager[bytes]


class ReadRequest(Request):
    """A request whose body has been read and validated, so that FastAPI does neither again."""

    def __init__(
        self,
        request: Request,
        content: bytes = b"",
        model: Model | None = None,
        form: FormData | None = None,
    ) -> None:
        super().__init__(request.scope, request.receive)
        self.content, self.model, self.fields = content, model, form or FormData()
        self.is_large = len(content) > LARGE_BYTES

    async def body(self) -> bytes:
        return self.content

    async def json(self) -> Model | None:
        return self.model

    async def form(self, **limits: Any) -> FormData:  # type: ignore[override]
        return self.fields


class Bodies:
    """A few large bodies are worked on at a time, a few more wait on disk, and the rest are shed.

    A body takes its slots only once it has arrived, so a slow sender delays no other.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits, self._in_flight = limits, 0
        self._slots, self._taking = asyncio.Semaphore(_SLOTS), asyncio.Lock()

    def read_json(self, request: Request) -> Body:
        return self._read(request, self._limit_body, _JSON_BYTES_A_SLOT)

    def read_form(self, request: Request, *, upload: bool) -> Body:
        return self._read(
            request, self._limit_file if upload else self._limit_form, _FILE_BYTES_A_SLOT
        )

    def _limit_body(self, size: int) -> None:
        self._limits.enforce("body_bytes", size, "bytes a request", "body")

    def _limit_form(self, size: int) -> None:
        self._limits.enforce("form_bytes", size, "bytes a form", "body")
        self._limit_body(size)

    def _limit_file(self, size: int) -> None:
        self._limits.enforce("import_bytes", size - _FORM_BYTES, "bytes a file", "file")

    @asynccontextmanager
    async def _read(
        self, request: Request, limit: Callable[[int], None], bytes_a_slot: int
    ) -> AsyncIterator[bytes]:
        limit(int(request.headers.get("content-length", 0)))
        stream, parts, size = _within_deadline(request.stream(), self._limits), [], 0
        async for part in stream:
            parts.append(part)
            limit(size := size + len(part))
            if size > min(LARGE_BYTES, bytes_a_slot):
                break
        else:
            yield b"".join(parts)
            return
        if self._in_flight == _MAX_IN_FLIGHT:
            raise _too_busy()
        self._in_flight += 1
        try:
            async with AsyncExitStack() as held:
                yield await self._read_rest(stream, b"".join(parts), limit, held, bytes_a_slot)
        except Problem as problem:
            _clear_frames(problem)
            raise
        finally:
            self._in_flight -= 1

    async def _read_rest(
        self,
        stream: AsyncIterator[bytes],
        start: bytes,
        limit: Callable[[int], None],
        held: AsyncExitStack,
        bytes_a_slot: int,
    ) -> bytes:
        """Return the whole body, once `held` has its slots."""
        try:
            # Only a body that came alone is spared the disk.
            with BytesIO() if self._in_flight == 1 else tempfile.TemporaryFile() as kept:
                size = kept.write(start)
                async for part in stream:
                    limit(size := size + kept.write(part))
                await self._take_slots(held, min(math.ceil(size / bytes_a_slot), _SLOTS))
                kept.seek(0)
                return kept.getvalue() if isinstance(kept, BytesIO) else kept.read()
        except OSError as error:
            detail = "The server has no room on disk for this request to wait in. Try again."
            raise Unavailable("unavailable", detail) from error

    async def _take_slots(self, held: AsyncExitStack, count: int) -> None:
        try:
            # The lock keeps two bodies from each holding some slots and waiting for the rest.
            async with asyncio.timeout(_WAIT_SECONDS), self._taking:
                for _ in range(count):
                    await held.enter_async_context(self._slots)
        except TimeoutError:
            raise _too_busy() from None


async def _within_deadline(stream: AsyncIterator[bytes], limits: Limits) -> AsyncIterator[bytes]:
    """Each byte earns time, so a large body may take long, and a stalled or trickling one may not.

    No more than one pause can be saved up, or a fast start would pay for a long stall.
    """
    clock, pause = asyncio.get_running_loop().time, limits.body_pause_seconds
    deadline = clock() + pause
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                part = await anext(stream, None)
        except TimeoutError:
            detail = (
                f"The body fell {pause:g} s behind {limits.body_bytes_a_second:,} bytes a second "
                "(TRIALBOOK_LIMITS__BODY_PAUSE_SECONDS, TRIALBOOK_LIMITS__BODY_BYTES_A_SECOND). "
                "Nothing was stored. Send it again."
            )
            raise TooSlow("too_slow", detail) from None
        if part is None:
            return
        deadline = min(deadline + len(part) / limits.body_bytes_a_second, clock() + pause)
        yield part


def _clear_frames(error: BaseException | None) -> None:
    """Free what was parsed. A refusal's frames would keep it until garbage is next collected."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error.__context__, error = None, error.__context__


def _too_busy() -> TooBusy:
    return TooBusy("too_busy", "Many large requests are under way. Try again.")
