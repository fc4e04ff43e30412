"""Start a server, time its start, read its memory and stop it."""

import asyncio
import os
import re
import socket
import subprocess
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Self

import aiohttp
import psutil  # type: ignore[import-untyped, unused-ignore]

CHECKOUT = Path(__file__).parent.parent
HOST = "127.0.0.1"
MIB = 2**20
START_SECONDS = 180
STOP_SECONDS = 30
DATA_STORES = ("postgres", "valkey", "redis")
# The caller's own settings could point a server at real data, and a start without cached
# bytecode is not the start that users see.
_NOT_INHERITED = ("TRIALBOOK_", "PHOENIX_", "MLFLOW_", "INSPECT_", "PYTHONDONTWRITEBYTECODE")


class NotStarted(Exception):
    """A server exited, or never became ready."""


def free_port() -> int:
    with socket.create_server((HOST, 0)) as listener:
        return int(listener.getsockname()[1])


def environment(settings: Mapping[str, str]) -> dict[str, str]:
    inherited = {
        name: os.environ[name] for name in os.environ if not name.startswith(_NOT_INHERITED)
    }
    return {**inherited, "PYTHONPATH": str(CHECKOUT), **settings}


class Server:
    """A loopback server that runs inside `async with`, and logs to a file in `folder`."""

    def __init__(
        self,
        command: Sequence[str | Path],
        *,
        port: int,
        ready_path: str,
        folder: Path,
        settings: Mapping[str, str],
    ) -> None:
        self.url = f"http://{HOST}:{port}"
        self.folder = folder
        self._command = command
        self._ready_url = self.url + ready_path
        self._settings = settings
        self._log = folder / "server.log"

    async def __aenter__(self) -> Self:
        await self._start()
        return self

    async def __aexit__(self, *_: object) -> None:
        self._stop()

    async def restart(self) -> float:
        """Stop, then return the seconds from launch to ready."""
        self._stop()
        start = time.perf_counter()
        await self._start()
        return time.perf_counter() - start

    def resident_mib(self) -> float:
        """Resident memory of the process tree, PostgreSQL and Valkey aside."""
        own = [process for process in self._tree() if not process.name().startswith(DATA_STORES)]
        return float(sum(process.memory_info().rss for process in own) / MIB)

    def peak_mib(self) -> float:
        """The most that any one process of the tree has held since it started."""
        peaks_kib: list[str] = []
        for process in self._tree():
            with suppress(FileNotFoundError, ProcessLookupError):
                status = Path(f"/proc/{process.pid}/status").read_text()
                peaks_kib += re.findall(r"VmHWM:\s+(\d+)", status)
        return max(map(int, peaks_kib)) / 1024

    def _tree(self) -> list[psutil.Process]:
        root = psutil.Process(self._process.pid)
        return [root, *root.children(recursive=True)]

    def _launch(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        with self._log.open("ab") as log:
            self._process = subprocess.Popen(
                self._command,
                cwd=self.folder,
                env=environment(self._settings),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    async def _start(self) -> None:
        self._launch()
        try:
            await self._until_ready()
        except BaseException:
            self._stop()
            raise

    async def _until_ready(self) -> None:
        deadline = time.monotonic() + START_SECONDS
        async with aiohttp.ClientSession() as session:
            while self._process.poll() is None and time.monotonic() < deadline:
                with suppress(aiohttp.ClientError):
                    async with session.get(self._ready_url) as answer:
                        if answer.status == 200:
                            return
                await asyncio.sleep(0.02)
        ending = self._log.read_text(errors="replace")[-3000:]
        raise NotStarted(f"{self.folder.name} did not become ready. Its log ends:\n{ending}")

    def _stop(self) -> None:
        if self._process.poll() is not None:
            return
        tree = self._tree()
        self._process.terminate()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(STOP_SECONDS)
        for survivor in tree:
            with suppress(psutil.NoSuchProcess):
                survivor.kill()
        self._process.wait()
