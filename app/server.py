"""Running the API and the worker in this process, until it is told to stop."""

import asyncio
import ctypes
import gc
import itertools
import platform
import signal
import socket
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import uvloop

from app.adapters import logs
from app.domain.errors import Unavailable
from app.services.access import sessions
from app.services.access.tokens import set_admin_token
from app.services.runtime import Runtime, open_runtime, run_until_first_ends, running
from app.settings import Settings
from app.storage.migrate import MigrationError, migrate
from app.workers.worker import run_worker

_M_ARENA_MAX = -8
_WRITE_RETRY_SECONDS = 2


class StartError(Exception):
    pass


@dataclass(frozen=True)
class Process:
    settings: Settings
    database_url: str
    redis_url: str
    listener: socket.socket | None
    """The API is served on this socket, if there is one."""
    has_worker: bool
    admin_tokens: Mapping[str, str] = field(default_factory=dict)
    """This maps each token's name to its secret."""
    on_ready: Callable[[str | None], None] = lambda link: None
    """This runs in a thread once requests are being served, with any sign-in link's secret."""
    link_token: str | None = None
    """A one-time sign-in link is issued for this token."""
    checks: Sequence[Callable[[], None]] = ()
    """These are called regularly, in a thread. One raises when the process cannot go on."""


def listen(host: str, port: int) -> socket.socket:
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, OverflowError) as error:
        raise StartError(f"Cannot listen on {host}:{port}: {error}. Try another --port.") from None


def run(process: Process) -> None:
    logs.configure(process.settings.log_level)
    # A small request waits this long, many times over, for a thread that is busy with a large one.
    sys.setswitchinterval(0.001)
    if platform.libc_ver()[0] == "glibc":
        # Otherwise each thread keeps, in a heap of its own, the most that it ever used.
        ctypes.CDLL(None).mallopt(_M_ARENA_MAX, 1)
    uvloop.run(_run(process))


async def prepare_database(url: str, *, wait: bool = False) -> None:
    """Upgrade the schema. With `wait`, outlast a database that is read-only or full."""
    while True:
        try:
            return await migrate(url)
        except MigrationError as error:
            raise StartError(str(error)) from None
        except Unavailable as outage:
            if not wait:
                raise StartError(f"The schema cannot be upgraded. {outage}") from None
            logs.log.error("schema upgrade waits", code=outage.code, reason=outage.detail)
            await asyncio.sleep(_WRITE_RETRY_SECONDS)


async def _run(process: Process) -> None:
    stop = asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN or number == signal.SIGINT:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    await run_until_first_ends(prepare_database(process.database_url, wait=True), stop.wait())
    if stop.is_set():
        return
    async with open_runtime(process.settings, process.database_url, process.redis_url) as runtime:
        try:
            link, postponed = await _save_credentials(process, runtime), []
        except Unavailable:
            # Reads are served meanwhile, to the tokens that the database already has.
            link, postponed = None, [_save_credentials_later(process, runtime)]
        upkeep = _keep_checking(process.checks), _collect_garbage()
        worker = [run_worker(runtime)] if process.has_worker else []
        async with running(*postponed):
            await run_until_first_ends(_serve(process, runtime, link, stop), *worker, *upkeep)


async def _save_credentials(process: Process, runtime: Runtime) -> str | None:
    """Set the admin tokens, and return the secret of a sign-in link if one is wanted."""
    async with runtime.database.transaction() as db:
        for name, secret in process.admin_tokens.items():
            await set_admin_token(db, name, secret)
        return process.link_token and await sessions.issue_link(db, process.link_token)


async def _save_credentials_later(process: Process, runtime: Runtime) -> None:
    while True:
        await asyncio.sleep(_WRITE_RETRY_SECONDS)
        with suppress(Unavailable):
            await _save_credentials(process, runtime)
            return


async def _serve(process: Process, runtime: Runtime, link: str | None, stop: asyncio.Event) -> None:
    """Serve the API, if this process has one, and return once it has been stopped."""
    if process.listener is None:
        logs.log.info("worker started")
        await stop.wait()
        return
    # It is imported here, so that a worker alone never loads it.
    from app.http_server import HttpServer

    server = HttpServer(runtime)

    async def announce() -> None:
        await asyncio.to_thread(process.on_ready, link)
        await stop.wait()

    async with running(server.serve([process.listener])) as (serving,):
        try:
            await run_until_first_ends(announce(), stop.wait())
        finally:
            server.should_exit = True
            await serving


async def _keep_checking(checks: Sequence[Callable[[], None]]) -> None:
    while True:
        await asyncio.sleep(0.5)
        for check in checks:
            await asyncio.to_thread(check)


async def _collect_garbage() -> None:
    """Collect on a timer. Python counts objects, and so would collect amid every bulk request."""
    gc.freeze()
    gc.set_threshold(500_000)
    for second in itertools.count(1):
        await asyncio.sleep(1)
        if second % 30 == 0:
            gc.collect()
        elif gc.get_count()[0] < 20_000:
            # With more young objects than this, a bulk request is still using them.
            gc.collect(1)
