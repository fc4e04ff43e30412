"""Run both servers for the length of a `with` block."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from app.adapters.embedded import postgres
from app.adapters.embedded.accounts import lent, server_account
from app.adapters.embedded.errors import explained
from app.adapters.embedded.folder import REDIS_SOCKET, Folder, claimed, connected, plain_path
from app.adapters.embedded.process import serving
from app.adapters.embedded.programs import find_postgres, find_redis


@dataclass(frozen=True)
class Servers:
    database_url: str
    redis_url: str
    require_database: Callable[[], None]
    """Raises once PostgreSQL has stopped. Redis is not watched: all works without it."""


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
            stack.enter_context(_running_redis(folder, path / REDIS_SOCKET))
            database = postgres.running(folder, programs, folder.path / postgres.CLUSTER)
            require_database = stack.enter_context(database)
        yield Servers(
            database_url=postgres.database_url(path / postgres.CLUSTER),
            redis_url=f"unix://{path / REDIS_SOCKET}",
            require_database=require_database,
        )


@contextmanager
def _running_redis(folder: Folder, socket: Path) -> Iterator[None]:
    def is_ready() -> bool:
        try:
            with connected(socket):
                return True
        except OSError:
            return False

    socket.parent.mkdir(mode=0o700, exist_ok=True)
    socket.parent.chmod(0o700)
    privacy = ("--port", "0", "--unixsocket", socket.name, "--unixsocketperm", "700")
    nothing_on_disk = ("--save", "", "--appendonly", "no")
    with (
        lent(socket.parent, server_account()),
        serving(
            [find_redis(), *privacy, *nothing_on_disk],
            cwd=socket.parent,
            log=folder.path / "redis.log",
            descriptors=[folder.lock],
            is_ready=is_ready,
        ),
    ):
        yield
