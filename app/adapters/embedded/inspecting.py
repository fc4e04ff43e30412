"""Looking at a data folder without starting, installing or changing anything."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from app.adapters.embedded import postgres
from app.adapters.embedded.errors import EmbeddedError, explained
from app.adapters.embedded.folder import (
    POSTGRES_SOCKET,
    REDIS_SOCKET,
    is_listening,
    plain_path,
    require_own,
)
from app.adapters.embedded.programs import NotInstalled, find_postgres, find_redis

# PostgreSQL stops when it cannot make its next few log files, of 16 MiB each.
_LEAST_FREE_BYTES = 64 * 2**20


def require_usable(data_dir: Path) -> None:
    """Raise EmbeddedError if this user could not keep data in the folder."""
    with explained(f"use {data_dir}"):
        require_own(data_dir)
        nearest = next(path for path in (data_dir, *data_dir.parents) if path.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            raise EmbeddedError(
                f"{nearest} is not a folder that this user can write to. Choose another --data-dir."
            )
        if shutil.disk_usage(nearest).free < _LEAST_FREE_BYTES:
            raise EmbeddedError(f"The disk of {data_dir} is all but full. Make room on it.")


def missing_programs(data_dir: Path) -> list[str]:
    """Name the programs that the next start would have to download."""
    missing = []
    with explained(f"use {data_dir}"):
        try:
            if postgres.exists(data_dir):
                postgres.programs_for(data_dir, install=False)
            else:
                find_postgres(install=False)
        except NotInstalled as program:
            missing.append(str(program))
        try:
            find_redis(install=False)
        except NotInstalled as program:
            missing.append(str(program))
    return missing


@contextmanager
def running_urls(data_dir: Path) -> Iterator[tuple[str, str] | None]:
    """Yield the URLs of the folder's database and queue, or None if neither is running."""
    with plain_path(data_dir) as path:
        urls = postgres.database_url(path / postgres.CLUSTER), f"unix://{path / REDIS_SOCKET}"
        is_running = is_listening(path / POSTGRES_SOCKET) or is_listening(path / REDIS_SOCKET)
        yield urls if is_running else None
