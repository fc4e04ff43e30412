"""Uploading a file of Cases. The file stays in the browser between preview and import."""

from typing import Annotated, Any

from fastapi import APIRouter, Response, UploadFile

from app.api.deps import ReadTx, WriteTx
from app.api.routes.imports import upload_of
from app.console.deps import fields_as, require
from app.console.pages.imports import ENCODINGS
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.access.projects import ArchiveQuery
from app.domain.benchmarks.case_imports import CaseImport, CaseImportPreview, ImportedCases
from app.domain.errors import Invalid, Problem
from app.domain.ids import digest_of
from app.services.runs import imports
from app.services.runtime import Tx
from app.storage.access import projects as stored_projects
from app.storage.benchmarks import benchmarks as stored_benchmarks

router = APIRouter(route_class=PageRoute)
IMPORT = "/console/projects/{project}/case-imports"


class UploadForm(CaseImport):
    previewed: str | None = None

    def request(self) -> CaseImport:
        return self.but(input_column=None) if self.input_columns else self


Sent = Annotated[UploadForm, fields_as(UploadForm)]


@router.get(IMPORT, dependencies=[require("editor")])
async def show_case_import(tx: ReadTx, project: str, form: Sent) -> Screen:
    return await _screen(tx, project, form)


@router.post(f"{IMPORT}/preview", dependencies=[require("editor")])
async def preview_case_import(tx: ReadTx, project: str, file: UploadFile, form: Sent) -> Screen:
    columns, sheets = await imports.list_choices(tx, upload_of(file), form)
    await file.seek(0)
    try:
        preview = await imports.preview_cases(tx, project, upload_of(file), form.request())
    except Invalid as problem:
        return await _screen(tx, project, form, problem, columns=columns, sheets=sheets)
    found = {"preview": preview, "previewed": _digest(preview), "columns": preview.columns}
    return await _screen(tx, project, form, None, sheets=sheets, **found)


@router.post(IMPORT, dependencies=[require("editor")])
async def confirm_case_import(tx: WriteTx, project: str, file: UploadFile, form: Sent) -> Response:
    imported = await imports.import_cases(tx, project, upload_of(file), form.request())
    # The refusal takes the import back, with the rest of the transaction.
    if form.previewed != _digest(imported):
        message = "This is not what was previewed, so nothing was stored. Press Preview."
        raise Invalid.at("file", "not_previewed", message)
    counts = imported.model_dump(include={"created", "updated", "unchanged"})
    return see_other(url(f"/console/projects/{project}/cases", benchmark=form.benchmark, **counts))


def _digest(outcome: CaseImportPreview | ImportedCases) -> str:
    """It covers the file, its columns, and how many Cases it changes, which an edit may raise."""
    return digest_of([outcome.mapping, outcome.created, outcome.updated, outcome.unchanged])


async def _screen(
    tx: Tx, project: str, form: UploadForm, problem: Problem | None = None, **found: Any
) -> Screen:
    return Screen(
        "cases/import.html",
        problem.status if problem else 200,
        project=await stored_projects.get(tx, project),
        benchmarks=(await stored_benchmarks.page(tx, project, ArchiveQuery())).items,
        form=form,
        problem=problem,
        encodings=ENCODINGS,
        most_bytes=tx.limits.import_bytes,
        **{"preview": None, "columns": [], "sheets": []} | found,
    )
