"""A server process that ends when we do, however we end."""

import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from app.adapters.embedded.accounts import running_as, server_account
from app.adapters.embedded.errors import EmbeddedError
from app.adapters.embedded.programs import private

# Its input closes even if we are killed. It then interrupts its own group, which holds the server.
_WATCHDOG = ("/bin/sh", "-c", "read _; kill -INT 0")
_STOP_SECONDS = 60


@contextmanager
def serving(
    command: Sequence[str | Path],
    *,
    log: Path,
    descriptors: Sequence[int],
    is_ready: Callable[[], bool],
    cwd: Path = Path("/"),
) -> Iterator[Callable[[], None]]:
    """Run a server in a process group of its own, which the terminal's Ctrl-C does not reach.

    It yields a function that raises once the server has ended.
    """
    if log.exists():
        log.replace(log.with_suffix(".previous.log"))
    with (
        open(log, "a", opener=private) as output,
        subprocess.Popen(
            _WATCHDOG, stdin=subprocess.PIPE, stdout=output, stderr=output, process_group=0
        ) as watchdog,
    ):
        server = subprocess.Popen(
            command,
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            cwd=cwd,
            pass_fds=descriptors,
            process_group=watchdog.pid,
            **running_as(server_account()),
        )

        def require_running(fault: str = "has stopped") -> None:
            if server.poll() is not None:
                last_words = "\n".join(log.read_text(errors="replace").splitlines()[-8:])
                raise EmbeddedError(
                    f"{Path(command[0]).name} {fault}. "
                    f"Correct what it reports in {log}, and try again:\n{last_words}"
                )

        try:
            # No time limit: recovery after a crash takes as long as there is log to replay.
            while not is_ready():
                require_running("did not start")
                time.sleep(0.005)
            yield require_running
        finally:
            _stop(server)
            watchdog.kill()


def _stop(server: subprocess.Popen[bytes]) -> None:
    server.send_signal(signal.SIGINT)
    try:
        server.wait(_STOP_SECONDS)
    except subprocess.TimeoutExpired:
        server.kill()
        server.wait()
