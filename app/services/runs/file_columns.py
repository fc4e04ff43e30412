"""A file's columns, to choose from when a preview cannot tell which are which."""

from app.domain.files.results import ResultFile
from app.domain.runs.imports import Upload
from app.services.benchmarks.versions import get_version
from app.services.cache import compute
from app.services.runtime import Tx


async def list_columns(tx: Tx, version_id: str, upload: Upload) -> list[str]:
    await get_version(tx, version_id, "submitter")
    source = await compute(True, ResultFile, upload.file, upload.name, None, tx.limits)
    return list(source.table.columns)
