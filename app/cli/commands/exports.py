"""Exporting a Run's results."""

from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Literal

import typer

from app.cli.errors import CommandError
from app.cli.options import RunName, Within
from app.cli.output import json_array, note, print_bytes
from app.cli.runs import locate_run
from app.client.connection import connect

commands = typer.Typer(rich_help_panel="Read the results")

_WORKBOOKS = (".xlsx", ".xls", ".ods")


@commands.command()
def export(
    run: RunName,
    within: Within = None,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="A file. The default is stdout.")
    ] = None,
    form: Annotated[
        Literal["jsonl", "csv"] | None,
        typer.Option("--format", help="The default follows a file's name, and is else jsonl."),
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Write one JSON array.")] = False,
) -> None:
    """Write a line for each Trial and Case, with its response and judgments."""
    suffix = output.suffix.lower() if output and not form else ""
    if suffix in _WORKBOOKS:
        raise CommandError(f"It cannot write {suffix}. Name a .csv file, which spreadsheets open.")
    as_json, form = as_json or suffix == ".json", form or ("csv" if suffix == ".csv" else "jsonl")
    with connect() as client:
        _, found = locate_run(client, run, within)
        found.require_whole()
        path = f"/runs/{found.id}/export"
        chunks = json_array(client.lines(path)) if as_json else client.download(path, format=form)
        if output is None or str(output) == "-":
            print_bytes(chunks)
        else:
            _save(output, chunks)


def _save(path: Path, chunks: Iterable[bytes]) -> None:
    """Save by way of a temporary file, so that a broken download replaces nothing."""
    is_device = path.exists() and not path.is_file()
    draft = path if is_device else path.resolve().with_name(f"{path.name}.part")
    draft.parent.mkdir(parents=True, exist_ok=True)
    try:
        with draft.open("wb") as file:
            file.writelines(chunks)
        if not is_device:
            draft.replace(path.resolve())
            note(f"Wrote {path}.")
    finally:
        if not is_device:
            draft.unlink(missing_ok=True)
