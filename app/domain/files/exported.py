"""Trialbook's own exports, read as the results that were submitted."""

import re

from app.domain.files.json_rows import Rows
from app.domain.files.table import Row, Table

_MARKS = {"version_id", "run_id", "trial_id", "case_id", "outcome", "judgments"}
# This matches the apostrophe that keeps a spreadsheet from running a cell as a formula.
_GUARD = re.compile("^'(?=\0*\\s*[-=+@\uff1d\uff0b\uff0d\uff20])")


def is_export(table: Table) -> bool:
    return table.columns.keys() >= _MARKS


def submitted_rows(table: Table) -> Rows:
    """Skip an export's rows for missing Cases, which must not become empty responses."""
    if table.format == "csv":
        rows: Rows = ((place, _from_csv(row)) for place, row in table.rows)
    else:
        rows = table.rows
    return ((place, row) for place, row in rows if "response" in row or "failure" in row)


def _from_csv(cells: Row) -> Row:
    row: Row = {name: _GUARD.sub("", cell) for name, cell in cells.items()}
    if row.get("outcome") == "execution_failed" and not row.get("response"):
        row["failure"] = {"message": row.get("failure", "")}
    is_absent = row.get("outcome") == "missing" and not (row.get("response") or row.get("failure"))
    return {} if is_absent else row
