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
from app.services.runtime import Runtime, open_runtime, race, running
from app.settings import Settings
from app.storage.migrate import MigrationError, migrate
from app.workers.worker import Worker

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
    """Where to serve the API, if at all."""
    works: bool
    admin_tokens: Mapping[str, str] = field(default_factory=dict)
    """Secrets by name."""
    on_ready: Callable[[str | None], None] = lambda link: None
    """Run in a thread once requests are being served, with the sign-in link's secret if any."""
    link_token: str | None = None
    """The token that a one-time sign-in link is issued for."""
    checks: Sequence[Callable[[], None]] = ()
    """Called regularly. One raises when the process cannot go on."""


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
    await race(prepare_database(process.database_url, wait=True), stop.wait())
    if stop.is_set():
        return
    async with open_runtime(process.settings, process.database_url, process.redis_url) as runtime:
        try:
            link, postponed = await _save_credentials(process, runtime), []
        except Unavailable:
            # Reads are served meanwhile, to the tokens that the database already has.
            link, postponed = None, [_save_credentials_later(process, runtime)]
        chores = _keep_checking(process.checks), _collect_garbage()
        worker = [Worker(runtime).run()] if process.works else []
        async with running(*postponed):
            await race(_serve(process, runtime, link, stop), *worker, *chores)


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
    # Only now, so that a worker alone never loads it.
    from app.http_server import HttpServer

    server = HttpServer(runtime)

    async def announce() -> None:
        await asyncio.to_thread(process.on_ready, link)
        await stop.wait()

    async with running(server.serve([process.listener])) as (serving,):
        try:
            await race(announce(), stop.wait())
        finally:
            server.should_exit = True
            await serving


async def _keep_checking(checks: Sequence[Callable[[], None]]) -> None:
    while True:
        await asyncio.sleep(0.5)
        for check in checks:
            check()


async def _collect_garbage() -> None:
    """By the clock. Python goes by a count of objects, and so collects amid every bulk request."""
    gc.freeze()
    gc.set_threshold(500_000)
    for second in itertools.count(1):
        await asyncio.sleep(1)
        if second % 30 == 0:
            gc.collect()
        elif gc.get_count()[0] < 20_000:
            # With more young objects than this, a bulk request is still using them.
            gc.collect(1)
