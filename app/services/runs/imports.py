"""Importing files of results and of Cases, whole or not at all."""

import asyncio
from collections.abc import Sequence

import numpy as np
from pydantic_core import from_json

from app.domain.assets import Publishing
from app.domain.benchmarks.case_imports import (
    CaseImport,
    CaseImportPreview,
    ImportedCases,
    ParsedCases,
)
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.errors import Invalid
from app.domain.files.cases import CaseColumns, CaseFile
from app.domain.files.converter.child import SheetRequired
from app.domain.files.inputs import CasesByInput
from app.domain.files.logs.entries import moment
from app.domain.files.logs.trials import LogChoice
from app.domain.files.results import ResultColumns, ResultFile
from app.domain.files.table import FileOptions
from app.domain.runs.awaited import AwaitedTrial, awaited_trials, not_awaited
from app.domain.runs.imports import ImportPreview, ParsedResults, ResultImport, Upload
from app.domain.runs.runs import Run, RunOrigin, RunQuery
from app.domain.runs.submissions import NewRun, NewTrial, Receipt
from app.services.benchmarks.case_edits import take_in
from app.services.benchmarks.cases import publish_cases
from app.services.benchmarks.standards import publish_rubrics
from app.services.benchmarks.versions import open_pair_index
from app.services.runs import submissions
from app.services.runs.representatives import preview_run
from app.services.runs.runs import get_run
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets
from app.storage.runs import results, runs, trials

_NEWEST = RunQuery(source="imported", limit=100)
_ROWS_COMPARED = 500


async def list_choices(tx: Tx, upload: Upload, options: FileOptions) -> tuple[list[str], list[str]]:
    """List a file's columns and sheets, for the user to choose from when a preview cannot."""
    bare = options.model_dump(include=set(FileOptions.model_fields))

    def open_file() -> CaseFile | ResultFile:
        if isinstance(options, CaseColumns):
            return CaseFile(*upload, CaseColumns(**bare), tx.limits)
        return ResultFile(*upload, ResultColumns(**bare), tx.limits)

    try:
        source = await asyncio.to_thread(open_file)
    except Invalid as refusal:
        return [], refusal.sheets if isinstance(refusal, SheetRequired) else []
    return list(source.table.columns), source.table.sheets


async def list_awaited(tx: Tx, version_id: str, run_id: str | None = None) -> list[AwaitedTrial]:
    """List the Trials that one Run still needs, or else that the Version's newest Runs do."""
    found = [await get_run(tx, run_id)] if run_id else await _newest_runs(tx, version_id)
    if any(run.version_id != version_id for run in found):
        raise Invalid.at("run", "run_of_other_version", "This Run is of another Version.")
    by_run = await trials.of_runs(tx, [run.id for run in found])
    return [awaited for run in found for awaited in awaited_trials(run, by_run[run.id])]


async def find_imported(tx: Tx, version_id: str, digest: str, part: LogChoice) -> Run | None:
    """One of the Version's newest Runs that was made from this part of the file."""
    newest = await _newest_runs(tx, version_id)
    same = {"sha256": digest} | part.model_dump(
        include=set(LogChoice.model_fields), exclude_none=True
    )
    return next((run for run in newest if same.items() <= (run.mapping or {}).items()), None)


async def _newest_runs(tx: Tx, version_id: str) -> list[Run]:
    return (await runs.page(tx, version_id, _NEWEST)).items


async def preview_results(
    tx: Tx, version_id: str, upload: Upload, how: ResultImport
) -> ImportPreview:
    """What importing the file would do. It stores nothing."""
    target, run = await _target(tx, version_id, how), None
    if how.candidate and not target:
        run = await preview_run(tx, version_id, how.plan(tx.limits))
    parsed, elsewhere = await _parse(tx, version_id, upload, how, target, preview=True)
    may_lack_cases = how.allow_partial or how.more_parts
    preview = await asyncio.to_thread(parsed.preview, elsewhere, may_lack_cases=may_lack_cases)
    same = await _same_trial(tx, target, parsed) if target and preview.importable else None
    return preview.but(run=run, same_as_trial=same)


async def _same_trial(tx: Tx, target: AwaitedTrial, parsed: ParsedResults) -> int | None:
    """Find a Trial with these same results, since a repeat would overstate their certainty."""
    for trial in (await trials.of_runs(tx, [target.run.id]))[target.run.id]:
        if trial.number == target.number:
            continue
        for start in range(0, len(parsed.results), _ROWS_COMPARED):
            ours = parsed.stored(slice(start, start + _ROWS_COMPARED))
            if ours != await results.at(tx, trial.id, [*ours]):
                break
        else:
            return trial.number
    return None


async def import_results(tx: Tx, version_id: str, upload: Upload, how: ResultImport) -> Receipt:
    """Store the file's results as a new Run's first Trial, or in a Trial that a Run awaits."""
    target = await _target(tx, version_id, how)
    plan = {} if target else dict(how.plan(tx.limits))
    parsed, elsewhere = await _parse(tx, version_id, upload, how, target, preview=False)
    if faults := await run_in_thread_if(len(parsed.results) > 1000, parsed.faults, elsewhere):
        raise Invalid.of(faults)
    complete = not (how.more_parts and parsed.lacks_cases)
    batch = NewTrial.model_construct(
        results=parsed.results, complete=complete, allow_partial=how.allow_partial
    )
    if target is None:
        origin = RunOrigin(mapping=(mapping := parsed.source.mapping()))
        plan["ran_at"] = moment(mapping.get("ran_at"))
        new = NewRun.model_construct(**plan, **dict(batch))
        return await submissions.create_run(tx, version_id, new, origin)
    if target.begun:
        return await submissions.add_results(tx, target.begun.id, batch)
    receipt = await submissions.add_trial(tx, target.run.id, batch)
    # Another import has added that Trial meanwhile.
    if receipt.trial.number != target.number:
        raise not_awaited(target.run, target.number)
    return receipt


async def _target(tx: Tx, version_id: str, how: ResultImport) -> AwaitedTrial | None:
    """Find the Trial that the file is for, or return None for a new Run."""
    if how.run is None:
        if how.trial is not None:
            raise Invalid.at("run", "missing", "Name the Run that `trial` is of.")
        return None
    for awaited in await list_awaited(tx, version_id, how.run):
        if how.trial in (None, awaited.number):
            return awaited
    raise not_awaited(await get_run(tx, how.run), how.trial)


async def _parse(
    tx: Tx,
    version_id: str,
    upload: Upload,
    how: ResultImport,
    target: AwaitedTrial | None,
    *,
    preview: bool,
) -> tuple[ParsedResults, dict[str, str]]:
    pair_index = await open_pair_index(tx, version_id)
    how = how.continuing(target.run, tx.limits) if target else how
    case_index, reported = pair_index.case_index, await submissions.reported_checks(tx, pair_index)
    cases = await _cases_by_input(tx, case_index) if how.match == "input" else None
    parsed = await asyncio.to_thread(
        ParsedResults, upload, how, case_index, tx.limits, preview, reported, cases
    )
    if target and target.begun:
        held = np.concatenate(await results.positions(tx, target.begun.id)).tolist()
        repeated = sorted(parsed.positions.intersection(held))
        parsed.in_earlier_parts = held
        parsed.sent_before = await results.at(tx, target.begun.id, repeated)
    unmatched = [name for name, is_id in parsed.unmatched.items() if is_id]
    return parsed, await submissions.trace_cases(tx, pair_index.version.project, unmatched)


async def _cases_by_input(tx: Tx, case_index: CaseIndex) -> CasesByInput:
    cases = CasesByInput()

    def add(documents: Sequence[bytes]) -> None:
        for case in map(from_json, documents):
            cases.add(case["key"], case["content"]["input"])

    for batch in case_index.batches():
        documents = await assets.documents(tx, case_index.ids[batch.start : batch.stop])
        await asyncio.to_thread(add, documents)
    return cases


async def preview_cases(tx: Tx, project: str, upload: Upload, how: CaseImport) -> CaseImportPreview:
    """What importing the file would do. It stores nothing."""
    parsed = await asyncio.to_thread(ParsedCases, upload, how, tx.limits, preview=True)
    return parsed.preview(await publish_cases(tx, project, parsed.cases, Publishing(dry_run=True)))


async def import_cases(tx: Tx, project: str, upload: Upload, how: CaseImport) -> ImportedCases:
    parsed = await asyncio.to_thread(ParsedCases, upload, how, tx.limits, preview=False)
    if parsed.faults:
        raise Invalid.of(parsed.faults)
    mapping = parsed.source.mapping()
    origin = {"file": mapping["file"], "sha256": mapping["sha256"]}
    publishing = Publishing(note=how.note, benchmark=how.benchmark)
    published = await publish_cases(tx, project, parsed.cases, publishing, origin)
    if how.benchmark:
        await take_in(tx, project, how.benchmark, {i["key"]: i["id"] for i in published.items})
    rubrics = None
    if parsed.rubrics:
        rubrics = await publish_rubrics(tx, project, parsed.rubrics, publishing, origin)
    return ImportedCases.model_construct(**dict(published), mapping=mapping, rubrics=rubrics)
