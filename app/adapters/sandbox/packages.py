"""A Harness's dependencies: wheels, unpacked once for each set, with none of their code run."""

import asyncio
import os
import re
import subprocess
import sys
import sysconfig
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from app.adapters.sandbox.settings import sandbox_settings
from app.domain.harnesses.bundles import unzip
from app.domain.ids import digest_of
from app.domain.models.providers import Blocked

_SECONDS = 600
_MAX_FILES = 100_000
# Despite --only-binary, pip builds a source archive that a wheel requires by URL. Every build
# runs in a child process, so pip is allowed none.
_PIP = """
import runpy, sys
def refuse_children(event, arguments):
    if event in ("subprocess.Popen", "os.exec", "os.posix_spawn", "os.system", "os.fork"):
        raise PermissionError("only wheels are installed")
sys.addaudithook(refuse_children)
runpy.run_module("pip", run_name="__main__")
"""
# Only these of pip's words are passed on: the rest can name the operator's index.
_COMPLAINT = re.compile(
    r"No matching distribution found for \S+|conflicting dependencies|only wheels are installed"
)
_WHEEL_DATA = re.compile(r"^[^/]+\.data/(purelib|platlib)/")

_installing: defaultdict[Path, asyncio.Lock] = defaultdict(asyncio.Lock)


async def installed(requirements: Sequence[str]) -> Path | None:
    """The folder that holds them. Raises Blocked when they cannot be had."""
    if not requirements:
        return None
    wanted = sorted(set(requirements))
    name = digest_of([sysconfig.get_config_var("SOABI"), wanted])
    folder = sandbox_settings().packages.absolute() / name
    async with _installing[folder]:
        try:
            await asyncio.to_thread(_install, wanted, folder)
        except (OSError, ValueError, subprocess.TimeoutExpired) as error:
            reason = error.strerror if isinstance(error, OSError) else str(error)
            reason = reason if isinstance(error, OSError | ValueError) else "it took too long"
            message = f"The dependencies could not be installed from wheels: {reason}."
            raise Blocked("dependencies_unavailable", message) from None
    return folder


def _install(requirements: list[str], folder: Path) -> None:
    if folder.is_dir():
        return
    folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with TemporaryDirectory(dir=folder.parent) as scratch:
        options = ["--only-binary=:all:", "--no-input", "--dest=wheels", "--"]
        done = _python(scratch, "-c", _PIP, "download", *options, *requirements)
        if done.returncode:
            complaint = _COMPLAINT.search(done.stderr)
            raise ValueError(complaint[0] if complaint else "pip failed to download them")
        unpacked = Path(scratch, "unpacked")
        _unpack(sorted(Path(scratch, "wheels").glob("*.whl")), unpacked)
        # Compiling runs nothing, and spares every Case from doing it.
        _python(scratch, "-m", "compileall", "-qq", "-d", "/packages", str(unpacked))
        for path in (unpacked, *unpacked.rglob("*")):
            path.chmod(0o755)
        # Another process may have finished first, and its folder is as good.
        with suppress(OSError):
            unpacked.rename(folder)
    folder.stat()


def _unpack(wheels: list[Path], folder: Path) -> None:
    files, room = _MAX_FILES, sandbox_settings().packages_mb * 2**20
    for wheel in wheels:
        with wheel.open("rb") as archive:
            for name, content in unzip(archive, files, room):
                files, room = files - 1, room - len(content)
                path = folder / _WHEEL_DATA.sub("", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content)


def _python(folder: str, *arguments: str) -> "subprocess.CompletedProcess[str]":
    return subprocess.run(
        [sys.executable, "-I", *arguments],
        cwd=folder,
        env={k: v for k, v in os.environ.items() if not k.startswith("TRIALBOOK_")},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=_SECONDS,
    )
