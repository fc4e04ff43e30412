"""A file's bytes as text."""

import codecs
from collections.abc import Iterator
from io import TextIOWrapper
from itertools import chain
from typing import BinaryIO

from app.domain.errors import Invalid

# In order of trust: bytes that are valid UTF-8 are never anything else by chance.
_ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]
_SAMPLE_BYTES = 16 * 2**20
_SAVE_AGAIN = "Save it as CSV, JSON or JSON Lines, in UTF-8."


def encoding_of(file: BinaryIO) -> str:
    from charset_normalizer import from_bytes

    file.seek(0)
    sample = file.read(_SAMPLE_BYTES)
    if rest_of_line := file.readline(_SAMPLE_BYTES):
        # Ends between characters: a UTF-16 line feed has a second byte.
        sample = (sample + rest_of_line)[: (len(sample) + len(rest_of_line)) // 2 * 2]
    if sample.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0", b"\x1f\x8b", b"PAR1", b"%PDF")):
        message = f"This is a workbook, an archive or another binary file. {_SAVE_AGAIN}"
        raise Invalid.at("file", "unreadable_file", message)
    # Responses can be any gibberish, so no reading is refused for looking like it.
    readings = from_bytes(
        sample, steps=1, cp_isolation=_ENCODINGS, threshold=1e9, preemptive_behaviour=False
    )
    if all(reading.encoding == "cp1252" for reading in readings):
        _refuse_damaged_utf8(sample)
    if not readings:
        message = f"This is not text in UTF-8, UTF-16 or Windows-1252. {_SAVE_AGAIN}"
        raise Invalid.at("file", "unreadable_file", message)
    return codecs.lookup(min((r.encoding for r in readings), key=_ENCODINGS.index)).name


def _refuse_damaged_utf8(sample: bytes) -> None:
    """Nearly any bytes pass for Windows-1252, which would garble each character that is sound."""
    try:
        sample.decode()
    except UnicodeDecodeError as error:
        kept = sample.decode(errors="ignore")
        sound = len(kept) - len(kept.encode("ascii", "ignore"))
        broken = len(sample.decode(errors="replace")) - len(kept)
        # One bad byte can break a character in two. Windows-1252 seldom makes a sound one.
        if 2 * sound >= broken:
            line = len(sample[: error.start + 1].splitlines())
            message = (
                f"The file is UTF-8, but line {line} has a byte that is not "
                f"(0x{sample[error.start]:02X}): it is damaged, or mixes encodings. "
                "Mend that line, or save the file again in UTF-8."
            )
            raise Invalid.at(f"line {line}", "unreadable_file", message) from None


def lines_of(file: BinaryIO, encoding: str) -> Iterator[str]:
    """With their endings, which are CR, LF or both, and never U+2028."""
    file.seek(0)
    text = TextIOWrapper(file, encoding, newline="")
    try:
        yield text.readline().removeprefix("\ufeff")
        # Not `yield from text`, which would close the file when reading stops early.
        yield from chain(text)
    except UnicodeError:
        message = f"The file begins as {encoding} and does not go on so. {_SAVE_AGAIN}"
        raise Invalid.at("file", "unreadable_file", message) from None
    finally:
        # The wrapper would close the caller's file.
        if not file.closed:
            text.detach()
