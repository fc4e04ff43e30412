"""Reading Runs."""

from collections.abc import Sequence

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.paging import Page, Paging
from app.domain.runs.runs import Representation, Run, RunQuery, RunReport
from app.domain.scores.columns import Column
from app.services.benchmarks.versions import get_version, open_pair_index, pair_index_of
from app.services.runs.columns import summaries_of
from app.services.runtime import Tx
from app.storage.runs import runs, trials


async def get_run(tx: Tx, run_id: str) -> Run:
    run = await runs.get(tx, run_id)
    tx.actor.require("viewer", run.project, ("Run", run_id))
    return run


async def report_run(tx: Tx, run_id: str) -> RunReport:
    run = await get_run(tx, run_id)
    return (await report_runs(tx, await pair_index_of(tx, run.version_id), [run]))[0]


async def list_runs(tx: Tx, version_id: str, query: RunQuery) -> Page[RunReport]:
    pair_index = await open_pair_index(tx, version_id)
    page = await runs.page(tx, version_id, query)
    return Page(items=await report_runs(tx, pair_index, page.items), next_cursor=page.next_cursor)


async def list_representations(tx: Tx, version_id: str, paging: Paging) -> Page[Representation]:
    await get_version(tx, version_id)
    return await runs.representations(tx, version_id, paging)


async def report_runs(tx: Tx, pair_index: PairIndex, found: Sequence[Run]) -> list[RunReport]:
    by_run = await trials.of_runs(tx, [run.id for run in found])
    columns = [Column(run, [trial for trial in by_run[run.id] if trial.counted]) for run in found]
    return [
        RunReport(**dict(run), trials=by_run[run.id], summary=summary)
        for run, summary in zip(found, await summaries_of(tx, pair_index, columns), strict=True)
    ]
