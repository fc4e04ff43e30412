"""The command line that builds a sandbox: all that its code can see is named here."""

import marshal
import os
import platform
import shutil
import site
import sys
import sysconfig
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib.util import MAGIC_NUMBER
from pathlib import Path
from subprocess import PIPE, Popen
from typing import BinaryIO

from app.adapters.sandbox import seccomp
from app.adapters.sandbox.settings import sandbox_settings
from app.domain.models.providers import Blocked

_PYTHON = Path(sys.executable).resolve()
_LIBRARIES = Path(sys.base_prefix, sys.platlibdir).resolve()
_APPARMOR_RULE = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")
_ENVIRONMENT = {
    "HOME": "/tmp",
    # Or every child would look up, for itself, each C function that it is the first to call.
    "LD_BIND_NOW": "1",
    "LD_LIBRARY_PATH": str(_LIBRARIES),
    # Each arena and each thread would take its share of the limits.
    "MALLOC_ARENA_MAX": "1",
    # This thread would keep PyArrow, and so pandas, from being imported before the fork.
    "JE_ARROW_MALLOC_CONF": "background_thread:false",
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
}


def unavailable(reason: str) -> Blocked:
    return Blocked("sandbox_unavailable", f"Code runs only in a sandbox, and {reason}")


def cannot_start(complaint: str) -> Blocked:
    """From what bubblewrap said."""
    reason = f"bubblewrap cannot start one here: {complaint or 'no answer'}"
    with suppress(OSError):
        if complaint and _APPARMOR_RULE.read_text().strip() == "1":
            reason += (
                ". AppArmor restricts user namespaces on this machine, as Ubuntu does since 24.04. "
                "Ask the operator to load an AppArmor profile that grants `userns` to "
                f"{_find(sandbox_settings().program, 'bubblewrap')}, as docs/sandbox.md shows."
            )
    return unavailable(reason)


def command(
    files: Mapping[str, bytes], packages: Path | None, disk_mb: int, hold: Callable[[bytes], int]
) -> list[str]:
    """`files` are by their path inside. `hold` puts bytes behind a descriptor that is passed on."""
    if sys.platform != "linux" or platform.machine() not in seccomp.MACHINES:
        raise unavailable("that needs Linux on x86-64 or ARM64.")
    bwrap = _find(sandbox_settings().program, "bubblewrap 0.8 or later")
    line = [bwrap, "--unshare-all", "--unshare-user", "--disable-userns", "--cap-drop", "ALL"]
    line += ["--die-with-parent", "--new-session", "--as-pid-1", "--hostname", "sandbox"]
    line += ["--seccomp", str(hold(seccomp.program(platform.machine()))), *_binds(_runtime())]
    for folder in _hidden():
        line += ["--tmpfs", folder, "--remount-ro", folder]
    for device in ("/dev/null", "/dev/zero", "/dev/urandom"):
        line += ["--dev-bind", device, device]
    for name, value in _ENVIRONMENT.items():
        line += ["--setenv", name, value]
    for path, content in {**files, **_guest()}.items():
        line += ["--file", str(hold(content)), path]
    line += ["--ro-bind", str(packages), "/packages"] if packages else []
    line += ["--size", str(disk_mb * 2**20), "--tmpfs", "/tmp", "--symlink", "/tmp", "/dev/shm"]
    line += ["--dir", "/harness", "--chdir", "/harness", "--remount-ro", "/"]
    line += [str(_PYTHON), "-I", "-S", "-B", "-X", "utf8", "/guest/guest.pyc"]
    if os.geteuid() == 0:
        line = [*_leaving_root(bwrap, packages), *line]
    # If the machine itself runs out of memory, the kernel ends a sandbox and not the worker.
    line = [_find("choom", "util-linux"), "-n", "1000", "--", *line]
    # A child that is sent a Case then does not take the processor from the worker that sent it.
    return [_find("chrt", "util-linux"), "--batch", "0", *line]


def _leaving_root(bwrap: str, packages: Path | None) -> list[str]:
    """Become an ordinary user, in a view where what the sandbox needs is not under a closed home.

    Root is exempt from the limit on processes, and a user namespace does not change that.
    """
    view = _mount_namespace(bwrap, packages, packages.stat().st_ino if packages else 0)
    nsenter, user = _find("nsenter", "util-linux"), str(sandbox_settings().user)
    namespace = f"--mount=/proc/{os.getpid()}/fd/{view.fileno()}"
    return [nsenter, namespace, "--setuid", user, "--setgid", user, "--"]


@lru_cache(maxsize=64)
def _mount_namespace(bwrap: str, packages: Path | None, _inode: int) -> BinaryIO:
    """An open mount namespace that shows these to any user. A new folder has a new inode.

    It is made once, since making one for each sandbox would add a quarter to every start.
    """
    # conda-forge's bubblewrap finds its libraries beside itself.
    shown = [*_runtime(), bwrap, str(Path(bwrap).parents[1] / "lib")]
    line = [bwrap, "--bind", "/proc", "/proc", "--dev", "/dev", "--dir", "/tmp"]
    line += _binds([*shown, str(packages)] if packages else shown)
    line += [str(_PYTHON), "-I", "-S", "-c", "import os; print(os.getpid(), flush=True); input()"]
    environment = {"LD_LIBRARY_PATH": str(_LIBRARIES)}
    with Popen(line, stdin=PIPE, stdout=PIPE, stderr=PIPE, env=environment, cwd="/") as holder:
        assert holder.stdout
        if not (pid := holder.stdout.readline().decode().strip()):
            raise cannot_start(holder.communicate()[1].decode(errors="replace").strip())
        return Path(f"/proc/{pid}/ns/mnt").open("rb")


def _binds(paths: list[str]) -> list[str]:
    line = []
    for path in paths:
        line += ["--dir", str(Path(path).parent), "--ro-bind-try", path, path]
    return line


def _find(program: str, package: str) -> str:
    if found := shutil.which(program):
        return os.path.realpath(found)
    raise unavailable(f"`{program}` is not installed. Ask the operator to install {package}.")


@cache
def _guest() -> dict[str, bytes]:
    """Its program is compiled here once, not by every sandbox. A header is 16 bytes (PEP 552)."""
    folder = Path(__file__).parent
    code = compile((folder / "guest.py").read_bytes(), "guest.py", "exec")
    files = {"/guest/guest.pyc": MAGIC_NUMBER.ljust(16, b"\0") + marshal.dumps(code)}
    # The prefix keeps them apart from a Harness's own modules.
    parts = ("survey.py", "preloading.py")
    return files | {f"/guest/trialbook_{name}": (folder / name).read_bytes() for name in parts}


@cache
def _runtime() -> list[str]:
    """Python, its standard library and the system's shared libraries."""
    shared = [f"/lib/{platform.machine()}-linux-gnu", f"/usr/lib/{platform.machine()}-linux-gnu"]
    shared += ["/lib64", "/usr/lib64", *map(str, Path("/lib").glob("ld-*"))]
    own = sysconfig.get_path("stdlib") if str(_LIBRARIES) == "/usr/lib" else _LIBRARIES
    return [*shared, os.path.realpath(own), str(_PYTHON)]


@cache
def _hidden() -> list[str]:
    """Installed packages that lie among those folders, which may include Trialbook's own."""
    installed = [
        *site.getsitepackages([sys.base_prefix]),
        sys.prefix,
        str(Path(__file__).parents[2]),
    ]
    folders = {Path(folder).resolve() for folder in installed if Path(folder).is_dir()}
    visible = {f for f in folders if any(f.is_relative_to(shown) for shown in _runtime())}
    return sorted(str(folder) for folder in visible if visible.isdisjoint(folder.parents))
