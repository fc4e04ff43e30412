"""A file's bytes as text."""

import codecs
from collections.abc import Iterator
from io import BytesIO, TextIOWrapper
from itertools import chain
from typing import BinaryIO

from app.domain.errors import Invalid

# The most trusted comes first, since bytes are never valid UTF-8 by chance.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 16 * 2**20
_JUDGED_BYTES = 100_000
_SAVE_AGAIN = "Save it as CSV, JSON or JSON Lines, in UTF-8."


def encoding_of(file: BinaryIO) -> str:
    from charset_normalizer import from_bytes

    file.seek(0)
    sample = file.read(_SAMPLE_BYTES)
    if rest_of_line := file.readline(_SAMPLE_BYTES):
        # The sample must end between characters, and a UTF-16 line feed has a second byte.
        sample = (sample + rest_of_line)[: (len(sample) + len(rest_of_line)) // 2 * 2]
    if sample.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1", b"%PDF")):
        message = f"This is a workbook, an archive or another binary file. {_SAVE_AGAIN}"
        raise Invalid.at("file", "unreadable_file", message)
    # Responses can be any gibberish, so no encoding is rejected for producing it.
    readings = from_bytes(
        sample, steps=1, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False
    )
    encoding = min((r.encoding for r in readings), key=_ENCODINGS.index, default=None)
    if encoding is None or (encoding == "cp1252" and _looks_garbled(sample)):
        sound = sample.decode(errors="replace").partition("\ufffd")[0]
        line = len(f"{sound}.".encode().splitlines())
        message = (
            f"Line {line} is not UTF-8, and the file is not UTF-16 or Windows-1252. It is damaged "
            f"or in another encoding, such as Shift JIS or Windows-1251. {_SAVE_AGAIN}"
        )
        raise Invalid.at(f"line {line}", "unreadable_file", message)
    return codecs.lookup(encoding).name


def _looks_garbled(sample: bytes) -> bool:
    """Whether the sample is garbled as Windows-1252, which decodes nearly any bytes."""
    from ftfy.badness import is_bad

    lines = [line for line in BytesIO(sample) if not line.isascii()]
    has_utf8_line = any("\ufffd" not in line.decode(errors="replace") for line in lines)
    return has_utf8_line or is_bad(b"".join(lines)[:_JUDGED_BYTES].decode("cp1252"))


def lines_of(file: BinaryIO, encoding: str) -> Iterator[str]:
    """Yield the lines with their endings, which are CR, LF or both, and never U+2028."""
    file.seek(0)
    text = TextIOWrapper(file, encoding, newline="")
    try:
        yield text.readline().removeprefix("\ufeff")
        # `yield from text` would close the file when reading stops early.
        yield from chain(text)
    except UnicodeError:
        message = f"The file begins as {encoding} and does not go on so. {_SAVE_AGAIN}"
        raise Invalid.at("file", "unreadable_file", message) from None
    finally:
        # The wrapper would close the caller's file.
        if not file.closed:
            text.detach()
