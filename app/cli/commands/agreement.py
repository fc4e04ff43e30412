"""Comparing the AI judge with labels."""

from itertools import islice
from typing import Annotated, Literal

import typer

from app.cli.agreement import show_agreement
from app.cli.errors import CommandError
from app.cli.options import AsJson, RunName, Within
from app.cli.output import note, print_json
from app.cli.runs import locate_run
from app.client.connection import connect

commands = typer.Typer(rich_help_panel="Read the results")


@commands.command()
def agreement(
    run: RunName,
    within: Within = None,
    labels: Annotated[
        Literal["human", "expert", "model"],
        typer.Option(metavar="WHOSE", help="human, expert (case reviews alone) or model."),
    ] = "human",
    rubric: Annotated[
        str | None, typer.Option(metavar="KEY", help="List only this Rubric's disagreements.")
    ] = None,
    limit: Annotated[int, typer.Option(min=1, help="The most disagreements to show.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Show how far the AI judge agrees with labels, and the Cases on which it does not."""
    with connect() as client:
        _, found = locate_run(client, run, within)
        if not found.trials:
            raise CommandError(f"{run} has no Trial yet.")
        trial, *others = found.trials
        if others:
            note(f"This is Trial {trial['number']} of the Run. Name another by its id.", "dim")
        path = f"/trials/{trial['id']}"
        report = client.get(f"{path}/agreement", labels=labels)
        if report.pop("next_cursor"):
            report["items"] = list(client.items(f"{path}/agreement", labels=labels))
        query = {"labels": labels, "rubric": rubric, "limit": min(limit + 1, 1000)}
        differing = client.items(f"{path}/disagreements", **query)
        report["disagreements"] = list(islice(differing, limit))
        if as_json:
            print_json(report)
        else:
            show_agreement(report)
        if next(differing, None):
            note(f"These are the first {limit:,} disagreements. --limit shows more.", "dim")
