"""Importing a file of results: what its rows come to against a Version's Cases."""

import re
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any, BinaryIO, NamedTuple, Self

from pydantic import ValidationError

from app.domain.benchmarks.snapshots import Roster
from app.domain.errors import Cause, Invalid, causes_of
from app.domain.files.names import listed, plain
from app.domain.files.results import ResultColumns, ResultFile
from app.domain.json_text import parse_json
from app.domain.limits import Limits
from app.domain.model import Json, Name, View
from app.domain.runs.results import CaseResult
from app.domain.runs.runs import RunPlan, RunPreview
from app.domain.runs.submissions import misplaced, place
from app.domain.scores.scoring import Aggregation

EXAMPLES = 5
MOST_FAULTS = 1000

_RESPONSE_LIKE = re.compile(r"(response|output|completion|prediction)(v?\d+|[a-d])?")


class Upload(NamedTuple):
    file: BinaryIO
    name: str


class ResultImport(ResultColumns):
    candidate: str | None = None
    """A name, or a JSON object with `name`, `revision` and `metadata`. A preview needs none."""
    revision: Name | None = None
    settings: str | None = None
    """A JSON object of the conditions that the candidate ran under."""
    planned_trials: int = 1
    aggregation: Aggregation = "mean"
    use_for_score: bool = False
    allow_partial: bool = False
    """Import although Cases have no row. They count as missing, never as failed."""

    def plan(self, limits: Limits) -> RunPlan:
        text = (self.candidate or "").strip()
        if not text:
            raise Invalid.at("candidate", "missing", "Name the candidate that gave these results.")
        candidate = parse_json(text, limits, "candidate") if text[0] == "{" else {"name": text}
        if self.revision and candidate.setdefault("revision", self.revision) != self.revision:
            raise Invalid.at("revision", "invalid_request", "`candidate` has another revision.")
        fields = self.model_dump(include={"planned_trials", "aggregation", "use_for_score"})
        settings = parse_json(self.settings or "{}", limits, "settings")
        try:
            return RunPlan.model_validate(fields | {"candidate": candidate, "settings": settings})
        except ValidationError as error:
            raise Invalid.of(causes_of(error.errors(include_input=False))) from None


class Tally(View):
    count: int
    examples: list[str]

    @classmethod
    def over(cls, names: Collection[str]) -> Self:
        return cls(count=len(names), examples=list(islice(names, EXAMPLES)))


class ImportPreview(View):
    importable: bool
    """The same form would be accepted as an import."""
    mapping: dict[str, Json]
    """The file's name, digest, format and encoding, and the columns that were chosen."""
    columns: list[str]
    """All that the file has."""
    sample: list[CaseResult]
    """The first rows, as they would be stored."""
    expected: Tally
    """The Version's Cases."""
    supplied: Tally
    """Cases with a response or a failure."""
    missing: Tally
    """Cases with no row, which need `allow_partial`."""
    failed: Tally
    blank: Tally
    """Cases whose response is empty text. It is a response, and is judged."""
    blank_ids: Tally
    """Rows that name no Case."""
    duplicate: Tally
    """Cases with more than one row."""
    unknown: Tally
    """Ids that name no Case, other than those of `other_version`."""
    other_version: Tally
    """Ids of revisions of the Project's Cases that this Version does not have."""
    several_candidates: list[str]
    """Signs that the file holds more than one candidate's results."""
    errors: list[Cause]
    """Why an import would be refused, by line. The first 1,000."""
    run: RunPreview | None = None
    """Whether the Run would be used for score. Null until a `candidate` is given."""


def invalid_row(error: ValidationError, row_place: str) -> Cause:
    cause = causes_of(error.errors(include_input=False))[0]
    return cause.but(location=row_place, message=f"{cause.location}: {cause.message}")


def in_file_order(faults: Sequence[Cause]) -> list[Cause]:
    """The first of faults that are each at a `line N` or an `item N`."""
    return sorted(faults, key=lambda fault: int(fault.location.split()[1]))[:MOST_FAULTS]


class Survey:
    """A file read through, with each result matched to its Case.

    A preview counts every row. An import reads no further than the faults that it can report.
    """

    def __init__(
        self, upload: Upload, columns: ResultColumns, roster: Roster, limits: Limits, preview: bool
    ) -> None:
        self.source = ResultFile(*upload, columns, limits)
        if not preview:
            self.source.table.most_faults = MOST_FAULTS
        self.results: list[CaseResult] = []
        self._roster = roster
        self._places: list[str] = []
        self._bad_rows: list[Cause] = []
        for row_place, result in self.source.read(self._bad_rows):
            self._add(row_place, result)
            # Each result past the number of Cases is unknown or repeated.
            if not preview and len(self.results) >= len(roster) + MOST_FAULTS:
                break
        if not self.results and not self._bad_rows:
            raise Invalid.at("file", "empty_file", "No row of the file has a result.")
        self._positions = place(roster, self.results)
        self.strays = {
            result.case_id or result.case_key or "": result.case_id is not None
            for result, position in zip(self.results, self._positions, strict=True)
            if position is None
        }
        """The names that match no Case, and whether each is an issued id."""

    def _add(self, row_place: str, result: dict[str, Any]) -> None:
        # A key can look like an issued id, as when Cases were loaded from another manifest.
        if "case_key" not in result and result["case_id"] in self._roster.by_key:
            result["case_key"] = result.pop("case_id")
        try:
            self.results.append(CaseResult.model_validate(result))
            self._places.append(row_place)
        except ValidationError as error:
            self._bad_rows.append(invalid_row(error, row_place))

    def faults(self, elsewhere: Mapping[str, str]) -> list[Cause]:
        """`elsewhere` says which Version has each stray id that is the Project's."""

        def in_file(text: str) -> str:
            return re.sub(r"^results\[(\d+)\]\S*", lambda row: self._places[int(row[1])], text)

        causes = misplaced(self._roster, self.results, self._positions, elsewhere)[:MOST_FAULTS]
        located = [c.but(location=in_file(c.location), message=in_file(c.message)) for c in causes]
        return in_file_order(self._bad_rows + located)

    def preview(self, elsewhere: Mapping[str, str], *, allow_partial: bool) -> ImportPreview:
        keys, faults = self._roster.keys, self.faults(elsewhere)
        supplied: dict[str, CaseResult] = {}
        repeated: dict[str, None] = {}
        for result, position in zip(self.results, self._positions, strict=True):
            if position is not None and supplied.setdefault(keys[position], result) is not result:
                repeated[keys[position]] = None
        missing = [key for key in keys if key not in supplied]
        texts = {key: r.response for key, r in supplied.items() if isinstance(r.response, str)}
        return ImportPreview(
            importable=not faults and (allow_partial or not missing),
            mapping=self.source.mapping(),
            columns=list(self.source.table.columns),
            sample=self.results[:EXAMPLES],
            expected=Tally.over(keys),
            supplied=Tally.over(supplied),
            missing=Tally.over(missing),
            failed=Tally.over([key for key, result in supplied.items() if result.failure]),
            blank=Tally.over([key for key, text in texts.items() if not text.strip()]),
            blank_ids=Tally.over([f.location for f in self._bad_rows if f.code == "blank_id"]),
            duplicate=Tally.over(repeated),
            unknown=Tally.over([name for name in self.strays if name not in elsewhere]),
            other_version=Tally.over([name for name in self.strays if name in elsewhere]),
            several_candidates=self._signs(len(repeated), len(supplied)),
            errors=faults,
        )

    def _signs(self, repeated: int, supplied: int) -> list[str]:
        signs = [
            f"The column {column!r} has {listed(names)}."
            for column, names in self.source.candidates.items()
            if len(names) > 1
        ]
        alike = [c for c in self.source.table.columns if _RESPONSE_LIKE.fullmatch(plain(c))]
        if len(alike) > 1:
            signs.append(f"The columns {listed(alike)} each look like responses. One is read.")
        if repeated > supplied / 2:
            signs.append(f"{repeated:,} of {supplied:,} Cases have more than one row.")
        return signs
