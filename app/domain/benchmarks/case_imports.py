"""Importing a file of Cases."""

from pydantic import ValidationError

from app.domain.assets import Publication
from app.domain.benchmarks.cases import Case
from app.domain.benchmarks.standards import Rubric
from app.domain.errors import Cause
from app.domain.files.cases import CaseColumns, CaseFile
from app.domain.limits import Limits
from app.domain.model import Json, Slug, Text, View
from app.domain.runs.imports import EXAMPLES, MAX_FAULTS, Upload, in_file_order, invalid_row
from app.domain.validating import validate_sparingly


class CaseImport(CaseColumns):
    note: Text | None = None
    """A note to record as each new version's provenance, with the file's name and digest."""
    benchmark: Slug | None = None
    """The Benchmark that these Cases are for. Its next Version takes them in."""


class ImportedCases(Publication):
    mapping: dict[str, Json]
    """The file's name, digest, format and encoding, and the columns that were chosen."""
    rubrics: Publication | None = None
    """The Rubrics that promptfoo's `__expected` cells became, if the file has any."""


class CaseImportPreview(View):
    importable: bool
    mapping: dict[str, Json]
    columns: list[str]
    """The names of all the file's columns."""
    sample: list[Case]
    """The first rows, as they would be stored."""
    sample_rubrics: list[Rubric]
    """The first Rubrics that promptfoo's `__expected` cells would become."""
    created: int
    updated: int
    unchanged: int
    """The number of unchanged Cases. Like `created` and `updated`, it omits faulty rows."""
    updated_keys: list[str]
    """The keys of the first Cases that would be replaced."""
    errors: list[Cause]
    """The first 1,000 reasons why the import would be refused, in row order."""


class ParsedCases:
    """The Cases and the faults found by reading a whole file."""

    def __init__(self, upload: Upload, columns: CaseColumns, limits: Limits, preview: bool) -> None:
        self.source = CaseFile(*upload, columns, limits)
        if not preview:
            self.source.table.most_faults = MAX_FAULTS
        self.cases: list[Case] = []
        faults: list[Cause] = []
        places: dict[str, str] = {}
        for place, fields in self.source.read(faults):
            if (first := places.setdefault(fields["key"], place)) != place:
                message = f"The key {fields['key'][:255]!r} is in {first} too. Give each its own."
                faults.append(Cause(location=place, code="duplicate_key", message=message))
                continue
            try:
                self.cases.append(validate_sparingly(Case, fields))
            except ValidationError as error:
                faults.append(invalid_row(error, place, fields["key"]))
        self.faults = in_file_order(faults)
        self.rubrics = list(map(Rubric.model_validate, () if faults else self.source.rubrics))

    def preview(self, changes: Publication) -> CaseImportPreview:
        return CaseImportPreview(
            importable=not self.faults,
            mapping=self.source.mapping(),
            columns=list(self.source.table.columns),
            sample=self.cases[:EXAMPLES],
            sample_rubrics=self.rubrics[:EXAMPLES],
            created=changes.created,
            updated=changes.updated,
            unchanged=changes.unchanged,
            updated_keys=[i["key"] for i in changes.items if i["change"] == "updated"][:EXAMPLES],
            errors=self.faults,
        )
