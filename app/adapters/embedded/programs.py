"""Find the servers' programs on the machine, or else install conda-forge's builds."""

import fcntl
import os
import re
import shutil
import sys
from collections.abc import Iterator
from pathlib import Path

from app.adapters.embedded.accounts import is_root, run, server_account
from app.adapters.embedded.errors import EmbeddedError, explained

OLDEST_POSTGRES = 14
_INSTALLED_POSTGRES = 17
_OLDEST_REDIS = 6
_INSTALLED_VALKEY = 9
_INSTALLER = Path(__file__).with_name("conda_install.py")
_POSTGRES_PROGRAMS = ("postgres", "initdb", "pg_dump", "pg_restore")
# Debian, Red Hat and Homebrew keep the server off the PATH.
_POSTGRES_FOLDERS = (
    "usr/lib/postgresql/*/bin",
    "usr/pgsql-*/bin",
    "opt/homebrew/opt/postgres*/bin",
)


class NotInstalled(EmbeddedError):
    """A program is missing, and was not to be installed. The message names it."""


def find_postgres(
    oldest: int = OLDEST_POSTGRES, newest: int = sys.maxsize, *, install: bool = True
) -> Path:
    """The folder of programs of a PostgreSQL whose major version is within the bounds."""
    for folder in _machine_postgres_folders():
        if _is_complete(folder) and oldest <= _major_version(folder / "postgres") <= newest:
            return folder
    major = min(max(oldest, _INSTALLED_POSTGRES), newest)
    return _installed("postgresql", major, install) / "bin"


def find_redis(*, install: bool = True) -> Path:
    for name in ("valkey-server", "redis-server"):
        if (found := shutil.which(name)) and _major_version(Path(found)) >= _OLDEST_REDIS:
            return Path(found)
    return _installed("valkey-server", _INSTALLED_VALKEY, install) / "bin" / "valkey-server"


def cache_folder() -> Path:
    if is_root():
        # The servers' account must read its programs, and root's home is closed to it.
        return Path("/var/cache/trialbook")
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "trialbook"


def _machine_postgres_folders() -> Iterator[Path]:
    if found := shutil.which("postgres"):
        yield Path(found).resolve().parent
    for pattern in _POSTGRES_FOLDERS:
        yield from sorted(Path("/").glob(pattern), reverse=True)


def _is_complete(folder: Path) -> bool:
    if not all(os.access(folder / name, os.R_OK | os.X_OK) for name in _POSTGRES_PROGRAMS):
        return False
    # pg_config could tell whether lz4 is built in, but it is often packaged apart.
    return b"LZ4_compress_default" in (folder / "postgres").read_bytes()


def _major_version(program: Path) -> int:
    """Zero for a program that the servers' account cannot run."""
    try:
        banner = run([program, "--version"], "No version.", server_account())
    except (OSError, EmbeddedError):
        return 0
    version = re.search(r"\d+", banner)
    return int(version[0]) if version else 0


def _installed(package: str, major: int, install: bool) -> Path:
    cache = cache_folder()
    prefix = cache / f"{package}-{major}"
    # The programs hold their own path, so they cannot be made elsewhere and moved into place.
    finished = prefix / ".finished"
    with explained(f"install {package} into {cache}"):
        if finished.exists():
            return prefix
        if not install:
            raise NotInstalled(f"{package} {major}")
        cache.mkdir(parents=True, exist_ok=True)
        cache.chmod(0o755)
        with open(cache / "lock", "a", opener=private) as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not finished.exists():
                _install(f"{package} {major}.*", prefix, lock.fileno())
                finished.touch()
    return prefix


def private(path: str, flags: int) -> int:
    """An opener for files that only their owner may read."""
    return os.open(path, flags, 0o600)


def _install(spec: str, prefix: Path, lock: int) -> None:
    print(f"Installing {spec} from conda-forge into {prefix} (once).", file=sys.stderr, flush=True)
    downloads = prefix.with_name("downloads")
    for leftover in (prefix, downloads):
        shutil.rmtree(leftover, ignore_errors=True)
    try:
        run(
            [sys.executable, "-P", _INSTALLER, spec, prefix, downloads],
            f"Cannot install {spec} from conda-forge. Check the network, or install it with the "
            "system's package manager, or set TRIALBOOK_DATABASE_URL and TRIALBOOK_REDIS_URL.",
            env=os.environ,
            umask=0o022,
            # The installer keeps the lock should it outlive us.
            pass_fds=[lock],
        )
    finally:
        shutil.rmtree(downloads, ignore_errors=True)
