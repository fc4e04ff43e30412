"""Create and run the data folder's PostgreSQL."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.adapters.embedded.accounts import lent, run, server_account, setup_account
from app.adapters.embedded.errors import EmbeddedError
from app.adapters.embedded.folder import Folder
from app.adapters.embedded.process import serving
from app.adapters.embedded.programs import find_postgres

CLUSTER = "postgres"
UNFINISHED_CLUSTER = "postgres.new"

_OUR_MARK = "--cluster_name=trialbook"
# On the command line, where no setting can override them. The socket is in the cluster's folder.
_PRIVACY = (
    "--listen_addresses=",
    "--port=5432",
    "--unix_socket_directories=.",
    "--unix_socket_permissions=0700",
)
# In postgresql.conf, where ALTER SYSTEM can.
_TUNING = """
# Trialbook: bulk loads and short queries on a small machine.
max_connections = 200
shared_buffers = 256MB
work_mem = 16MB
max_wal_size = 2GB
wal_buffers = 16MB
random_page_cost = 1.1
jit = off
default_toast_compression = lz4
log_checkpoints = off
log_error_verbosity = terse  # an error's detail can quote users' text
log_min_error_statement = panic
"""
if sys.platform == "linux":
    # Parallel queries would outgrow a container's 64 MB of /dev/shm.
    _TUNING += "dynamic_shared_memory_type = sysv\n"


def database_url(cluster: Path) -> str:
    return f"postgresql://trialbook@/trialbook?host={cluster}&port=5432"


def exists(data_dir: Path) -> bool:
    return (data_dir / CLUSTER).exists()


def programs_for(data_dir: Path, *, install: bool = True) -> Path:
    """The programs of the major version that made the cluster: no other can read it."""
    version_file = data_dir / CLUSTER / "PG_VERSION"
    try:
        major = int(version_file.read_text())
    except (FileNotFoundError, ValueError):
        raise EmbeddedError(
            f"{version_file} is missing or damaged, so this is not a usable database. "
            "Choose another data folder, or restore a backup into a new one."
        ) from None
    return find_postgres(major, major, install=install)


def is_ready(cluster: Path) -> bool:
    try:
        # The eighth line is the status, which pg_ctl waits on too.
        return (cluster / "postmaster.pid").read_bytes().split(b"\n")[7].strip() == b"ready"
    except (FileNotFoundError, IndexError):
        return False


@contextmanager
def creating(folder: Folder, programs: Path) -> Iterator[Path]:
    """Make an empty cluster, which takes its final name only if the block succeeds."""
    cluster = folder.path / UNFINISHED_CLUSTER
    shutil.rmtree(cluster, ignore_errors=True)
    cluster.mkdir(mode=0o700)
    try:
        _initialise(cluster, programs, folder.lock)
        yield cluster
        cluster.rename(folder.path / CLUSTER)
        sync_folder(folder.path)
    finally:
        shutil.rmtree(cluster, ignore_errors=True)


def sync_folder(path: Path) -> None:
    """Make a new name in the folder survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _initialise(cluster: Path, programs: Path, lock: int) -> None:
    failure = f"Cannot create a database in {cluster.parent}. Correct this and try again:"
    account = setup_account()
    with lent(cluster, account) as (path, descriptors):
        inherited = [lock, *descriptors]
        # Trust is safe: only the folder's owner can reach the socket, and there is no TCP port.
        access = ("--username=trialbook", "--auth-local=trust", "--auth-host=reject")
        text = ("--encoding=UTF8", "--locale=C")
        run([programs / "initdb", "-D", path, *access, *text], failure, account, pass_fds=inherited)
        run(
            [programs / "postgres", "--single", "-D", path, "--exit_on_error=on", "postgres"],
            failure,
            account,
            input="CREATE DATABASE trialbook\n",
            pass_fds=inherited,
        )
    with (cluster / "postgresql.conf").open("a") as settings:
        settings.write(_TUNING)
        settings.flush()
        os.fsync(settings.fileno())


@contextmanager
def running(folder: Folder, programs: Path, cluster: Path) -> Iterator[Callable[[], None]]:
    _forget_crashed_server(cluster)
    # Copying a folder often opens it up, and PostgreSQL then refuses to start.
    cluster.chmod(0o700)
    with (
        lent(cluster, server_account()) as (path, descriptors),
        serving(
            [programs / "postgres", "-D", path, _OUR_MARK, *_PRIVACY],
            log=folder.path / "postgres.log",
            descriptors=[folder.lock, *descriptors],
            is_ready=lambda: is_ready(cluster),
        ) as require_running,
    ):
        yield require_running


def _forget_crashed_server(cluster: Path) -> None:
    """Remove pid files that PostgreSQL would believe if another process now had that pid."""
    pid_file, last_command = cluster / "postmaster.pid", cluster / "postmaster.opts"
    if not pid_file.exists():
        return
    # The folder's lock vouches only for servers that we started.
    if last_command.exists() and _OUR_MARK.encode() not in last_command.read_bytes():
        raise EmbeddedError(
            f"PostgreSQL was started by hand in {cluster}. "
            f"Stop it or, if it is no longer running, delete {pid_file}."
        )
    (cluster / ".s.PGSQL.5432.lock").unlink(missing_ok=True)
    pid_file.unlink()
