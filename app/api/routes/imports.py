from typing import Annotated

from fastapi import Form, UploadFile

from app.api.operations import Routes
from app.domain.benchmarks.case_imports import CaseImport, CaseImportPreview, ImportedCases
from app.domain.runs.imports import ImportPreview, ResultImport, Upload
from app.domain.runs.submissions import Receipt
from app.services.runs import imports
from app.services.runtime import Tx

routes = Routes("Files")
RESULTS = "/v1/benchmark-versions/{version}/imports"
CASES = "/v1/projects/{project}/case-imports"


class ResultForm(ResultImport):
    file: UploadFile
    """CSV, a JSON array or JSON Lines, with a result a row."""


class CaseForm(CaseImport):
    file: UploadFile
    """CSV, a JSON array or JSON Lines, with a Case a row."""


Results = Annotated[ResultForm, Form(media_type="multipart/form-data")]
Cases = Annotated[CaseForm, Form(media_type="multipart/form-data")]


def _upload(file: UploadFile) -> Upload:
    return Upload(file.file, (file.filename or "")[-255:])


@routes.post(f"{RESULTS}/preview", "submitter", upload=True, writes=False)
async def preview_import(tx: Tx, version: str, form: Results) -> ImportPreview:
    """Show the columns chosen, sample rows and how the ids match the Cases. It stores nothing."""
    return await imports.preview_results(tx, version, _upload(form.file), form)


@routes.post(RESULTS, "submitter", status=201, upload=True, needs_key=True)
async def import_results(tx: Tx, version: str, form: Results) -> Receipt:
    """Store a whole file or nothing: as a new Run, or as a Trial or a part that a Run awaits."""
    return await imports.import_results(tx, version, _upload(form.file), form)


@routes.post(f"{CASES}/preview", "editor", upload=True, writes=False)
async def preview_case_import(tx: Tx, project: str, form: Cases) -> CaseImportPreview:
    """Show the columns chosen, sample Cases and what would change. It stores nothing."""
    return await imports.preview_cases(tx, project, _upload(form.file), form)


@routes.post(CASES, "editor", status=201, upload=True)
async def import_cases(tx: Tx, project: str, form: Cases) -> ImportedCases:
    """Publish a file's rows as Cases, by key. Unchanged content is a no-op."""
    return await imports.import_cases(tx, project, _upload(form.file), form)
