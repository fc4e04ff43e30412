"""Telling a log from any other file, by its content, and opening it."""

import gzip
import re
import zlib
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from typing import BinaryIO

from pydantic import ByteSize

from app.domain.errors import Invalid
from app.domain.files import archives
from app.domain.files.json_rows import read_json_lines
from app.domain.files.logs import inspect_logs, lm_eval_samples, promptfoo_results
from app.domain.files.logs.entries import (
    MAX_JSON_BYTES,
    MISSHAPEN,
    Document,
    Entry,
    Log,
    Records,
    parse_log_json,
)
from app.domain.files.logs.eval_archives import EvalArchive, has_eval_header
from app.domain.files.text import lines_of
from app.domain.limits import Limits

# A client reads a log a sample at a time, so the size of the whole costs it no memory.
_CLIENT_LIMITS = Limits(unpacked_bytes=ByteSize(16 * 2**30))
_FIRST_LINE_BYTES = 8 * 2**20
# These are the openings of Inspect's JSON and of promptfoo's, whose older releases have no id.
_DOCUMENT = re.compile(
    rb'\s*\{\s*(?:"version":\s*\d+,\s*"status":\s*"\w+",\s*"eval"'
    rb'|(?:"evalId":[^,]*,\s*)?"results":\s*\{\s*"version":\s*\d+,\s*"timestamp")\s*:'
)
_BOM = b"\xef\xbb\xbf"
_SMALLER = (
    "A log in one JSON text is read whole. Convert Inspect's with `inspect log convert --to eval`, "
    "and promptfoo's with `jq -c '.results.results[]'`, which are read a sample at a time."
)


def open_log(
    file: BinaryIO, name: str, limits: Limits | None = None, summary: bytes | None = None
) -> Log | None:
    """Open the file if it is a log. `summary` is the results file of lm-evaluation-harness."""
    limits = limits or _CLIENT_LIMITS
    with _refusing_odd_shapes("This log"):
        log = _open(file, name, limits, summary)
    if log:
        log.entries = _checked(log.tool, log.entries)
    return log


def _open(file: BinaryIO, name: str, limits: Limits, summary: bytes | None) -> Log | None:
    if (packing := archives.packing_of(file)) == "zip":
        if not has_eval_header(archive := archives.open_zip(file, limits)):
            return None
        members = EvalArchive(file, archive, limits)
        return inspect_logs.inspect_log(members.header(), members.samples())
    start = _start(file, is_packed=packing == "gzip")
    is_document, first_line = _DOCUMENT.match(start[:1000]), start.partition(b"\n")[0]
    if not (is_document or b'"promptIdx"' in first_line or b'"filtered_resps"' in first_line):
        return None
    if packing == "gzip":
        file = archives.gunzipped(file, limits)
    if is_document:
        return _open_document(_whole(file, limits))
    if not first_line.startswith(b"{"):
        return None

    def records() -> Records:
        return read_json_lines(lines_of(file, "utf-8"), limits, parse_log_json)

    _, first = next(iter(records()))
    if promptfoo_results.is_promptfoo_row(first):
        return promptfoo_results.promptfoo_rows(records())
    if not lm_eval_samples.is_lm_eval_sample(first):
        return None
    ((number, line),) = deque((n for n in enumerate(lines_of(file, "utf-8"), 1) if n[1].strip()), 1)
    last = parse_log_json(line, limits, f"line {number}")
    aggregates = summary and parse_log_json(summary, limits, "results")
    return lm_eval_samples.lm_eval_log(name, records, last, aggregates or None)


def _start(file: BinaryIO, *, is_packed: bool) -> bytes:
    """The file's first line and a little more. Damage is left for the file's reader to report."""
    file.seek(0)
    source = gzip.GzipFile(fileobj=file, mode="rb") if is_packed else file
    try:
        return (source.readline(_FIRST_LINE_BYTES) + source.read(1000)).removeprefix(_BOM)
    except (gzip.BadGzipFile, zlib.error, EOFError):
        return b""


def _whole(file: BinaryIO, limits: Limits) -> Document:
    if file.seek(0, 2) > MAX_JSON_BYTES:
        message = f"The limit is {MAX_JSON_BYTES:,} bytes. {_SMALLER}"
        raise Invalid.at("file", "limit_exceeded", message)
    file.seek(0)
    try:
        document: Document = parse_log_json(file.read().removeprefix(_BOM), limits, "file")
    except Invalid as invalid:
        if invalid.code == "limit_exceeded":
            raise Invalid.at("file", invalid.code, f"{invalid.detail} {_SMALLER}") from None
        raise
    return document


def _open_document(document: Document) -> Log | None:
    if promptfoo_results.is_promptfoo_output(document):
        return promptfoo_results.promptfoo_output(document)
    if not inspect_logs.is_inspect_log(document):
        return None
    samples = enumerate(document.get("samples") or [], 1)
    return inspect_logs.inspect_log(document, ((f"item {n}", sample) for n, sample in samples))


def _checked(tool: str, entries: Iterator[Entry]) -> Iterator[Entry]:
    entry = None
    with _refusing_odd_shapes(f"A sample of this {tool} log"):
        for entry in entries:
            if type(entry.trial) is not int or not isinstance(entry.candidate, str):
                raise ValueError(f"{entry.place} needs a model's name and a whole epoch or repeat")
            yield entry
    if entry is None:
        message = f"This {tool} log has no samples. Run the task again, with its samples logged."
        raise Invalid.at("file", "empty_file", message)


@contextmanager
def _refusing_odd_shapes(subject: str) -> Iterator[None]:
    try:
        yield
    except MISSHAPEN as error:
        fault = f"lacks {error}" if isinstance(error, KeyError) else f"has an odd value ({error})"
        raise archives.unreadable(
            f"{subject} {fault[:200]}. Give the log as its tool wrote it or, if that release is "
            "not understood, its responses as JSON Lines."
        ) from None
