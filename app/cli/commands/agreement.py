"""Comparing the AI judge with labels."""

from collections.abc import Callable
from itertools import islice
from typing import Annotated, Literal

import typer

from app.cli.errors import CommandError
from app.cli.options import AsJson, RunName, Within
from app.cli.output import caption, note, print_json, table
from app.cli.runs import locate_run
from app.domain.plurals import counted
from trialbook.client.connection import connect
from trialbook.client.http import Document
from trialbook.client.text import one_line
from trialbook.client.wording import figure

commands = typer.Typer(rich_help_panel="Read the results")

WhoseLabels = Annotated[
    Literal["human", "expert", "model"],
    typer.Option(metavar="WHOSE", help="human, expert (case reviews alone) or model."),
]

_NOT_COMPARED = {
    "tied": "with tied labels",
    "unsure": "labelled unsure",
    "judge_error": "with a judge error",
    "pending": "not judged yet",
    "no_response": "with no response",
}


@commands.command()
def agreement(
    run: RunName,
    within: Within = None,
    labels: WhoseLabels = "human",
    rubric: Annotated[
        str | None, typer.Option(metavar="KEY", help="List only this Rubric's disagreements.")
    ] = None,
    tuning: Annotated[
        bool, typer.Option("--tuning", help="List no held-out Case, as when rewording a Rubric.")
    ] = False,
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
        part = "tuning" if tuning else None
        query = {"labels": labels, "rubric": rubric, "part": part, "limit": min(limit + 1, 1000)}
        differing = client.items(f"{path}/disagreements", **query)
        report["disagreements"] = list(islice(differing, limit))
        if as_json:
            print_json(report)
        else:
            _show_agreement(report)
        if next(differing, None):
            note(f"These are the first {limit:,} disagreements. --limit shows more.", "dim")


def _show_agreement(report: Document) -> None:
    if not report["sources"]:
        note(
            f"This Trial has no {report['labels']} labels. Ask an expert for a case review, "
            "import labels, or choose others with --labels."
        )
        return
    _show_overall(report["overall"])
    headers = ["Rubric", "Decided by", "Compared", "Agreement", "Kappa", "False pass", "False fail"]
    table(headers, map(_row, report["items"]), right=range(2, len(headers)))
    for rubric in report["items"]:
        if values := rubric["values"]:
            caption(
                f"{rubric['rubric']}: over {counted(values['compared'], 'value')}, mean difference "
                f"{figure(values['mean_absolute_difference'])}, "
                f"bias {figure(values['bias'], '+')}, "
                f"weighted kappa {figure(values['weighted_kappa'])}."
            )
    for item in report["disagreements"]:
        show_disagreement(item, caption)


def show_disagreement(item: Document, write: Callable[..., None]) -> None:
    write()
    verdicts = ", ".join(
        f"{side} {_said(item[side], item[f'{side}_value'])}" for side in ("judged", "labelled")
    )
    held_out = " (held out)" if item["part"] == "held_out" else ""
    write(f"{one_line(item['key'])}  {item['rubric']}: {verdicts}{held_out}", "bold")
    write(f"  Criterion: {one_line(item['criterion'])}")
    write(f"  Judgment: {one_line(item['rationale'])}")
    for label in item["labels"]:
        comment = f". {one_line(label['comment'])}" if label["comment"] else ""
        write(f"  {label['labeller']}: {_said(label['outcome'], label['value'])}{comment}")


def _said(outcome: str, value: float | None) -> str:
    return outcome if value is None else f"{outcome} ({value:.4g})"


def _show_overall(overall: Document) -> None:
    if overall["compared"]:
        caption(
            f"The AI judge agrees with {overall['agreed']:,} of {overall['compared']:,} labels: "
            f"{figure(overall['agreement'])}, kappa {figure(overall['kappa'])}.",
            "bold",
        )
    else:
        caption("No judgment of the AI judge could be compared with a label.")
    apart = overall["not_compared"]
    if reasons := [f"{apart[name]:,} {why}" for name, why in _NOT_COMPARED.items() if apart[name]]:
        caption(f"Not compared: {', '.join(reasons)}.")


def _row(rubric: Document) -> list[str]:
    return [
        rubric["rubric"],
        "judge" if rubric["decided_by"] == "model" else rubric["decided_by"],
        f"{rubric['compared']:,}",
        figure(rubric["agreement"]),
        figure(rubric["kappa"]),
        f"{rubric['confusion']['false_pass']:,}",
        f"{rubric['confusion']['false_fail']:,}",
    ]
