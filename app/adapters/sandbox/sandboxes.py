"""Running sandboxes, and the worker's end of an execution. What comes from one is untrusted."""

import asyncio
import os
import signal
import socket
import subprocess
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import ExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

from pydantic_core import to_json

from app.adapters.sandbox.channel import Channel
from app.adapters.sandbox.command import command, unavailable
from app.adapters.sandbox.settings import sandbox_settings
from app.domain.errors import Invalid
from app.domain.harnesses.harnesses import CaseLimits
from app.domain.harnesses.prompts import CaseFailed
from app.domain.json_text import parse_json
from app.domain.limits import Limits

_START_SECONDS = 60
_EXIT_SECONDS = 5
_IDLE_SECONDS = 10


@dataclass(frozen=True)
class Program:
    """What a sandbox is started for."""

    key: str
    """Programs with one key are the same, and may take turns in one sandbox."""
    files: Mapping[str, str]
    plan: Mapping[str, Any]
    """What guest.py is to do with them."""
    limits: CaseLimits
    packages: Path | None = None


class _Sandbox:
    def __init__(self, key: str, line: list[str], descriptors: list[int], errors: IO[bytes]):
        self.key, self.has_ended = key, False
        self.channel: Channel | None = None
        self.series: str | None = None
        self.control, theirs = socket.socketpair()
        self.control.setblocking(False)
        # Not the event loop's own spawning, which copies the whole worker. Nor in a thread:
        # bubblewrap dies with the thread that started it.
        with theirs:
            self._process = subprocess.Popen(
                line,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,
                stderr=errors,
                pass_fds=descriptors,
                env={},
                cwd="/",
            )

    @classmethod
    async def start(cls, program: Program) -> "_Sandbox":
        files = {f"/harness/{path}": text.encode() for path, text in program.files.items()}
        files["/guest/plan.json"] = to_json({**program.plan, **dict(program.limits)})
        descriptors: list[int] = []
        with ExitStack() as opened:

            def hold(content: bytes) -> int:
                # Some builds of Python, such as conda-forge's, have no `memfd_create`.
                descriptors.append(opened.enter_context(TemporaryFile()).fileno())
                os.pwrite(descriptors[-1], content, 0)
                return descriptors[-1]

            line = command(files, program.packages, program.limits.disk_mb, hold)
            complaints = opened.enter_context(TemporaryFile())
            sandbox = cls(program.key, line, descriptors, complaints)
            with ExitStack() as unless_ready:
                unless_ready.callback(sandbox.end)
                if not await sandbox.report(_START_SECONDS):
                    said = os.pread(complaints.fileno(), 500, 0).decode(errors="replace").strip()
                    raise unavailable(f"bubblewrap cannot start one here: {said or 'no answer'}")
                unless_ready.pop_all()
        return sandbox

    async def report(self, seconds: float) -> bytes:
        """The signal that ended the last child, and whether it left files. Empty for no answer."""
        with suppress(OSError):
            async with asyncio.timeout(seconds):
                return await asyncio.get_running_loop().sock_recv(self.control, 2)
        return b""

    async def fork(self) -> Channel:
        ours, theirs = socket.socketpair()
        with theirs:
            self.channel = await Channel.over(ours)
            try:
                socket.send_fds(self.control, [b"."], [theirs.fileno()])
            except ConnectionError:
                raise unavailable("one was ended from outside.") from None
        return self.channel

    async def dismiss_child(self) -> bool:
        """Whether the sandbox is as good as new once its child has gone."""
        self._close_channel()
        return (await self.report(_EXIT_SECONDS))[1:] == b"\0"

    def _close_channel(self) -> None:
        if self.channel:
            self.channel.close()
            self.channel = None

    def end(self) -> None:
        self.has_ended = True
        self._close_channel()
        self.control.close()
        self._process.kill()
        asyncio.get_running_loop().run_in_executor(None, self._process.wait)


class Execution:
    """The channel to one forked child, which holds it to its time and its output."""

    def __init__(
        self, sandbox: _Sandbox, channel: Channel, limits: CaseLimits, json_limits: Limits
    ) -> None:
        self._sandbox, self._channel = sandbox, channel
        self._limits, self._json_limits = limits, json_limits
        self._unread = bytearray()
        self._room = limits.output_kb * 1024
        self.seconds = 0.0
        """How long it has been waited for."""
        self.log: list[str] = []
        self.is_clean = False
        """It has answered, and says that it left nothing behind. A lie harms only its own Run."""

    async def exchange(self, message: bytes) -> dict[str, Any]:
        """Send a JSON value, and read the next message that is not a line of the log."""
        began = time.monotonic()
        deadline = began + self._limits.seconds - self.seconds
        try:
            self._channel.send(message + b"\n")
            while "log" in (answer := await self._receive(deadline)):
                self.log.append(str(answer["log"]))
                if len(self.log) % 256 == 0:
                    # A flood of printing must not keep the worker from all else.
                    await asyncio.sleep(0)
            self.is_clean = answer.get("clean") is True and not self._unread
            return answer
        except TimeoutError:
            raise CaseFailed(f"It did not finish in {self._limits.seconds:g} s.") from None
        finally:
            self.seconds += time.monotonic() - began

    def count_output(self, size: int) -> None:
        self._room -= size
        if self._room < 0:
            raise CaseFailed(f"It passed its {self._limits.output_kb:,} KB of output.")

    async def _receive(self, deadline: float) -> dict[str, Any]:
        searched = 0
        while (end := self._unread.find(b"\n", searched)) < 0:
            searched = len(self._unread)
            if not (part := await self._channel.receive(deadline - time.monotonic())):
                async with asyncio.timeout(deadline - time.monotonic()):
                    raise await self._why_silent()
            self.count_output(len(part))
            self._unread += part
        line = bytes(self._unread[:end])
        del self._unread[: end + 1]
        try:
            message = parse_json(line, self._json_limits)
        except Invalid as fault:
            raise CaseFailed(f"What it sent cannot be stored. {fault.detail}") from None
        if not isinstance(message, dict):
            raise CaseFailed("It wrote to the worker's channel, and not through `harness`.")
        return message

    async def _why_silent(self) -> Exception:
        report = await self._sandbox.report(self._limits.seconds + 1)
        if not report:
            return unavailable("one was ended from outside. The machine may be short of memory.")
        if report[0]:
            return CaseFailed(f"Its process was ended by a signal: {signal.strsignal(report[0])}.")
        return CaseFailed("Its process exited without an answer.")


# Oldest first, each with the time when it was last used.
_idle: dict[_Sandbox, float] = {}
# Starting is bound by the processors, so more at once would only starve the Cases under way.
_starting = asyncio.Semaphore(os.cpu_count() or 1)


@asynccontextmanager
async def execution(
    program: Program, json_limits: Limits, series: str | None = None
) -> AsyncIterator[Execution]:
    """A child in a sandbox that nothing else is using. Raises Blocked if there is none.

    The child is new, unless it ended an earlier execution of the same `series` cleanly.
    """
    sandbox = await _sandbox_for(program)
    reusable = False
    try:
        while sandbox.channel and sandbox.series != series and not await sandbox.dismiss_child():
            sandbox.end()
            sandbox = await _sandbox_for(program)
        channel = sandbox.channel or await sandbox.fork()
        yield (child := Execution(sandbox, channel, program.limits, json_limits))
        sandbox.series = series
        reusable = bool(series and child.is_clean) or await sandbox.dismiss_child()
    finally:
        if reusable:
            _idle[sandbox] = time.monotonic()
            if len(_idle) > sandbox_settings().count:
                _retire(next(iter(_idle)))
        else:
            sandbox.end()


async def _sandbox_for(program: Program) -> _Sandbox:
    if sandbox := _take_idle(program.key):
        return sandbox
    async with _starting:
        if not (sandbox := _take_idle(program.key)):
            _retire_once_unused(sandbox := await _Sandbox.start(program))
        return sandbox


def _take_idle(key: str) -> _Sandbox | None:
    for sandbox in reversed(_idle):
        if sandbox.key == key:
            del _idle[sandbox]
            return sandbox
    return None


def _retire_once_unused(sandbox: _Sandbox) -> None:
    unused_for = time.monotonic() - _idle[sandbox] if sandbox in _idle else 0
    if unused_for >= _IDLE_SECONDS:
        _retire(sandbox)
    elif not sandbox.has_ended:
        loop = asyncio.get_running_loop()
        loop.call_later(_IDLE_SECONDS - unused_for, _retire_once_unused, sandbox)


def _retire(sandbox: _Sandbox) -> None:
    del _idle[sandbox]
    sandbox.end()


async def require_sandbox() -> None:
    """Raise Blocked, with the reason, unless this machine can start a sandbox."""
    (await _Sandbox.start(Program("", {}, {"preload": [], "compile": []}, CaseLimits()))).end()
