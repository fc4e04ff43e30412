"""The entry point of the `trialbook` command."""

import atexit
import gc
import signal
import sys
from io import TextIOWrapper
from typing import Annotated

import typer

from app.cli.commands import (
    agents,
    agreement,
    audits,
    benchmarks,
    classification,
    exports,
    goal,
    harness,
    imports,
    judges,
    login,
    responses,
    results,
    server,
    verdicts,
)
from app.cli.errors import CommandError
from trialbook.client.errors import TrialbookError
from trialbook.client.text import visible

# The help lists the commands in this order.
_GROUPS = (
    benchmarks.commands,
    imports.commands,
    login.commands,
    responses.commands,
    agreement.commands,
    judges.commands,
    audits.commands,
    classification.commands,
    exports.commands,
    results.commands,
    verdicts.commands,
    agents.commands,
    goal.commands,
    harness.commands,
    server.commands,
)


def build() -> typer.Typer:
    root = typer.Typer(
        help="Judge an AI application's responses against a frozen benchmark.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    root.callback()(_root_options)
    for group in _GROUPS:
        # Typer does not hand a nameless group's panel down to its commands.
        for command in group.registered_commands:
            command.rich_help_panel = group.rich_help_panel
        root.add_typer(group)
    return root


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"trialbook {version('trialbook')}")
        raise typer.Exit


def _root_options(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the release and exit.")
    ] = False,
) -> None:
    pass


def main() -> None:
    # Most objects live until the command ends, so frequent garbage collection only wastes time.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, TextIOWrapper):
        # Output is UTF-8 in any locale, since JSON is UTF-8 and a Case can be in any language.
        sys.stdout.reconfigure(encoding="utf-8")
    try:
        build()(prog_name="trialbook")
    except SystemExit as ending:
        # Typer exits with 1 when the reader, such as `head`, has closed the pipe.
        if isinstance(ending.__context__, BrokenPipeError):
            sys.exit(128 + signal.SIGPIPE)
        raise
    except (CommandError, TrialbookError) as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))
    except Exception:
        # Python would exit with 1, which a pipeline reads as a gate that failed.
        sys.excepthook(*sys.exc_info())
        sys.exit(2)


def _fail(message: str) -> None:
    print(f"trialbook: {visible(message)}", file=sys.stderr)
    sys.exit(2)
