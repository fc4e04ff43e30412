"""What a client command starts from. Import it inside the command, since it loads httpx."""

from app.cli.output import note
from app.client import names
from app.client.connection import connect
from app.client.http import Client, Document
from app.client.names import NamedRun, find_version, version_for, version_name, version_path

__all__ = [
    "connect",
    "find_run",
    "find_version",
    "locate_run",
    "version_for",
    "version_name",
    "version_path",
]


def locate_run(client: Client, name: str, within: str | None) -> tuple[Document, NamedRun]:
    version = version_for(client, [name], within)
    return version, find_run(client, version, name)


def find_run(client: Client, version: Document, name: str) -> NamedRun:
    run = names.find_run(client, version, name)
    if run.caution:
        note(run.caution, "yellow")
    return run
