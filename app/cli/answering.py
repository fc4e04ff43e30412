"""Putting every Case to a program. Each answer is saved as it comes, so none is paid for twice."""

import asyncio
import json
import signal
from collections.abc import Callable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from app.cli.errors import CommandError
from app.cli.output import progress
from app.cli.program import Program
from app.client.http import Document
from app.client.submitting import Responses
from app.domain.ids import digest_of


class Journal:
    """A folder with what is being run, and a file of results for each Trial."""

    def __init__(self, folder: Path, job: Document, *, resume: bool) -> None:
        self.folder, stamp = folder, folder / "job.sha256"
        if not resume:
            stamp.write_text(digest_of(job))
        elif stamp.read_text() != digest_of(job):
            raise CommandError(
                f"{folder} holds answers for another Version, candidate, revision or command. "
                "Repeat the interrupted command exactly, or leave out --resume."
            )

    def path(self, trial: int) -> Path:
        return self.folder / f"trial-{trial}.jsonl"

    def rows(self, trial: int) -> list[bytes]:
        path = self.path(trial)
        # What follows the last line break was cut short by a kill.
        return path.read_bytes().split(b"\n")[:-1] if path.exists() else []

    def discard(self) -> None:
        for path in (*self.folder.glob("trial-*.jsonl"), self.folder / "job.sha256"):
            path.unlink()
        with suppress(OSError):
            self.folder.rmdir()

    def has_response(self) -> bool:
        return any("response" in json.loads(row) for row in self.rows(1))


def answer_all(
    program: Program, cases: list[Document], journal: Journal, trial: int, parallel: int
) -> Responses:
    kept = journal.rows(trial)
    answered = {json.loads(row)["case_id"] for row in kept}
    waiting = (case for case in cases if case["case_id"] not in answered)
    with journal.path(trial).open("ab") as file, progress(f"Trial {trial}", len(cases)) as advance:
        file.truncate(sum(len(row) + 1 for row in kept))
        try:
            asyncio.run(_answer(program, waiting, file, parallel, lambda n: advance(len(kept) + n)))
        except asyncio.CancelledError:
            raise KeyboardInterrupt from None
    rows = journal.rows(trial)
    # The program's name alone, since its arguments may hold a secret.
    mapping = {"program": Path(program.command[0]).name, "sha256": digest_of(b"\n".join(rows))}
    return Responses(rows, mapping)


async def _answer(
    program: Program,
    cases: Iterator[Document],
    file: BinaryIO,
    parallel: int,
    advance: Callable[[int], None],
) -> None:
    done = 0

    async def work() -> None:
        nonlocal done
        for case in cases:
            file.write(json.dumps(await program.answer(case)).encode() + b"\n")
            file.flush()
            advance(done := done + 1)

    everyone = asyncio.gather(*(work() for _ in range(parallel)))
    # The programs are in sessions of their own, so these signals would not reach them.
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is not signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, everyone.cancel)
    await everyone
