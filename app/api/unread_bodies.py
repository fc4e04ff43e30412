"""Ending a connection whose request was answered before its body had all been read.

uvicorn would go on reading the body and throwing it away, for ever if it has no end. Closing at
once would lose the answer, since many clients read it only when they have sent everything.
"""

import asyncio
from contextlib import suppress

from starlette.types import Message, Receive, Send

_MAX_BYTES = 64 * 2**20
_MAX_SECONDS = 30


def may_be_long(headers: dict[bytes, bytes]) -> bool:
    return b"transfer-encoding" in headers or len(headers.get(b"content-length", b"")) > 6


class BodyDrain:
    """Wraps a request's `receive` and `send`, to discard some of an unread body and then close."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._unread = True

    async def receive(self) -> Message:
        message = await self._receive()
        self._unread = message.get("more_body", False)
        return message

    async def send(self, message: Message) -> None:
        if self._unread and message["type"] == "http.response.start":
            message["headers"] = [*message["headers"], (b"connection", b"close")]
        elif self._unread and not message.get("more_body"):
            await self._send({**message, "more_body": True})
            await self._discard_some()
            message = {"type": "http.response.body"}
        await self._send(message)

    async def _discard_some(self) -> None:
        size = 0
        with suppress(TimeoutError):
            async with asyncio.timeout(_MAX_SECONDS):
                while self._unread and size < _MAX_BYTES:
                    size += len((await self.receive()).get("body", b""))
