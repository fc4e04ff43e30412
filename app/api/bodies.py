"""Reading a request's body within the limits, and keeping large ones from crowding the process."""

import asyncio
import math
import tempfile
import traceback
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager
from io import BytesIO

from fastapi import Request

from app.domain.errors import Problem, TooBusy, Unavailable
from app.domain.limits import Limits, TooSlow

LARGE_BYTES = 256 * 2**10
# Room in a multipart body for its boundaries and its other fields.
_FORM_BYTES = 64 * 2**10

_TURNS = 3
# Parsed, JSON can take 30 times its size, and a file of short rows 500 times.
_JSON_BYTES_A_TURN = 2 * 2**20
_FILE_BYTES_A_TURN = 128 * 2**10
_MOST_IN_FLIGHT = 27
_WAIT_SECONDS = 30

Body = AbstractAsyncContextManager[bytes]


class Bodies:
    """A few large bodies are worked on at a time, a few more wait on disk, and the rest are shed.

    A body takes its turns only once it has arrived, so a slow sender holds only its place.
    """

    def __init__(self, limits: Limits) -> None:
        self._limits, self._in_flight = limits, 0
        self._turns, self._door = asyncio.Semaphore(_TURNS), asyncio.Lock()

    def read_json(self, request: Request) -> Body:
        return self._read(request, self._limit_body, _JSON_BYTES_A_TURN)

    def read(self, request: Request, *, upload: bool) -> Body:
        """A form, with a file or without."""
        return self._read(
            request, self._limit_file if upload else self._limit_form, _FILE_BYTES_A_TURN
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
        self, request: Request, limit: Callable[[int], None], bytes_a_turn: int
    ) -> AsyncIterator[bytes]:
        limit(int(request.headers.get("content-length", 0)))
        stream, parts, size = _within_deadline(request.stream(), self._limits), [], 0
        async for part in stream:
            parts.append(part)
            limit(size := size + len(part))
            if size > min(LARGE_BYTES, bytes_a_turn):
                break
        else:
            yield b"".join(parts)
            return
        if self._in_flight == _MOST_IN_FLIGHT:
            raise _too_busy()
        self._in_flight += 1
        try:
            async with AsyncExitStack() as held:
                yield await self._read_rest(stream, b"".join(parts), limit, held, bytes_a_turn)
        except Problem as problem:
            _let_go(problem)
            raise
        finally:
            self._in_flight -= 1

    async def _read_rest(
        self,
        stream: AsyncIterator[bytes],
        start: bytes,
        limit: Callable[[int], None],
        held: AsyncExitStack,
        bytes_a_turn: int,
    ) -> bytes:
        """The whole body, once `held` has its turns."""
        try:
            # Only a body that came alone is spared the disk.
            with BytesIO() if self._in_flight == 1 else tempfile.TemporaryFile() as kept:
                size = kept.write(start)
                async for part in stream:
                    limit(size := size + kept.write(part))
                await self._take_turns(held, min(math.ceil(size / bytes_a_turn), _TURNS))
                kept.seek(0)
                return kept.getvalue() if isinstance(kept, BytesIO) else kept.read()
        except OSError as error:
            detail = "The server has no room on disk for this request to wait in. Try again."
            raise Unavailable("unavailable", detail) from error

    async def _take_turns(self, held: AsyncExitStack, count: int) -> None:
        try:
            # One at the door at a time, or two could each hold some turns and wait for the rest.
            async with asyncio.timeout(_WAIT_SECONDS), self._door:
                for _ in range(count):
                    await held.enter_async_context(self._turns)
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


def _let_go(error: BaseException | None) -> None:
    """Free what was parsed. A refusal's frames would keep it until garbage is next collected."""
    while error is not None:
        traceback.clear_frames(error.__traceback__)
        error.__context__, error = None, error.__context__


def _too_busy() -> TooBusy:
    return TooBusy("too_busy", "Many large requests are under way. Try again.")
