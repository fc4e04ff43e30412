"""Back up the embedded database to a pg_dump archive, and restore one."""

import os
import re
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from app.adapters.embedded import postgres
from app.adapters.embedded.accounts import run
from app.adapters.embedded.errors import EmbeddedError, explained
from app.adapters.embedded.folder import (
    OWNER_LOCK,
    SERVERS_LOCK,
    FolderInUse,
    claimed,
    plain_path,
)
from app.adapters.embedded.programs import OLDEST_POSTGRES, find_postgres

# All that a restore can leave behind when it is killed.
_SCAFFOLDING = {OWNER_LOCK, SERVERS_LOCK, "postgres.log", "postgres.previous.log"}
_STARTING_SECONDS = 30


def backup(data_dir: Path, archive: Path) -> None:
    """Write one consistent snapshot, whether or not Trialbook is serving from the folder."""
    with explained(f"back up {data_dir} to {archive}"):
        if not postgres.exists(data_dir):
            raise EmbeddedError(
                f"There is no Trialbook database in {data_dir}. Name the folder it serves from."
            )
        if archive.exists():
            raise EmbeddedError(f"{archive} already exists. Choose a new name for the backup.")
        programs = postgres.programs_for(data_dir)
        with _appearing_whole(archive) as output, _database(data_dir, programs) as url:
            # By name: on standard output, pg_dump 17 appends the index that it means to rewrite.
            options = ("--format=custom", "--compress=1", "--file", output)
            run(
                [programs / "pg_dump", *options, "--dbname", url],
                f"The backup of {data_dir} failed. Correct this and try again:",
            )


def restore(archive: Path, data_dir: Path) -> None:
    """Load a backup into a new or empty folder, completely or not at all."""
    with explained(f"restore {archive} into {data_dir}"):
        major = _major_version(archive)
        _require_empty(data_dir)
        programs = find_postgres(oldest=major)
        is_new = not data_dir.exists()
        with claimed(data_dir) as folder:
            _require_empty(data_dir)  # It may have been filled before we had the lock.
            try:
                with (
                    postgres.creating(folder, programs) as cluster,
                    postgres.running(folder, programs, cluster),
                    plain_path(data_dir) as path,
                ):
                    _load(archive, programs, postgres.database_url(path / cluster.name))
            except BaseException:
                for name in _SCAFFOLDING:
                    (data_dir / name).unlink(missing_ok=True)
                if is_new:
                    with suppress(OSError):
                        data_dir.rmdir()
                raise


def _load(archive: Path, programs: Path, url: str) -> None:
    options = ("--no-owner", "--no-privileges", "--single-transaction")
    run(
        [programs / "pg_restore", *options, "--dbname", url, archive.absolute()],
        f"Nothing was restored from {archive}. Check that it is a complete copy of the backup:",
    )


def _require_empty(data_dir: Path) -> None:
    harmless = {*_SCAFFOLDING, postgres.UNFINISHED_CLUSTER, "lost+found"}
    if data_dir.exists() and any(entry.name not in harmless for entry in data_dir.iterdir()):
        raise EmbeddedError(f"{data_dir} is not empty. Restore into a new or empty folder.")


def _major_version(archive: Path) -> int:
    """The version that wrote the archive. An older pg_restore could not even list it."""
    with archive.open("rb") as file:
        header = file.read(256)
    if not header.startswith(b"PGDMP"):
        raise EmbeddedError(
            f"{archive} is not a Trialbook backup. Give the file that `trialbook backup` wrote, "
            "unpacked if it has been compressed since."
        )
    # The server's and pg_dump's versions are strings, each after its four-byte length.
    versions = re.findall(rb"\0\0\0(\d\d)\.\d", header)[:2]
    return max([OLDEST_POSTGRES, *map(int, versions)])


@contextmanager
def _appearing_whole(archive: Path) -> Iterator[Path]:
    descriptor, unfinished = tempfile.mkstemp(".partial", ".backup-", archive.parent)
    try:
        yield Path(unfinished).absolute()
        os.fsync(descriptor)
        Path(unfinished).rename(archive)
        postgres.sync_folder(archive.parent)
    finally:
        os.close(descriptor)
        Path(unfinished).unlink(missing_ok=True)


@contextmanager
def _database(data_dir: Path, programs: Path) -> Iterator[str]:
    """The URL of the folder's running server, or else of one started for the occasion."""
    deadline = time.monotonic() + _STARTING_SECONDS
    with ExitStack() as stack:
        while True:
            try:
                folder = stack.enter_context(claimed(data_dir))
            except FolderInUse:
                if postgres.is_ready(data_dir / postgres.CLUSTER):
                    break
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.05)
            else:
                cluster = folder.path / postgres.CLUSTER
                stack.enter_context(postgres.running(folder, programs, cluster))
                break
        yield postgres.database_url(stack.enter_context(plain_path(data_dir)) / postgres.CLUSTER)
