"""The commands that run Trialbook itself. Only these load the server."""

import os
from pathlib import Path
from typing import Annotated

import typer

from app.cli.doctor.findings import Part
from app.cli.options import AsJson

commands = typer.Typer(rich_help_panel="Run the service")

Host = Annotated[str, typer.Option(help="The address to listen on.")]
Port = Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes any.")]
DataDir = Annotated[
    Path,
    typer.Option(
        envvar="TRIALBOOK_DATA_DIR",
        default_factory=lambda: (
            Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share") / "trialbook"
        ),
        show_default="~/.local/share/trialbook",
        help="Where the private PostgreSQL keeps its data.",
    ),
]


@commands.command()
def serve(
    data_dir: DataDir,
    host: Host = "127.0.0.1",
    port: Port = 8000,
    demo: Annotated[bool, typer.Option("--demo", help="Load an example benchmark.")] = False,
) -> None:
    """Run the API and a worker, on private servers unless their URLs are set."""
    from app.cli import hosting

    hosting.serve(host, port, data_dir, demo=demo)


@commands.command()
def api(host: Host = "127.0.0.1", port: Port = 8000) -> None:
    """Run the API alone, on your PostgreSQL and Redis."""
    from app.cli import hosting

    hosting.run_part((host, port))


@commands.command()
def worker() -> None:
    """Run a worker alone, on your PostgreSQL and Redis."""
    from app.cli import hosting

    hosting.run_part(None)


@commands.command()
def migrate() -> None:
    """Bring your PostgreSQL's schema up to this release."""
    from app.cli import hosting

    hosting.migrate()


@commands.command()
def doctor(
    data_dir: DataDir,
    model: Annotated[
        list[str] | None,
        typer.Option(
            metavar="PROVIDER/MODEL",
            help="A model to try. By default, each provider's newest judge or only model.",
        ),
    ] = None,
    skip: Annotated[list[Part] | None, typer.Option(help="A part to leave out.")] = None,
    timeout: Annotated[
        float, typer.Option(min=1, metavar="SECONDS", help="The longest to wait for each part.")
    ] = 30,
    as_json: AsJson = False,
) -> None:
    """Try the database, the queue, the sandbox, each provider and sign-in, and say what to fix.

    It changes no data. It makes one short call to each model, which the provider may bill.
    """
    from app.cli.doctor.examination import examine, report

    parts = set(Part).difference(skip or ())
    findings = examine(data_dir.expanduser().resolve(), parts, model or [], timeout)
    raise typer.Exit(report(findings, as_json=as_json))


@commands.command()
def backup(file: Annotated[Path, typer.Argument(help="A new file.")], data_dir: DataDir) -> None:
    """Save the private PostgreSQL's data, whether or not it is being served."""
    from app.cli import hosting

    hosting.backup(data_dir, file)


@commands.command()
def restore(file: Annotated[Path, typer.Argument(help="A backup.")], data_dir: DataDir) -> None:
    """Fill a new data folder from a backup."""
    from app.cli import hosting

    hosting.restore(file, data_dir)
