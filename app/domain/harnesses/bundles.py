"""Named text files that users upload, and the archives that they may come in."""

import stat
import zipfile
import zlib
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Annotated

from pydantic import AfterValidator

MAX_FILES = 200
MAX_BYTES = 16 * 2**20


def require_inside(path: str) -> None:
    """Refuse a path that could name anything but a file within its own folder."""
    odd_step = any(step in ("", ".", "..") for step in path.split("/"))
    if odd_step or "\\" in path or not path.isprintable() or len(path.encode()) > 255:
        raise ValueError(
            f"{path[:80]!r} is not a path inside the folder. Write it like `data/notes.txt`, "
            "in at most 255 bytes"
        )


def _check_files(files: dict[str, str]) -> dict[str, str]:
    if len(files) > MAX_FILES or sum(len(text.encode()) for text in files.values()) > MAX_BYTES:
        raise ValueError(f"the limit is {MAX_FILES} files and {MAX_BYTES >> 20} MiB in all")
    for path in files:
        require_inside(path)
        if any(str(folder) in files for folder in PurePosixPath(path).parents):
            raise ValueError(f"{path!r} lies under a name that is a file too")
    # The files are sorted, so that the order of upload changes no digest.
    return dict(sorted(files.items()))


Files = Annotated[dict[str, str], AfterValidator(_check_files)]


def unzip(archive: IO[bytes], most_files: int, most_bytes: int) -> Iterator[tuple[str, bytes]]:
    """Yield each file's path and content. An unsafe archive raises ValueError before any read."""
    try:
        with zipfile.ZipFile(archive) as opened:
            members = [member for member in opened.infolist() if not member.is_dir()]
            if len(members) > most_files or sum(m.file_size for m in members) > most_bytes:
                limit = f"{most_files:,} files and {most_bytes >> 20:,} MiB"
                raise ValueError(f"it unpacks to more than the limit of {limit}")
            for member in members:
                require_inside(member.filename)
                if stat.S_ISLNK(member.external_attr >> 16):
                    raise ValueError(f"{member.filename!r} is a link, not a file")
                # The other methods inflate without a bound, whatever size they declare.
                if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise ValueError(f"{member.filename!r} is not compressed with deflate")
            for member in members:
                with opened.open(member) as content:
                    yield member.filename, content.read(member.file_size)
    except (zipfile.BadZipFile, zlib.error, RuntimeError, EOFError) as error:
        raise ValueError(f"it is not a readable zip archive ({error})") from None
