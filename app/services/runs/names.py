"""Finding the Run that a name stands for. Every interface asks here."""

from app.domain.benchmarks.pair_index import PairIndex
from app.domain.benchmarks.versions import Version
from app.domain.errors import Invalid
from app.domain.evaluation.evaluations import CHECK_RULES
from app.domain.runs.names import (
    COMMIT,
    ISSUED_ID,
    SHORT_COMMIT,
    Baseline,
    BaselineQuery,
    NameQuery,
    Representative,
    readings_of,
)
from app.domain.runs.runs import Run
from app.domain.scores.columns import Column
from app.services.benchmarks.versions import get_version, open_pair_index
from app.services.runs.columns import columns_of, named_columns
from app.services.runtime import Tx
from app.storage.benchmarks import versions
from app.storage.runs import runs


async def find_representative(tx: Tx, version_id: str, query: NameQuery) -> Representative:
    version = await get_version(tx, version_id)
    if (newest := await _newest(tx, [version.id], query.name, "name")) is None:
        message = f"{version.name} has no Run of {query.name!r}."
        raise Invalid.at("name", "unknown_run", message)
    chosen = await runs.representative(tx, version.id, newest.candidate) or newest
    is_newest = chosen.submission_id == newest.submission_id
    return Representative(run_id=chosen.id, newer_run_id=None if is_newest else newest.id)


async def read_baseline(tx: Tx, version_id: str, query: BaselineQuery) -> Baseline:
    pair_index = await open_pair_index(tx, version_id)
    named = [query.candidate] if query.candidate else []
    candidate = next(iter(await named_columns(tx, pair_index, named, "candidate")), None)
    return await find_baseline(tx, pair_index, query.name, candidate, "name", query.this_version)


async def find_baseline(
    tx: Tx,
    pair_index: PairIndex,
    name: str,
    candidate: Column | None,
    field: str,
    this_version: bool = False,
) -> Baseline:
    """Resolve a baseline. A name means its newest completed Run in any Version of the Benchmark."""
    version = pair_index.version
    if not ISSUED_ID.fullmatch(name):
        run = await _newest_completed(tx, version, name, candidate, field, this_version)
    elif (found := await runs.get_many(tx, [name])) and found[0].project == version.project:
        run = found[0]
    else:
        (trial,) = await named_columns(tx, pair_index, [name], field)
        return Baseline.of(trial.head(), version_name=version.name, compared_id=trial.id)
    compared = await comparable_run(tx, pair_index, run, candidate)
    original = await runs.get(tx, run.submission_id)
    return Baseline(
        run_id=original.id,
        candidate=original.candidate,
        version_name=(await versions.get(tx, original.version_id)).name,
        compared_id=compared.id if compared else None,
    )


async def comparable_run(
    tx: Tx, pair_index: PairIndex, run: Run, candidate: Column | None = None
) -> Run | None:
    """Find this Run, or its first re-evaluation, under the Version and matching check rules."""
    alike = await runs.of_submission(tx, run.submission_id, pair_index.version.id)
    columns = await columns_of(tx, sorted(alike, key=lambda other: other.id != run.id))
    editions = (candidate.check_rules if candidate else CHECK_RULES), CHECK_RULES
    fitting = (
        column.run
        for edition in editions
        for column in columns
        if column.check_rules == edition or pair_index.judged.all()
    )
    return next(fitting, None)


async def _newest_completed(
    tx: Tx, version: Version, name: str, candidate: Column | None, field: str, this_version: bool
) -> Run:
    among = [version.id] if this_version else await versions.ids_beside(tx, version)
    own = candidate.run if candidate else None
    if run := await _newest(tx, among, name, field, completed=True, last=own):
        return run
    where = version.name if this_version else f"{version.project}/{version.benchmark}"
    message = f"{where} has no Run or Trial {name!r}, and no completed Run of such a candidate."
    raise Invalid.at(field, "unknown_run", message)


async def _newest(
    tx: Tx,
    version_ids: list[str],
    name: str,
    field: str,
    *,
    completed: bool = False,
    last: Run | None = None,
) -> Run | None:
    for candidate, revision in readings_of(name):
        if revision and SHORT_COMMIT.fullmatch(revision):
            revision = await _in_full(tx, version_ids, candidate, revision, field)
        if run := await runs.newest(tx, version_ids, candidate, revision, completed, last):
            return run
    return None


async def _in_full(tx: Tx, version_ids: list[str], candidate: str, start: str, field: str) -> str:
    revisions = await runs.revisions_beginning(tx, version_ids, candidate, start)
    commits = [revision for revision in revisions if COMMIT.fullmatch(revision)]
    if start in revisions or not commits:
        return start
    if len(commits) > 1:
        message = f"{len(commits)} commits begin with {start}. Write more of it."
        raise Invalid.at(field, "ambiguous_revision", message)
    return commits[0]
