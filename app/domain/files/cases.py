"""Reading a file's rows as Cases."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, BinaryIO

from pydantic import Field

from app.domain.errors import Cause, Invalid
from app.domain.files.names import absent, ambiguous, choose, find_named, plain_names
from app.domain.files.table import Row, Table, bad_row, is_blank, label
from app.domain.ids import digest_of
from app.domain.limits import Limits
from app.domain.model import Name, Params

_ALIASES = {
    "key_column": ["key case_key", "id case_id test_id sample_id example_id question_id"],
    "input_column": ["input question prompt query messages", "text"],
    "materials_column": ["case_materials"],
    "reference_column": [
        "reference",
        "expected expected_output expected_answer gold ground_truth ideal target answer label",
    ],
    "topic_column": ["topics topic"],
    "scenario_column": ["scenarios scenario"],
}
# A JSON row may have these fields in the form that a request gives them.
_OWN_FIELDS = ("content", "metadata", "facets")


class CaseColumns(Params):
    """Name a column only when it is not found by its usual name."""

    key_column: Name | None = None
    """The column of Case keys. If the file has none, each key is made from the Case's content."""
    input_column: Name | None = None
    materials_column: Name | None = None
    reference_column: Name | None = None
    topic_column: Name | None = None
    scenario_column: Name | None = None
    dimension_columns: list[Name] = Field(default_factory=list, max_length=100)
    """Columns that each become a Dimension of the same name."""
    metadata_columns: list[Name] = Field(default_factory=list, max_length=100)
    """Columns to keep as metadata. The default is every column that has no other use."""
    ignore_columns: list[Name] = Field(default_factory=list, max_length=100)


class CaseFile:
    def __init__(
        self,
        file: BinaryIO,
        name: str,
        columns: CaseColumns | None = None,
        limits: Limits | None = None,
    ) -> None:
        self._columns = columns or CaseColumns()
        self._asked = {option: getattr(self._columns, option) for option in _ALIASES}
        self.table = Table(file, name, limits, plain_names(_ALIASES, self._asked.values()))
        self.chosen: dict[str, str] = {}
        """The column of each option that has one."""
        self._own: list[str] = []
        self.dimension_columns: list[str] = []
        self.metadata_columns: dict[str, None] = {}
        self._made_keys: Counter[str] = Counter()

    def read(self, faults: list[Cause] | None = None) -> Iterator[tuple[str, dict[str, Any]]]:
        """Yield each row's location in the file, and its Case."""
        return ((place, case) for place, _, case in self.read_rows(faults))

    def read_rows(
        self, faults: list[Cause] | None = None
    ) -> Iterator[tuple[str, Row, dict[str, Any]]]:
        """Yield each row's location in the file, the row, and its Case."""
        self._choose()
        yield from self.table.convert(self._choose, self._case, self._name, faults)

    def mapping(self) -> dict[str, Any]:
        self._choose()
        lists = {
            "dimension_columns": self.dimension_columns,
            "metadata_columns": list(self.metadata_columns),
        }
        return self.table.describe() | self.chosen | lists

    def _choose(self) -> None:
        columns = self.table.columns
        self.dimension_columns, metadata, ignored = (
            [find_named(columns, option, name) for name in getattr(self._columns, option)]
            for option in ("dimension_columns", "metadata_columns", "ignore_columns")
        )
        taken = [*self.dimension_columns, *metadata, *ignored]
        chosen = choose(columns, _ALIASES, self._asked, taken)
        for option, column in self.chosen.items():
            if chosen[option] != column:
                raise ambiguous([column, chosen[option]], option)
        if self._made_keys and "key_column" in chosen:
            message = f"Only some rows have {chosen['key_column']!r}. Give it to all, or to none."
            raise Invalid.at("key_column", "blank_id", message)
        taken += chosen.values()
        if self.table.format != "csv":
            own = (*_OWN_FIELDS, "world_instance_ref")
            self._own = [name for name in own if name in columns and name not in taken]
        if "input_column" in chosen and "content" in self._own:
            self._own.remove("content")
        if "input_column" not in chosen and "content" not in self._own:
            raise absent(columns, "input_column", "the Cases' inputs")
        self.chosen, used = chosen, {*taken, *self._own}
        self.metadata_columns = dict.fromkeys(metadata or (c for c in columns if c not in used))

    def _case(self, row: Row) -> dict[str, Any]:
        case = {name: row[name] for name in self._own if row.get(name) is not None}
        for name in _OWN_FIELDS:
            if not isinstance(case.get(name, {}), dict):
                message = f"{name!r} must be an object. If it is the input, say so: `input_column`."
                raise bad_row("invalid_row", message)
        # An empty cell is how a spreadsheet says that a Case has no such thing.
        if self.table.format == "csv":
            row = {column: cell for column, cell in row.items() if not is_blank(cell)}
        given = {option: row[column] for option, column in self.chosen.items() if column in row}
        content = case.setdefault("content", {})
        if "input_column" in given:
            content["input"] = given["input_column"]
        if "input" not in content:
            raise bad_row("no_input", "This row has no input. Fill it in, or remove the row.")
        if "materials_column" in given:
            content["case_materials"] = given["materials_column"]
        if "reference_column" in given:
            case["reference"] = given["reference_column"]
        if metadata := {
            name: value for name, value in row.items() if name in self.metadata_columns
        }:
            case["metadata"] = case.get("metadata", {}) | metadata
        if facets := self._facets(row):
            case["facets"] = case.get("facets", {}) | facets
        return {"key": self._key(row, content)} | case

    def _name(self, row: Row) -> Any:
        return row.get(self.chosen["key_column"]) if "key_column" in self.chosen else None

    def _key(self, row: Row, content: dict[str, Any]) -> str:
        if column := self.chosen.get("key_column"):
            return label(row.get(column), column)
        # Only the content is hashed, so that sorting rows or fixing a reference keeps the key.
        key = digest_of(content)[:16]
        self._made_keys[key] += 1
        return key if self._made_keys[key] == 1 else f"{key}-{self._made_keys[key]}"

    def _facets(self, row: Row) -> dict[str, Any]:
        facets: dict[str, Any] = {
            "dimensions": {
                dimension_of(column): values
                for column in self.dimension_columns
                if (values := _values(row, column))
            },
            "topics": _values(row, self.chosen.get("topic_column")),
            "scenarios": _values(row, self.chosen.get("scenario_column")),
        }
        return {name: values for name, values in facets.items() if values}


def dimension_of(column: str) -> str:
    return "_".join(column.split())


def _values(row: Row, column: str | None) -> list[str]:
    if column is None or is_blank(value := row.get(column)):
        return []
    return [label(item, column) for item in (value if isinstance(value, list) else [value])]
