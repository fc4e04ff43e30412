"""Run both servers for the length of a `with` block."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from app.adapters.embedded import postgres
from app.adapters.embedded.accounts import lent, server_account
from app.adapters.embedded.errors import EmbeddedError, explained
from app.adapters.embedded.folder import REDIS_SOCKET, Folder, claimed, is_listening, plain_path
from app.adapters.embedded.process import serving
from app.adapters.embedded.programs import find_postgres, find_redis
from app.adapters.logs import log


@dataclass(frozen=True)
class Servers:
    database_url: str
    redis_url: str
    require_database: Callable[[], None]
    """This raises once PostgreSQL has stopped."""
    restart_redis_if_stopped: Callable[[], None]


@contextmanager
def embedded_servers(data_dir: Path) -> Iterator[Servers]:
    """Start a private PostgreSQL and Valkey or Redis in `data_dir`, creating it if need be."""
    with ExitStack() as stack:
        with explained(f"start the embedded servers in {data_dir}"):
            folder = stack.enter_context(claimed(data_dir))
            if not postgres.exists(folder.path):
                with postgres.creating(folder, find_postgres()):
                    pass
            programs = postgres.programs_for(folder.path)
            path = stack.enter_context(plain_path(folder.path))
            restart_redis = stack.enter_context(_running_redis(folder, path / REDIS_SOCKET))
            database = postgres.running(folder, programs, folder.path / postgres.CLUSTER)
            require_database = stack.enter_context(database)
        yield Servers(
            database_url=postgres.database_url(path / postgres.CLUSTER),
            redis_url=f"unix://{path / REDIS_SOCKET}",
            require_database=require_database,
            restart_redis_if_stopped=restart_redis,
        )


@contextmanager
def _running_redis(folder: Folder, socket: Path) -> Iterator[Callable[[], None]]:
    """Run Redis, and yield a function that starts it again if it has stopped."""
    is_ready = partial(is_listening, socket)
    socket.parent.mkdir(mode=0o700, exist_ok=True)
    socket.parent.chmod(0o700)
    privacy = ("--port", "0", "--unixsocket", socket.name, "--unixsocketperm", "700")
    nothing_on_disk = ("--save", "", "--appendonly", "no")
    command: list[str | Path] = [find_redis(), *privacy, *nothing_on_disk]

    def start() -> Callable[[], None]:
        output, locks = folder.path / "redis.log", [folder.lock]
        return server.enter_context(
            serving(command, cwd=socket.parent, log=output, descriptors=locks, is_ready=is_ready)
        )

    with lent(socket.parent, server_account()), ExitStack() as server:
        require_running = start()

        def restart_if_stopped() -> None:
            nonlocal require_running
            with suppress(EmbeddedError, OSError):
                return require_running()
            server.close()
            try:
                require_running = start()
            except (EmbeddedError, OSError) as error:
                # Serving goes on, since submissions need no Redis. The next call tries again.
                log.error("redis not restarted", reason=str(error))
            else:
                log.warning("redis restarted")

        yield restart_if_stopped
