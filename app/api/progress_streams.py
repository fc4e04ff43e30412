"""Progress as server-sent events.

An event's id holds the last Goal event that was sent and a digest of the last state. Any process
can therefore resume a stream, and nothing is stored for one.
"""

import asyncio
import math
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import suppress
from time import monotonic

from fastapi import Request, Response
from fastapi.responses import StreamingResponse
from fastapi.sse import format_sse_event

from app.api.problems import problem_document
from app.domain.errors import Invalid, Problem, TooBusy, Unavailable
from app.domain.ids import digest_of
from app.services.goals.progress import Reading
from app.services.runtime import Tx

Read = Callable[[Tx, str, int], Awaitable[Reading]]

MEDIA_TYPE = "text/event-stream"
# The second header keeps nginx from holding events back.
_HEADERS = {"cache-control": "no-store", "x-accel-buffering": "no"}
_EVENT_ID = re.compile(r"([0-9]{1,15})-([0-9a-f]*)")
# Only an ending is notified. Other changes are polled for, less often while there are none.
_SHORTEST_PAUSE, _LONGEST_PAUSE = 0.25, 2.0
# Proxies close a connection that is silent for long.
_KEEP_ALIVE_SECONDS = 15


class OpenStreams:
    """A process's streams, which are counted and are ended when it stops."""

    def __init__(self) -> None:
        self.wakers: set[asyncio.Event] = set()
        self.closed = False

    def close(self) -> None:
        self.closed = True
        for waker in self.wakers:
            waker.set()


class ProgressStream:
    def __init__(self, request: Request, subject: str, read: Read, last_id: str | None) -> None:
        self._request, self._subject, self._read = request, subject, read
        self._open: OpenStreams = request.app.state.streams
        self._limit: int = request.app.state.runtime.settings.limits.progress_streams
        if not (parts := _EVENT_ID.fullmatch(last_id or "0-")):
            message = "This is not an id from a progress stream. Send one unchanged, or none."
            raise Invalid.at("Last-Event-ID", "invalid_event_id", message)
        self._last_event, self._digest = int(parts[1]), parts[2]

    async def respond(self, seconds: float | None) -> Response:
        if len(self._open.wakers) >= (limit := self._limit):
            detail = f"The limit is {limit:,} open streams (TRIALBOOK_LIMITS__PROGRESS_STREAMS)."
            raise TooBusy("too_many_streams", f"{detail} Try again, or poll with `wait`.")
        reading = await self._reading()
        first = b"".join(self._frames(reading))
        if reading.ended and not first:
            # This status tells a client that reconnects by itself to stop.
            return Response(status_code=204, headers=_HEADERS)
        if reading.ended or seconds == 0 or self._request.method == "HEAD":
            seconds = -math.inf
        deadline = math.inf if seconds is None else monotonic() + seconds
        return StreamingResponse(self._chunks(first, deadline), 200, _HEADERS, MEDIA_TYPE)

    async def _chunks(self, first: bytes, deadline: float) -> AsyncIterator[bytes]:
        yield format_sse_event(retry=1000) + first
        # Requests that come at once, as after a restart, all pass the check in `respond`.
        if len(self._open.wakers) >= self._limit:
            return
        with self._request.app.state.runtime.notifications.watching(self._subject) as waker:
            self._open.wakers.add(waker)
            try:
                async for chunk in self._changes(waker, deadline):
                    yield chunk
            except Problem as problem:
                document = problem_document(self._request, problem)
                yield format_sse_event(event="problem", data_str=document.model_dump_json())
            finally:
                self._open.wakers.discard(waker)

    async def _changes(self, waker: asyncio.Event, deadline: float) -> AsyncIterator[bytes]:
        pause, sent_at, ended = _SHORTEST_PAUSE, monotonic(), False
        while not (ended or self._open.closed) and monotonic() < deadline:
            with suppress(TimeoutError):
                async with asyncio.timeout(min(pause, deadline - monotonic())):
                    await waker.wait()
            waker.clear()
            chunk = b""
            with suppress(Unavailable):
                # A client that leaves must not interrupt a query, which would cost the connection.
                reading = await asyncio.shield(self._authorized_reading())
                chunk, ended = b"".join(self._frames(reading)), reading.ended
            pause = _SHORTEST_PAUSE if chunk else min(2 * pause, _LONGEST_PAUSE)
            if chunk or monotonic() - sent_at >= _KEEP_ALIVE_SECONDS:
                yield chunk or format_sse_event(comment="waiting")
                sent_at = monotonic()

    async def _authorized_reading(self) -> Reading:
        """The token is checked every time, since it may have been revoked or lost its role."""
        await self._request.state.access.authorize(self._request)
        return await self._reading()

    async def _reading(self) -> Reading:
        async with self._request.state.caller.reading() as tx:
            return await self._read(tx, self._subject, self._last_event)

    def _frames(self, reading: Reading) -> Iterator[bytes]:
        """Format what the client has not been sent yet."""
        for event in reading.events:
            self._last_event = event.id
            yield self._frame("activity", event.model_dump_json())
        if reading.state:
            data = reading.state.model_dump_json()
            if (digest := digest_of(data.encode())[:16]) != self._digest:
                self._digest = digest
                yield self._frame("end" if reading.ended else "progress", data)

    def _frame(self, name: str, data: str) -> bytes:
        return format_sse_event(event=name, data_str=data, id=f"{self._last_event}-{self._digest}")
