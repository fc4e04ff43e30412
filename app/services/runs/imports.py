"""Importing files of results and of Cases, whole or not at all."""

from app.domain.assets import Publishing
from app.domain.benchmarks.case_imports import (
    CaseImport,
    CaseImportPreview,
    CaseSurvey,
    ImportedCases,
)
from app.domain.errors import Invalid
from app.domain.files.results import ResultFile
from app.domain.runs.imports import ImportPreview, ResultImport, Survey, Upload
from app.domain.runs.runs import RunOrigin
from app.domain.runs.submissions import NewRun, Receipt
from app.services.benchmarks.cases import publish_cases
from app.services.benchmarks.versions import get_version, open_layout
from app.services.cache import compute
from app.services.runs import submissions
from app.services.runs.representatives import preview_run
from app.services.runtime import Tx


async def list_columns(tx: Tx, version_id: str, upload: Upload) -> list[str]:
    """To choose from, when a preview cannot tell which are which."""
    await get_version(tx, version_id, "submitter")
    source = await compute(True, ResultFile, upload.file, upload.name, None, tx.limits)
    return list(source.table.columns)


async def preview_results(
    tx: Tx, version_id: str, upload: Upload, how: ResultImport
) -> ImportPreview:
    """What importing the file would do. It stores nothing."""
    run = await preview_run(tx, version_id, how.plan(tx.limits)) if how.candidate else None
    survey, elsewhere = await _survey(tx, version_id, upload, how, preview=True)
    preview = await compute(True, survey.preview, elsewhere, allow_partial=how.allow_partial)
    return preview.but(run=run)


async def import_results(tx: Tx, version_id: str, upload: Upload, how: ResultImport) -> Receipt:
    """Create a Run whose first Trial holds the file's results, and complete that Trial."""
    plan = how.plan(tx.limits)
    survey, elsewhere = await _survey(tx, version_id, upload, how, preview=False)
    if faults := await compute(len(survey.results) > 1000, survey.faults, elsewhere):
        raise Invalid.of(faults)
    new = NewRun.model_construct(
        **dict(plan), results=survey.results, complete=True, allow_partial=how.allow_partial
    )
    origin = RunOrigin(mapping=survey.source.mapping())
    return await submissions.create_run(tx, version_id, new, origin)


async def _survey(
    tx: Tx, version_id: str, upload: Upload, how: ResultImport, *, preview: bool
) -> tuple[Survey, dict[str, str]]:
    layout = await open_layout(tx, version_id, "submitter")
    survey = await compute(True, Survey, upload, how, layout.roster, tx.limits, preview)
    strays = [name for name, is_id in survey.strays.items() if is_id]
    return survey, await submissions.trace_cases(tx, layout.version.project, strays)


async def preview_cases(tx: Tx, project: str, upload: Upload, how: CaseImport) -> CaseImportPreview:
    """What importing the file would do. It stores nothing."""
    tx.actor.require("editor", project)
    survey = await compute(True, CaseSurvey, upload, how, tx.limits, preview=True)
    return survey.preview(await publish_cases(tx, project, survey.cases, Publishing(dry_run=True)))


async def import_cases(tx: Tx, project: str, upload: Upload, how: CaseImport) -> ImportedCases:
    tx.actor.require("editor", project)
    survey = await compute(True, CaseSurvey, upload, how, tx.limits, preview=False)
    if survey.faults:
        raise Invalid.of(survey.faults)
    mapping = survey.source.mapping()
    origin = {"file": mapping["file"], "sha256": mapping["sha256"]}
    published = await publish_cases(tx, project, survey.cases, Publishing(note=how.note), origin)
    return ImportedCases.model_construct(**dict(published), mapping=mapping)
