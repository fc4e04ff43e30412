"""The worker's end of a child's socket.

A trivial Case costs little more than its round trip, which takes over twice as long with the
loop's own `sock_recv` under `asyncio.timeout`.
"""

import asyncio
import socket
from typing import Any, Self

_MAX_UNREAD_BYTES = 2**16


class Channel(asyncio.Protocol):
    _transport: asyncio.Transport

    def __init__(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._unread, self._is_closed = b"", False
        self._news = self._loop.create_future()

    @classmethod
    async def over(cls, end: socket.socket) -> Self:
        return (await asyncio.get_running_loop().create_unix_connection(cls, sock=end))[1]

    def connection_made(self, transport: Any) -> None:
        self._transport = transport

    def data_received(self, data: bytes) -> None:
        self._unread += data
        if len(self._unread) > _MAX_UNREAD_BYTES:
            self._transport.pause_reading()
        self._wake()

    def connection_lost(self, exc: Exception | None) -> None:
        self._is_closed = True
        self._wake()

    def _wake(self) -> None:
        if not self._news.done():
            self._news.set_result(None)

    def send(self, data: bytes) -> None:
        if not self._transport.is_closing():
            self._transport.write(data)

    async def receive(self, seconds: float) -> bytes:
        """What has arrived, or nothing once the child's end is closed. Raises TimeoutError."""
        if seconds > 0 and not (self._unread or self._is_closed):
            self._transport.resume_reading()
            self._news = self._loop.create_future()
            timer = self._loop.call_later(seconds, self._wake)
            try:
                await self._news
            finally:
                timer.cancel()
        if seconds <= 0 or not (self._unread or self._is_closed):
            raise TimeoutError
        data, self._unread = self._unread, b""
        return data

    def close(self) -> None:
        self._transport.abort()
