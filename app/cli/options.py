"""The arguments and options that commands share."""

from typing import Annotated, Any, Literal, get_args

import typer

from app.cli.errors import CommandError
from app.domain.agents.directions import Direction

RUN_HELP = "A Run's id or, within a Version, a candidate's name or name@revision."
DAY = 86_400
OUTCOME_FILTERS = ("outcome", "gained", "regressed", "flaky", "focus")

# This repeats the domain's GroupBy, whose import would load NumPy for `--help`.
Grouping = Literal["case", "policy", "rubric", "dimension", "topic", "topic_group", "scenario"]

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
Aggregation = Annotated[
    Literal["mean", "any", "all", "majority"],
    typer.Option(metavar="RULE", help="How Trials combine: mean, any, all or majority."),
]
UseForScore = Annotated[
    bool, typer.Option("--use-for-score", help="Make this the representative Run (managers).")
]
AllowedChange = Annotated[
    Direction | None,
    typer.Option(metavar="KIND", help=f"What may change: {', '.join(get_args(Direction))}."),
]
IdempotencyKey = Annotated[
    str | None, typer.Option("--idempotency-key", help="The same key never starts it twice.")
]
Note = Annotated[str | None, typer.Option("--note", help="Why, for the record.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def pairs(option: str, given: list[str] | None) -> list[tuple[str, str]]:
    """The values of an option that is written NAME=VALUE."""
    parts = [text.partition("=") for text in given or ()]
    if bad := ["".join(part) for part in parts if not (part[0] and part[1])]:
        raise CommandError(f"{option} takes NAME=VALUE, not {bad[0]!r}.")
    return [(name, value) for name, _, value in parts]


def model_named(option: str, given: str) -> dict[str, str]:
    """The value of an option that is written PROVIDER/MODEL."""
    provider, _, model = given.partition("/")
    if not model:
        raise CommandError(f"{option} takes PROVIDER/MODEL, not {given!r}.")
    return {"provider": provider, "model": model}


def slices(option: str, given: list[str] | None, *more: str) -> list[tuple[str, str]]:
    """Pairs whose names select part of a Version, or are among `more`."""
    found, known = pairs(option, given), (*get_args(Grouping), *more)
    if unknown := [name for name, _ in found if name not in known]:
        raise CommandError(f"{option} has no filter {unknown[0]!r}. It has {', '.join(known)}.")
    return found


def filters(where: list[str] | None, *more: str) -> dict[str, Any]:
    query: dict[str, list[str]] = {}
    for name, value in slices("--where", where, *more):
        query.setdefault(name, []).append(value)
    return query
