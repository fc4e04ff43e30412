"""Writing Cases into the file that they are kept in, with its columns, dialect and encoding."""

import codecs
import csv
import json
from collections.abc import Collection, Mapping
from io import BytesIO, StringIO
from itertools import islice
from typing import Any

from app.client.http import Document
from app.domain.files.case_rows import row_of
from app.domain.files.cases import CaseColumns, CaseFile
from app.domain.files.table import Row
from app.domain.files.text import lines_of


def edited_cases(
    data: bytes,
    name: str,
    columns: CaseColumns,
    cases: Mapping[str, Document],
    removed: Collection[str],
) -> bytes:
    """The file with these Cases, by key, in place of its own or after them."""
    source, new = CaseFile(BytesIO(data), name, columns), dict(cases)
    rows: dict[str, Row | None] = {}
    edited: list[str] = []
    for place, row, case in source.read_rows():
        rows[place] = row
        if case["key"] in removed:
            rows[place] = None
        elif case["key"] in new:
            rows[place] = row_of(source, new.pop(case["key"]), row, case) or row
        edited += [place] if rows[place] is not row else []
    added = [*filter(None, (row_of(source, case, {}, None) for case in new.values()))]

    table = source.table
    lines = list(lines_of(BytesIO(data), table.encoding))
    newline = "\r\n" if lines[0].endswith("\r\n") else "\n"

    def written(row: Row) -> str:
        if table.delimiter is None:
            return json.dumps(row, ensure_ascii=False) + newline
        text = StringIO()
        writer = csv.writer(text, delimiter=table.delimiter)
        writer.writerow(row.get(column, "") for column in table.columns)
        return text.getvalue().removesuffix("\r\n") + newline

    if table.format == "csv" or _is_a_row_a_line(rows, lines):
        # Only the rows that changed are written again, so that the rest stay as they were typed.
        for place in reversed(edited):
            start, after = _index_of(place), rows[place]
            stop = start + _length(lines, start, table.delimiter)
            lines[start:stop] = [written(after)] if after else []
        text = "".join(lines)
        text += "" if text.endswith(("\n", "\r")) or not added else newline
        text += "".join(map(written, added))
    elif table.format == "json":
        text = json.dumps([*filter(None, rows.values()), *added], ensure_ascii=False, indent=2)
        text = (text + "\n").replace("\n", newline)
    else:
        text = "".join(map(written, [*filter(None, rows.values()), *added]))
    return _encoded(text, "utf-8-sig" if data.startswith(codecs.BOM_UTF8) else table.encoding)


def _index_of(place: str) -> int:
    return int(place.removeprefix("line ")) - 1


def _is_a_row_a_line(rows: Mapping[str, Any], lines: list[str]) -> bool:
    return all(p.startswith("line ") and lines[_index_of(p)].rstrip().endswith("}") for p in rows)


def _length(lines: list[str], start: int, delimiter: str | None) -> int:
    """How many lines the row that begins at `start` has."""
    if delimiter is None:
        return 1
    reader = csv.reader(islice(lines, start, None), delimiter=delimiter)
    next(reader)
    return reader.line_num


def _encoded(text: str, encoding: str) -> bytes:
    try:
        return text.encode(encoding)
    except UnicodeEncodeError:
        # Windows-1252 lacks one of the new characters. The mark tells a spreadsheet what this is.
        return text.encode("utf-8-sig")
