"""The data folder: its layout, and the right to run servers in it."""

import fcntl
import os
import re
import signal
import socket
import struct
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import IO

from app.adapters.embedded.errors import EmbeddedError
from app.adapters.embedded.programs import private

POSTGRES_SOCKET = "postgres/.s.PGSQL.5432"
REDIS_SOCKET = "redis/redis.sock"
OWNER_LOCK = "trialbook.lock"
SERVERS_LOCK = "servers.lock"

# Short enough to hold a socket (104 bytes on macOS), and the same in a URL as outside one.
_PLAIN_PATH = re.compile(r"[A-Za-z0-9_./-]{1,75}")
_LEFTOVER_SECONDS = 60


class FolderInUse(EmbeddedError):
    pass


@dataclass(frozen=True)
class Folder:
    """A data folder that this process alone is using."""

    path: Path
    lock: int
    """Every server inherits this locked descriptor, so a free lock proves them all gone."""


@contextmanager
def claimed(data_dir: Path) -> Iterator[Folder]:
    data_dir = data_dir.absolute()
    data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
    with open(data_dir / OWNER_LOCK, "a", opener=private) as owner:
        if not _try_lock(owner):
            raise FolderInUse(
                f"Another Trialbook is already using {data_dir}. "
                "Stop it first, or choose another data folder."
            )
        require_own(data_dir)
        with open(data_dir / SERVERS_LOCK, "a", opener=private) as servers:
            _end_leftover_servers(data_dir, servers)
            yield Folder(data_dir, servers.fileno())


def require_own(data_dir: Path) -> None:
    lock = data_dir / OWNER_LOCK
    if lock.exists() and (user := lock.stat().st_uid) != os.geteuid():
        raise EmbeddedError(
            f"The data in {data_dir} belongs to user {user}. "
            "Run Trialbook as that user, or take the folder over with chown -R."
        )


def is_listening(path: Path) -> bool:
    try:
        with connected(path):
            return True
    except OSError:
        return False


@contextmanager
def plain_path(data_dir: Path) -> Iterator[Path]:
    """A path to the folder through which clients can name its sockets."""
    data_dir = data_dir.absolute()
    if _PLAIN_PATH.fullmatch(str(data_dir)):
        yield data_dir
        return
    # Not under TMPDIR, which may be just as long.
    with tempfile.TemporaryDirectory(prefix="trialbook-", dir="/tmp") as parent:
        link = Path(parent, "data")
        link.symlink_to(data_dir)
        descriptor = os.open(parent, os.O_RDONLY)
        try:
            # systemd's cleaning of old temporary files spares a locked folder.
            fcntl.flock(descriptor, fcntl.LOCK_SH)
            yield link
        finally:
            os.close(descriptor)


@contextmanager
def connected(path: Path) -> Iterator[socket.socket]:
    with socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(1)
        connection.connect(str(path))
        yield connection


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _end_leftover_servers(data_dir: Path, lock: IO[str]) -> None:
    deadline = time.monotonic() + _LEFTOVER_SECONDS
    while not _try_lock(lock):
        if time.monotonic() > deadline:
            raise EmbeddedError(
                f"The servers of an earlier start are still running in {data_dir}. "
                f"Stop the processes that hold {data_dir / SERVERS_LOCK} open, and try again."
            )
        with plain_path(data_dir) as path:
            _interrupt_listener(path / POSTGRES_SOCKET)
            _interrupt_listener(path / REDIS_SOCKET)
        time.sleep(0.1)


def _interrupt_listener(path: Path) -> None:
    """The kernel says who listens on our socket. A pid file might name a stranger by now."""
    if sys.platform == "linux":
        with suppress(OSError), connected(path) as connection:
            credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
            pid, _, _ = struct.unpack("3i", credentials)
            if pid > 0:  # Zero is a process in another container.
                os.kill(pid, signal.SIGINT)
