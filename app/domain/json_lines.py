"""JSON Lines, as the manifest and the export write it."""

from collections.abc import Iterable

MEDIA_TYPE = "application/x-ndjson"


def as_lines(documents: Iterable[bytes]) -> bytes:
    lines = b"\n".join([*documents, b""])
    if not lines.isascii():
        # JSON allows these raw, but many readers would break a line at them.
        for separator in "\x85\u2028\u2029":
            lines = lines.replace(separator.encode(), b"\\u%04x" % ord(separator))
    return lines
