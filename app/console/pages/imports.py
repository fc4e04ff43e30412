"""Importing a file of results. The file stays in the browser between preview and import."""

from typing import Any

from fastapi import Request, Response
from starlette.datastructures import UploadFile

from app.console.rendering import Screen, see_other
from app.console.routing import Pages
from app.domain.errors import Invalid
from app.domain.runs.imports import ResultImport, Upload
from app.services.benchmarks import versions
from app.services.runs import imports
from app.services.runtime import Tx

pages = Pages()
IMPORT = "/console/versions/{version}/import"


@pages.get(IMPORT, "submitter")
async def show_import(tx: Tx, version: str, request: Request) -> Screen:
    return await _screen(tx, version, request, ResultImport())


@pages.post(f"{IMPORT}/preview", "submitter", writes=False)
async def preview_import(
    tx: Tx, version: str, request: Request, file: UploadFile, form: ResultImport
) -> Screen:
    try:
        preview = await imports.preview_results(tx, version, _upload(file), form)
    except Invalid as problem:
        try:
            columns = await imports.list_columns(tx, version, _upload(file))
        except Invalid:
            columns = []
        return await _screen(tx, version, request, form, problem=problem, columns=columns)
    return await _screen(tx, version, request, form, preview=preview, columns=preview.columns)


@pages.post(IMPORT, "submitter")
async def confirm_import(tx: Tx, version: str, file: UploadFile, form: ResultImport) -> Response:
    await imports.import_results(tx, version, _upload(file), form)
    return see_other(f"/console/versions/{version}/runs")


def _upload(file: UploadFile) -> Upload:
    return Upload(file.file, (file.filename or "")[-255:])


async def _screen(
    tx: Tx, version: str, request: Request, form: ResultImport, **found: Any
) -> Screen:
    base_url = str(request.base_url).rstrip("/")
    values: dict[str, Any] = {"preview": None, "problem": None, "columns": []} | found
    return Screen(
        "import.html",
        422 if values["problem"] else 200,
        form=form,
        instructions=await versions.get_instructions(tx, version, base_url),
        **values,
    )
