"""Files that are named on the command line."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from app.cli.errors import CommandError
from app.domain.errors import Invalid
from app.domain.files.table import PLACES


@contextmanager
def seekable(path: Path) -> Iterator[BinaryIO]:
    """Open a file, or stdin for `-`. A pipe is copied first, since the file is read twice."""
    with (
        nullcontext(sys.stdin.buffer)
        if str(path) == "-"
        else path.open("rb", buffering=2**18) as file
    ):
        if file.seekable():
            yield file
            return
        with TemporaryFile() as copy:
            shutil.copyfileobj(file, copy)
            yield copy


@contextmanager
def faults_in(path: Path) -> Iterator[None]:
    try:
        yield
    except Invalid as invalid:
        cause = invalid.causes[0]
        row = f", {cause.location}" if cause.location.startswith(PLACES) else ""
        raise CommandError(f"{path}{row}: {cause.message}") from None
