"""Importing a file of results. The file stays in the browser between preview and import."""

import asyncio
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Request, Response, UploadFile

from app.api.deps import ReadTx, WriteTx
from app.api.routes.imports import upload_of
from app.console.deps import fields_as, require
from app.console.rendering import Screen, see_other, url
from app.console.route import PageRoute
from app.domain.errors import Invalid, Problem
from app.domain.ids import digest_of
from app.domain.model import Name, Params, Ref
from app.domain.runs.imports import ResultImport
from app.domain.runs.submissions import Completion
from app.domain.runs.trials import Trial
from app.services.benchmarks import versions
from app.services.runs import imports, representatives, runs, submissions
from app.services.runtime import Tx

router = APIRouter(route_class=PageRoute)
IMPORT = "/console/versions/{version}/import"
ENCODINGS = {
    "utf-8": "Unicode",
    "utf-16-le": "Unicode, two bytes",
    "cp1252": "Western European",
    "mac-roman": "Western European, Mac",
    "cp1250": "Central European",
    "cp1251": "Cyrillic",
    "cp1253": "Greek",
    "cp1254": "Turkish",
    "cp1255": "Hebrew",
    "cp1256": "Arabic",
    "cp1257": "Baltic",
    "cp874": "Thai",
    "cp932": "Japanese",
    "gb18030": "Simplified Chinese",
    "cp950": "Traditional Chinese",
    "cp949": "Korean",
}


class Destination(Params):
    run: Ref | None = None
    trial: int | None = None


class ImportForm(ResultImport):
    rest: Literal["missing", "later"] | None = None
    """It says what becomes of the Cases that have no row."""
    response_path: Name | None = None
    """A path into JSON, which is used in place of the column that was picked from the list."""
    previewed: str | None = None
    """This is the SHA-256 of the file that the page shows."""
    again: bool = False
    """Import the file although a Run was made from it."""

    def request(self) -> ResultImport:
        """Every page writes a candidate as `name@revision`, so it may be typed that way."""
        form, typed = self, (self.candidate or "").strip()
        if self.revision is None and "@" in typed.strip("@") and not typed.startswith("{"):
            name, _, revision = typed.rpartition("@")
            form = self.but(candidate=name.strip(), revision=revision.strip() or None)
        # The list for the other way of matching is still in the form when that has just changed.
        form = form.but(id_column=None) if self.match == "input" else form.but(input_column=None)
        form = form.but(response_column=self.response_path or self.response_column)
        return form.but(allow_partial=self.rest == "missing", more_parts=self.rest == "later")


@router.get(IMPORT, dependencies=[require("submitter")])
async def show_import(
    tx: ReadTx, version: str, request: Request, to: Annotated[Destination, fields_as(Destination)]
) -> Response:
    # The address names the Trial, so that going back to it cannot add a further one.
    if to.run and to.trial is None and (awaited := await imports.list_awaited(tx, version, to.run)):
        return see_other(url(request.url.path, run=to.run, trial=awaited[0].number))
    return await _screen(tx, version, request, ImportForm(**dict(to)))


@router.get(f"{IMPORT}/standing", dependencies=[require("submitter")])
async def show_standing(
    tx: ReadTx, version: str, form: Annotated[ImportForm, fields_as(ImportForm)]
) -> Screen:
    """Show whether the Run would be used for score. The page asks while its candidate is typed."""
    try:
        standing = await representatives.preview_run(tx, version, form.request().plan(tx.limits))
    except Invalid:
        standing = None
    awaited = await imports.list_awaited(tx, version)
    return Screen("import_standing.html", standing=standing, awaited=awaited)


@router.post(f"{IMPORT}/preview", dependencies=[require("submitter")])
async def preview_import(
    tx: ReadTx,
    version: str,
    request: Request,
    file: UploadFile,
    form: Annotated[ImportForm, fields_as(ImportForm)],
) -> Screen:
    try:
        preview = await imports.preview_results(tx, version, upload_of(file), form.request())
    except Invalid as problem:
        columns, sheets = await imports.list_choices(tx, upload_of(file), form)
        return await _screen(tx, version, request, form, problem, columns=columns, sheets=sheets)
    earlier = await imports.find_imported(tx, version, preview.mapping["sha256"], form)
    found = {
        "preview": preview,
        "columns": preview.columns,
        "sheets": preview.sheets,
        "earlier": earlier,
    }
    return await _screen(tx, version, request, form, None, **found)


@router.post(IMPORT, dependencies=[require("submitter")])
async def confirm_import(
    tx: WriteTx, version: str, file: UploadFile, form: Annotated[ImportForm, fields_as(ImportForm)]
) -> Response:
    digest = await asyncio.to_thread(digest_of, await file.read())
    if form.previewed not in (None, digest):
        message = "This is not the file that was previewed, so nothing was imported. Press Preview."
        raise Invalid.at("file", "not_previewed", message)
    if not form.again and await imports.find_imported(tx, version, digest, form):
        message = "This file has been imported already, so nothing was stored. Press Preview."
        raise Invalid.at("file", "already_imported", message)
    receipt = await imports.import_results(tx, version, upload_of(file), form.request())
    return await _what_follows(tx, receipt.trial)


@router.post("/console/trials/{trial}/complete", dependencies=[require("submitter")])
async def complete_without_the_rest(tx: WriteTx, trial: str) -> Response:
    receipt = await submissions.complete_trial(tx, trial, Completion(allow_partial=True))
    return await _what_follows(tx, receipt.trial)


async def _what_follows(tx: Tx, trial: Trial) -> Response:
    for awaited in await imports.list_awaited(tx, trial.version_id, trial.run_id):
        path = IMPORT.format(version=trial.version_id)
        return see_other(url(path, run=trial.run_id, trial=awaited.number))
    return see_other(f"/console/versions/{trial.version_id}/runs")


async def _screen(
    tx: Tx,
    version: str,
    request: Request,
    form: ImportForm,
    problem: Problem | None = None,
    **found: Any,
) -> Screen:
    base_url = str(request.base_url).rstrip("/")
    awaited = await imports.list_awaited(tx, version, form.run)
    return Screen(
        "import.html",
        problem.status if problem else 200,
        form=form,
        problem=problem,
        awaited=awaited,
        run=form.run and await runs.get_run(tx, form.run),
        target=next((one for one in awaited if form.run and one.number == form.trial), None),
        encodings=ENCODINGS,
        most_bytes=tx.limits.import_bytes,
        instructions=await versions.get_instructions(tx, version, base_url),
        **{"preview": None, "columns": [], "sheets": [], "earlier": None} | found,
    )
