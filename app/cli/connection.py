"""What a client command starts from. Import it inside the command, since it loads httpx."""

from collections.abc import Sequence

from app.cli.output import note
from app.client import names
from app.client.connection import connect
from app.client.http import Client, Document
from app.client.names import NamedRun, find_version, version_name, version_path

__all__ = ["connect", "find_run", "find_runs", "find_version", "version_name", "version_path"]


def find_runs(
    client: Client, named: Sequence[str], within: str | None
) -> tuple[Document, list[NamedRun]]:
    version, runs = names.find_runs(client, named, within)
    return version, [_with_caution(run) for run in runs]


def find_run(client: Client, version: Document, name: str) -> NamedRun:
    return _with_caution(names.find_run(client, version, name))


def _with_caution(run: NamedRun) -> NamedRun:
    if run.caution:
        note(run.caution, "yellow")
    return run
