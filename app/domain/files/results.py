"""Reading a file's rows as Case results."""

import re
from collections.abc import Iterator
from typing import Any, BinaryIO

from pydantic import Field
from pydantic_core import to_json

from app.domain.errors import Cause
from app.domain.files.exported import is_export, submitted_rows
from app.domain.files.names import absent, ambiguous, choose, find_named, plain, plain_names
from app.domain.files.table import Row, Table, at_row, bad_row, is_blank, label, report
from app.domain.json_text import parse_json
from app.domain.limits import Limits
from app.domain.model import Name, Params

_ALIASES = {
    "id_column": ["case_id", "case_key", "key id case test_id sample_id example_id question_id"],
    "response_column": [
        "response output completion prediction model_response model_output actual_output",
        # These often hold the gold answer, so they are used only if no other column fits.
        "answer reply model_answer",
    ],
    "failure_column": ["failure", "error error_message failure_message exception"],
    "latency_column": ["latency_ms", "duration_ms elapsed_ms"],
    "cost_column": ["cost", "cost_usd"],
    "trajectory_column": ["trajectory"],
    "usage_column": ["usage"],
    "input_tokens_column": ["input_tokens", "prompt_tokens"],
    "output_tokens_column": ["output_tokens", "completion_tokens"],
    "total_tokens_column": ["total_tokens", "tokens"],
}
_CANDIDATE_NAMES = {"candidate", "candidatename", "model", "modelname", "variant", "runid"}
_ISSUED_ID = re.compile(r"case_[0-9a-f]{25}")
_NUMBER = re.compile(r"(\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?", re.ASCII)
_GROUPED = re.compile(r"[1-9]\d{0,2}((,\d{3})+\.|(\.\d{3})+,)\d+")
_NOT_MEASURED = {"", "-", "n/a", "#n/a", "na", "nan", "null", "none"}
# In a column of errors, these values mean no error. Spreadsheets translate FALSE.
_NO_FAILURE = _NOT_MEASURED | {"0", "0.0", "no", "ok", "[]", "{}"}
_NO_FAILURE |= {"false", "falsch", "faux", "falso", "onwaar", "falskt"}
_THOUSANDS_OR_DECIMAL = re.compile(r"[1-9]\d{0,2}([.,])\d{3}")


class ResultColumns(Params):
    """Name a column only when it is not found by its usual name."""

    id_column: Name | None = None
    """The column that holds case ids or Case keys."""
    response_column: Name | None = None
    failure_column: Name | None = None
    """The column that holds an error message where the candidate produced no response."""
    latency_column: Name | None = None
    """The column that holds the latency, in milliseconds."""
    cost_column: Name | None = None
    trajectory_column: Name | None = None
    usage_column: Name | None = None
    input_tokens_column: Name | None = None
    output_tokens_column: Name | None = None
    total_tokens_column: Name | None = None
    ignore_columns: list[Name] = Field(default_factory=list, max_length=100)
    """Columns to skip, although their names would be recognized."""


class ResultFile:
    def __init__(
        self,
        file: BinaryIO,
        name: str,
        columns: ResultColumns | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._columns = columns or ResultColumns()
        self._asked = {option: getattr(self._columns, option) for option in _ALIASES}
        self.table = Table(file, name, limits, plain_names(_ALIASES, self._asked.values()))
        self.chosen: dict[str, str] = {}
        """The column of each option that has one."""
        self.candidates: dict[str, dict[str, None]] = {}
        """The first few values of columns that name a candidate, such as `model`."""
        self._details: list[tuple[str, str]] = []

    def read(self, faults: list[Cause] | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each row's location in the file, and its result."""
        self._choose()
        if is_export(self.table):
            self.table.rows = submitted_rows(self.table)
        rows = self.table.convert(self._choose, self._result, self._name, faults)
        for place, row, result in rows:
            for column in self.candidates:
                if message := self._another_candidate(column, row.get(column)):
                    fault = Cause(location=place, code="several_candidates", message=message)
                    report(at_row(fault, place, self._name(row)), faults)
            yield place, result
        # A named column may first appear in a late JSON row, so names are checked at the end.
        choose(self.table.columns, _ALIASES, self._asked | self.chosen)

    def mapping(self) -> dict[str, Any]:
        """What a Run records of the file, and of the columns met so far."""
        self._choose()
        return self.table.describe() | self.chosen

    def _choose(self) -> None:
        columns, is_csv = self.table.columns, self.table.format == "csv"
        names = set(map(plain, columns))
        ignored = [
            find_named(columns, "ignore_columns", name)
            for name in self._columns.ignore_columns
            if is_csv or plain(name) in names
        ]
        unmet = {
            option
            for option, name in self._asked.items()
            if name and plain(name) not in names and not is_csv
        } - {"id_column", "response_column"}
        usual = {option: ranks for option, ranks in _ALIASES.items() if option not in unmet}
        chosen = choose(columns, usual, self._asked, ignored)
        for option, column in self.chosen.items():
            if chosen[option] != column and option != "id_column":
                raise ambiguous([column, chosen[option]], option)
        if "id_column" not in chosen:
            raise absent(columns, "id_column", "the case ids or Case keys")
        if "response_column" not in chosen and not self._may_answer_later(chosen):
            raise absent(columns, "response_column", "the responses")
        self.chosen = chosen | self.chosen
        self._details = [
            (option.removesuffix("_column"), column)
            for option, column in chosen.items()
            if option not in ("id_column", "response_column", "failure_column")
        ]
        for column in columns:
            if plain(column) in _CANDIDATE_NAMES and column not in (*ignored, *chosen.values()):
                self.candidates.setdefault(column, {})

    def _may_answer_later(self, chosen: dict[str, str]) -> bool:
        """Whether the first rows lack a response because they failed or were never submitted."""
        failure = chosen.get("failure_column", "failure")
        failed = (_is_failure(row.get(failure)) for _, row in self.table.first_rows)
        return is_export(self.table) or all(failed)

    def _result(self, row: Row) -> dict[str, Any]:
        result: dict[str, Any] = self._case(row)
        column = self.chosen.get("response_column")
        failure = (
            row.get(self.chosen["failure_column"]) if "failure_column" in self.chosen else None
        )
        if failure and _is_failure(failure):
            if column and not is_blank(row.get(column)):
                message = "This row has both a response and a failure. Keep one."
                raise bad_row("response_and_failure", message)
            result["failure"] = {"message": _message(failure)}
        elif column in row:
            result["response"] = row[column]
        else:
            message = "This row has neither a response nor a failure. Give one, or remove the row."
            raise bad_row("no_response", message)
        for field, column in self._details:
            if _is_measured(value := row.get(column)):
                self._add_detail(result, field, column, value)
        return result

    def _another_candidate(self, column: str, value: Any) -> str | None:
        names = self.candidates[column]
        if is_blank(value) or (name := str(value).strip()[:255]) in names or len(names) >= 10:
            return None
        names[name] = None
        if len(names) == 1:
            return None
        return (
            f"{column!r} has {name!r} here and {next(iter(names))!r} above, so the file seems to "
            "hold several candidates. Give each a file of its own or, if they are one, name the "
            "column in `ignore_columns`."
        )

    def _name(self, row: Row) -> Any:
        return row.get("case_key") or row.get(self.chosen["id_column"])

    def _case(self, row: Row) -> dict[str, str]:
        column = self.chosen["id_column"]
        if self._asked["id_column"] is None and column in ("case_id", "case_key"):
            # As in a request, a row may have either, and two must agree.
            if "case_key" in row and not is_blank(row["case_key"]):
                named = {"case_key": label(row["case_key"], "case_key")}
                if _ISSUED_ID.fullmatch(case_id := str(row.get("case_id")).strip()):
                    named["case_id"] = case_id
                return named
            column = "case_id" if "case_id" in row else column
        name = label(row.get(column), column)
        return {"case_id" if _ISSUED_ID.fullmatch(name) else "case_key": name}

    def _add_detail(self, result: dict[str, Any], field: str, column: str, value: Any) -> None:
        if field in ("trajectory", "usage"):
            value = parse_json(value, self.table.limits) if isinstance(value, str) else value
            if not isinstance(value, list if field == "trajectory" else dict):
                shape = "an array of steps" if field == "trajectory" else "an object of counts"
                raise bad_row("invalid_row", f"{column!r} must be JSON: {shape}.")
            result[field] = _usage(value) if isinstance(value, dict) else value
            return
        self._refuse_ambiguous_number(value, column)
        if field.endswith("_tokens"):
            result.setdefault("usage", {})[field] = _count(value, column)
        else:
            result["latency_ms" if field == "latency" else field] = _quantity(value, column)

    def _refuse_ambiguous_number(self, value: Any, column: str) -> None:
        found = isinstance(value, str) and _THOUSANDS_OR_DECIMAL.fullmatch(value.strip())
        # Where spreadsheets separate cells by semicolons, a point usually marks thousands.
        if found and (found[1] == "," or self.table.delimiter == ";"):
            whole, decimal = found[0].replace(found[1], ""), found[0].replace(",", ".")
            message = (
                f"{column!r} has {found[0]!r}, which is ambiguous. Write {whole} or {decimal}0."
            )
            raise bad_row("ambiguous_number", message)


def _is_failure(value: Any) -> bool:
    return value.strip().lower() not in _NO_FAILURE if isinstance(value, str) else bool(value)


def _is_measured(value: Any) -> bool:
    if isinstance(value, str):
        return len(value) > 20 or value.strip().lower() not in _NOT_MEASURED
    return value is not None


def _message(failure: Any) -> str:
    message = failure.get("message", failure) if isinstance(failure, dict) else failure
    return message if isinstance(message, str) else to_json(message).decode()


def _usage(counts: dict[str, Any]) -> dict[str, int]:
    """Read token counts under Trialbook's names or a provider's."""
    return {
        option.removesuffix("_column"): _count(counts[name], name)
        for option, names in _ALIASES.items()
        if option.endswith("_tokens_column")
        for name in reversed(names)
        if counts.get(name) is not None
    }


def _count(value: Any, column: str) -> int:
    if (count := _quantity(value, column)) % 1:
        raise bad_row("invalid_number", f"{column!r} has {value!r}. Write a whole number.")
    return int(count)


def _quantity(value: Any, column: str) -> float:
    number = value
    if isinstance(value, str) and _NUMBER.fullmatch(text := _ungrouped(value)):
        number = float(text.replace(",", "."))
    if type(number) not in (int, float) or not 0 <= number <= 1e15:
        message = f"{column!r} has {str(value)[:40]!r}. Write a number from 0 up, such as 1234.5."
        raise bad_row("invalid_number", f"{message} Leave it empty where it is unknown.")
    return float(number)


def _ungrouped(number: str) -> str:
    """Remove thousands separators, where they cannot be taken for a decimal mark."""
    text = number.strip().replace("\N{NO-BREAK SPACE}", "").replace("\N{NARROW NO-BREAK SPACE}", "")
    grouped = _GROUPED.fullmatch(text)
    return text.replace(grouped[1][0], "").replace(",", ".") if grouped else text
