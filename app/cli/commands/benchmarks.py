"""Keeping a benchmark in git."""

import re
import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from app.bundled import bundled
from app.cli.errors import CommandError
from app.cli.options import AsJson, Note
from app.cli.output import caption, note, print_json, say
from trialbook.client.connection import connect
from trialbook.client.lock_file import is_in_ci

if TYPE_CHECKING:
    from app.cli.benchmark_file import BenchmarkFile

commands = typer.Typer(rich_help_panel="Set up")

# Each is a folder of examples, with benchmark.yaml, assistant.py and the files that those name.
Template = Literal["starter", "rag", "classifier", "code"]
_RUN_OPTIONS: dict[Template, str] = {"rag": " --stdout result"}


@commands.command()
def init(
    folder: Annotated[Path, typer.Argument(metavar="FOLDER")] = Path(),
    project: Annotated[str | None, typer.Option(help="The default is the folder's name.")] = None,
    template: Annotated[Template, typer.Option(help="The kind of application.")] = "starter",
    as_json: AsJson = False,
) -> None:
    """Write a starter benchmark: benchmark.yaml, its Cases and a program to evaluate."""
    project = project or re.sub(r"[^A-Za-z0-9]+", "-", folder.resolve().name).strip("-").lower()
    project = project or "starter"
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]*", project):
        raise CommandError("--project takes letters, digits and `_.-`.")
    starter = bundled("examples") / template
    paths = sorted(folder / path.name for path in starter.iterdir() if path.is_file())
    if taken := [str(path) for path in paths if path.exists()]:
        raise CommandError(f"{taken[0]} exists already. Name a new folder: trialbook init evals")
    folder.mkdir(parents=True, exist_ok=True)
    for path in paths:
        text = (starter / path.name).read_text("utf-8")
        path.write_text(text.replace(f"project: {template}", f"project: {project}"), "utf-8")
    if as_json:
        print_json({"project": project, "files": list(map(str, paths))})
        return
    declaration, program = (
        shlex.quote(str(folder / name)) for name in ("benchmark.yaml", "assistant.py")
    )
    options = _RUN_OPTIONS.get(template, "")
    say(f"Wrote {', '.join(map(str, paths))}. Next:\n")
    say(f"  trialbook apply {declaration}")
    say(f"  trialbook run {project}/main --candidate assistant{options} -- python3 {program}")
    say(f"  trialbook gate assistant --in {project}/main --min-score 0.8")


@commands.command()
def apply(
    file: Annotated[Path, typer.Argument(metavar="FILE")] = Path("benchmark.yaml"),
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and store nothing.")
    ] = False,
    overwrite: Annotated[
        bool,
        typer.Option(
            "--overwrite", help="Make the benchmark exactly the file, whatever others did."
        ),
    ] = False,
    overwrite_conflicts: Annotated[
        bool,
        typer.Option(
            "--overwrite-conflicts", help="Let the file win only where there is a conflict."
        ),
    ] = False,
    lock: Annotated[
        bool | None,
        typer.Option(
            help="Record the merge in a lock file beside FILE. The default is to, except where "
            "the variable CI is set.",
            show_default=False,
        ),
    ] = None,
    why: Note = None,
    quiet: Annotated[
        bool, typer.Option("--quiet", "-q", help="Print only the Version's name.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Merge a benchmark file with others' changes, and make a Version if anything changed."""
    from app.cli.applying import Application

    declared = _read(file)
    if declared.reading:
        declared.reading.show()
    wins = "everything" if overwrite else "conflicts" if overwrite_conflicts else "nothing"
    locks = not is_in_ci() if lock is None else lock
    with connect() as client:
        application = Application(
            client, declared, dry_run=dry_run, why=why or None, overwrite=wins, locks=locks
        )
        application.carry_out()
    if as_json:
        print_json(application.as_json())
    elif quiet:
        name = application.as_json()["name"]
        say(name) if name else note(application.conclusion())
    else:
        application.show_changes()
        caption(application.conclusion(), "bold")
    for rejection in application.rejections:
        note(rejection, "red")
    if application.rejections:
        note("A rejection holds. Take the change out by hand, or with `trialbook pull`.")
        raise typer.Exit(1)
    if application.awaits_approval and not dry_run:
        raise typer.Exit(3)


@commands.command()
def pull(
    file: Annotated[Path, typer.Argument(metavar="FILE")] = Path("benchmark.yaml"),
    source: Annotated[
        str | None,
        typer.Option(
            "--from",
            metavar="PROJECT/BENCHMARK",
            help="Write new files for a Benchmark that has none, such as one made in the console.",
        ),
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would change, and write nothing.")
    ] = False,
    as_json: AsJson = False,
) -> None:
    """Write others' changes into a benchmark file and its Cases, keeping comments and columns."""
    from app.cli.first_files import write_first_files
    from app.cli.pulling import Pull

    if source and dry_run:
        raise CommandError("--from only writes new files, so it has no --dry-run.")
    if source:
        with connect() as client:
            file = write_first_files(client, source, file)
    declared = _read(file)
    with connect() as client:
        pulled = Pull(client, declared)
        if not dry_run:
            pulled.carry_out()
    if source:
        pulled.paths = declared.paths
    if as_json:
        print_json(pulled.as_json() | {"dry_run": dry_run})
    else:
        pulled.show(dry_run=dry_run)


def _read(path: Path) -> "BenchmarkFile":
    from app.cli.benchmark_file import BenchmarkFile

    if not (path := path / "benchmark.yaml" if path.is_dir() else path).exists():
        raise CommandError(f"There is no {path}. Name yours, or write one with `trialbook init`.")
    return BenchmarkFile(path)
