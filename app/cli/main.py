"""The entry point of the `trialbook` command."""

import importlib
import pkgutil
import sys

import typer

from app.cli import commands
from app.cli.errors import CommandError


def build() -> typer.Typer:
    root = typer.Typer(
        help="Judge an AI application's responses against a frozen benchmark.",
        no_args_is_help=True,
        add_completion=False,
        pretty_exceptions_enable=False,
    )
    for module in pkgutil.iter_modules(commands.__path__):
        root.add_typer(importlib.import_module(f"{commands.__name__}.{module.name}").commands)
    return root


def main() -> None:
    try:
        build()(prog_name="trialbook")
    except CommandError as error:
        print(f"trialbook: {error}", file=sys.stderr)
        sys.exit(2)
