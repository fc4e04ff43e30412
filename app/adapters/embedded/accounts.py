"""Who the servers run as. PostgreSQL refuses root, so root lends its folders to another user."""

import grp
import os
import pwd
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from app.adapters.embedded.errors import EmbeddedError

# Within the 65,536 ids that a rootless container has, and above those given to people.
_SPARE_IDS = range(65432, 65500)


def is_root() -> bool:
    return os.geteuid() == 0


def server_account() -> int | None:
    """An id that no account has, so that no other process shares it. None means ourselves."""
    if not is_root():
        return None
    return next(number for number in _SPARE_IDS if not _is_taken(number))


def setup_account() -> int | None:
    """`initdb` insists on a user with a name, which the server's account lacks."""
    if not is_root():
        return None
    try:
        return pwd.getpwnam("nobody").pw_uid
    except KeyError:
        raise EmbeddedError(
            "PostgreSQL cannot be set up as root, and there is no user 'nobody' to do it. "
            "Run Trialbook as an ordinary user."
        ) from None


def _is_taken(number: int) -> bool:
    for look_up in (pwd.getpwuid, grp.getgrgid):
        try:
            look_up(number)
        except KeyError:
            continue
        return True
    return False


def running_as(account: int | None) -> dict[str, Any]:
    """Options for `subprocess`. The environment is bare: ours holds keys, and maybe PGPORT."""
    environment = {"PATH": os.defpath, "LC_ALL": "C", "TZ": "UTC"}
    if libraries := os.environ.get("LD_LIBRARY_PATH"):
        environment["LD_LIBRARY_PATH"] = libraries
    identity = {} if account is None else {"user": account, "group": account, "extra_groups": []}
    return {"env": environment, "umask": 0o077, **identity}


def run(
    command: Sequence[str | Path], failure: str, account: int | None = None, **options: Any
) -> str:
    """Run a program to its end and give its output, or raise `failure` with its complaint."""
    options = {"stdout": subprocess.PIPE, "cwd": "/", **running_as(account), **options}
    done = subprocess.run(command, stderr=subprocess.PIPE, text=True, errors="replace", **options)
    if done.returncode:
        raise EmbeddedError(f"{failure}\n{done.stderr.strip()}")
    return str(done.stdout)


@contextmanager
def lent(folder: Path, account: int | None) -> Iterator[tuple[Path, list[int]]]:
    """Give a folder to `account`: yields its path for a child, and the descriptors to pass on.

    A path through an open descriptor skips the folders above, so root's home can stay closed.
    """
    if account is None:
        yield folder, []
        return
    if folder.stat().st_uid != account:
        _hand_over(folder, account)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        through_descriptor = Path(f"/proc/self/fd/{descriptor}")
        yield (through_descriptor if through_descriptor.exists() else folder), [descriptor]
    finally:
        os.close(descriptor)


def _hand_over(folder: Path, account: int) -> None:
    try:
        # The top folder goes last, so that an interrupted change is taken up again.
        for _, _, files, descriptor in os.fwalk(folder.resolve(), topdown=False):
            for name in (*files, "."):
                os.chown(name, account, account, dir_fd=descriptor, follow_symlinks=False)
    except OSError as error:
        raise EmbeddedError(
            f"PostgreSQL cannot run as root, and {folder} cannot be given to another user "
            f"({error.strerror}). Run Trialbook as an ordinary user."
        ) from error
