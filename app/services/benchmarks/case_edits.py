"""Editing one Case, so that the edit reaches the Benchmarks that it is meant for."""

from collections.abc import Mapping

from app.domain.access.projects import ArchiveQuery
from app.domain.assets import AssetQuery, Published, Publishing
from app.domain.benchmarks.cases import CASES, Case, CaseRevision
from app.domain.benchmarks.next_versions import Ownership
from app.domain.benchmarks.versions import Version
from app.domain.errors import NotFound
from app.services.access.projects import require_open_benchmark
from app.services.benchmarks.cases import publish_cases
from app.services.benchmarks.next_versions import benchmarks_of_edits
from app.services.benchmarks.versions import pair_index_of
from app.services.runtime import Tx
from app.storage import assets
from app.storage.benchmarks import benchmarks, selections, versions


async def case_in(tx: Tx, project: str, key: str, version: Version | None) -> CaseRevision:
    """Get the revision that a Version holds, or else the newest."""
    if version is None:
        return await assets.get(tx, project, CASES, key)
    case_index = (await pair_index_of(tx, version.id)).case_index
    if (position := case_index.by_key.get(key)) is None:
        raise NotFound(f"Case in {version.name} called", key)
    return (await assets.revisions(tx, CASES, [case_index.ids[position]]))[0]


async def typical(tx: Tx, project: str, benchmark: str | None) -> CaseRevision | None:
    """Find a Case that shows which fields the Benchmark's Cases have, or else the Project's."""
    if benchmark and (version := await versions.numbered(tx, project, benchmark, None)):
        first = (await pair_index_of(tx, version.id)).case_index.ids[:1]
        return (await assets.revisions(tx, CASES, first))[0]
    if benchmark and await selections.get(tx, project, benchmark):
        return None
    page = await assets.page(tx, project, CASES, AssetQuery(status="approved", limit=1))
    return next(iter(page.items), None)


async def own_revision(tx: Tx, newest: CaseRevision, version: Version) -> CaseRevision | None:
    """If the newest revision is another Benchmark's, find the one that this Version's keeps."""
    project, own = version.project, (None, version.benchmark)
    if newest.provenance.origin.get("benchmark") in own:
        return None
    held = await case_in(tx, project, newest.key, version)
    if held.id == newest.id or not await selections.get(tx, project, version.benchmark):
        return None
    headers = await assets.every_header(tx, project, CASES, [newest.key])
    later = await assets.without_content(tx, [h.id for h in headers if h.number > held.number])
    edits = [revision for revision in later if revision.provenance.origin.get("benchmark") in own]
    return await assets.get(tx, project, CASES, max([held, *edits], key=lambda r: r.number).id)


async def save_case(
    tx: Tx, project: str, case: Case, how: Publishing, edited: CaseRevision | None
) -> Published:
    if how.benchmark:
        await require_open_benchmark(tx, project, how.benchmark)
    elif edited:
        owners = await benchmarks_of_edits(tx, project, {edited.key: edited.id})
        how = how.but(benchmark=owners.get(edited.key))
    return (await publish_cases(tx, project, [case], how)).items[0]


async def leaving_out(tx: Tx, project: str, key: str) -> list[str]:
    """List the Benchmarks whose next Version leaves a Case out, as when a file has removed it."""
    found = []
    for benchmark in (await benchmarks.page(tx, project, ArchiveQuery())).items:
        selection = await selections.get(tx, project, benchmark.key)
        if selection and key in selection.left_out.get("cases", {}):
            found.append(benchmark.key)
    return found


async def take_in(tx: Tx, project: str, benchmark: str, ids: Mapping[str, str]) -> None:
    """Have a Benchmark's next Version hold these revisions of Cases, given their ids by key."""
    await require_open_benchmark(tx, project, benchmark)
    await assets.lock(tx, project)
    if not (selection := await selections.get(tx, project, benchmark)):
        return
    published = await assets.ownership(tx, project, CASES, [*ids])
    owned = Ownership.of(benchmark, "cases", published, selection)
    others = {k: id_ for k, id_ in ids.items() if id_ in owned.others_ids or k in owned.others_keys}
    if taken := others.keys() | (ids.keys() & selection.left_out.get("cases", {}).keys()):
        adopted = selection.adopted.get("cases", {}) | others
        selection = selection.taking({"cases": taken}).but(adopted={"cases": adopted})
        await selections.save(tx, project, benchmark, selection)
        await tx.audit(project, "benchmark.cases_taken_in", benchmark, count=len(taken))
