"""Labelling many Cases at once."""

import asyncio
from collections import defaultdict

import numpy as np

from app.domain.assets import AssetHeader, Publishing
from app.domain.benchmarks.case_search import CaseScope
from app.domain.benchmarks.cases import CASES, Case
from app.domain.benchmarks.labelling import Labelled, Labelling
from app.domain.benchmarks.snapshots import BATCH_BYTES
from app.domain.errors import Conflict
from app.domain.groups import split
from app.services.assets import publish, select
from app.services.benchmarks.case_search import catalog_of, matching
from app.services.benchmarks.next_versions import benchmarks_of_edits
from app.services.runtime import Tx
from app.storage import assets


async def label_cases(tx: Tx, project: str, labelling: Labelling) -> Labelled:
    """Change the facets of each Case as it is under the lock, so that no one's edit is undone."""
    await assets.lock(tx, project)
    headers = await _chosen(tx, project, labelling)
    if labelling.expected_count not in (None, len(headers)):
        detail = (
            f"The number of Cases that match is now {len(headers):,}, and not "
            f"{labelling.expected_count:,}, so none was changed. Look at them again."
        )
        raise Conflict("cases_changed", detail)
    updated = 0
    for batch in split(np.array([header.size for header in headers]), BATCH_BYTES):
        ids = {header.key: header.id for header in headers[batch.start : batch.stop]}
        documents = await assets.documents(tx, [*ids.values()])
        changed = await asyncio.to_thread(labelling.changed_among, documents)
        owners = await benchmarks_of_edits(tx, project, ids)
        by_benchmark: dict[str | None, list[Case]] = defaultdict(list)
        for case in changed:
            by_benchmark[owners.get(case.key)].append(case)
        # The content stays as it is, so the Input Schema has nothing new to check.
        for benchmark, cases in by_benchmark.items():
            how = Publishing(note=labelling.note, benchmark=benchmark)
            await publish(tx, project, CASES, cases, how)
        updated += len(changed)
    return Labelled(updated=updated, unchanged=len(headers) - updated)


async def _chosen(tx: Tx, project: str, labelling: Labelling) -> list[AssetHeader]:
    if labelling.filter is None:
        named = await select(tx, project, CASES, labelling.cases)
        # An id may name an earlier revision, whose content must not come back.
        return await select(tx, project, CASES, [header.key for header in named])
    catalog = await catalog_of(tx, project, CaseScope())
    found = np.flatnonzero(await matching(tx, catalog, labelling.filter) & ~catalog.retired)
    ids = [catalog.cases.ids[position] for position in found.tolist()]
    return await assets.headers_by_id(tx, project, CASES, ids)
