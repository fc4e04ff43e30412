"""The arguments and options that commands share."""

from typing import Annotated, Any

import typer

from app.cli.errors import CommandError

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
Wait = Annotated[
    float,
    typer.Option(
        min=0, metavar="SECONDS", help="The longest to wait for evaluation. 0 does not wait."
    ),
]
Where = Annotated[
    list[str] | None,
    typer.Option(
        metavar="FILTER=VALUE",
        help="Only part of the Version, as in topic=refunds, policy=accuracy or "
        "dimension=language=de.",
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def pairs(option: str, given: list[str] | None) -> list[tuple[str, str]]:
    """The values of an option that is written NAME=VALUE."""
    parts = [text.partition("=") for text in given or ()]
    if bad := ["".join(part) for part in parts if not (part[0] and part[1])]:
        raise CommandError(f"{option} takes NAME=VALUE, not {bad[0]!r}.")
    return [(name, value) for name, _, value in parts]


def filters(where: list[str] | None) -> dict[str, Any]:
    query: dict[str, list[str]] = {}
    for name, value in pairs("--where", where):
        query.setdefault(name, []).append(value)
    return query
