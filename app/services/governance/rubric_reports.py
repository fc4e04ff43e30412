"""Reporting on a Version's Rubrics."""

from collections import Counter
from typing import get_args

from app.domain.governance.rubric_reports import (
    FindingKind,
    FindingQuery,
    RubricFinding,
    RubricReport,
    findings_of,
    normalize_rubrics,
)
from app.services.benchmarks.versions import open_pair_index
from app.services.cache import cached
from app.services.runs.columns import is_large
from app.services.runtime import Tx
from app.services.threads import run_in_thread_if
from app.storage import assets

_BATCH = 2000


async def report_rubrics(tx: Tx, version_id: str, query: FindingQuery) -> RubricReport:
    pair_index = await open_pair_index(tx, version_id)

    async def load() -> list[RubricFinding]:
        ids, asks = pair_index.rubric_table.rubric_ids, []
        for start in range(0, len(ids), _BATCH):
            documents = await assets.documents(tx, ids[start : start + _BATCH])
            asks += await run_in_thread_if(len(documents) > 200, normalize_rubrics, documents)
        return await run_in_thread_if(
            is_large(pair_index) or len(ids) > _BATCH, findings_of, pair_index, asks
        )

    findings = await cached(("findings", version_id), load, lambda found: 800 * len(found) + 100)
    counts = Counter(finding.kind for finding in findings)
    wanted = [finding for finding in findings if query.kind in (None, finding.kind)]
    window, cursor = query.window(len(wanted))
    return RubricReport(
        items=wanted[window.start : window.stop],
        next_cursor=cursor,
        version_id=version_id,
        counts={kind: counts[kind] for kind in get_args(FindingKind)},
        cases_without_rubric=int((pair_index.by_case.sizes == 0).sum()),
    )
