"""The arguments and options that commands share."""

from typing import Annotated

import typer

RUN_HELP = "A Run's id or, within a Version, a candidate's name or name@revision."

VersionName = Annotated[
    str,
    typer.Argument(
        metavar="VERSION", help="project/benchmark@3, project/benchmark@latest, or an id."
    ),
]
RunName = Annotated[str, typer.Argument(metavar="RUN", help=RUN_HELP)]
Within = Annotated[
    str | None,
    typer.Option(
        "--in",
        metavar="VERSION",
        envvar="TRIALBOOK_VERSION",
        help="The Version in which to look candidates up.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
