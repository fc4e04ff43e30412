"""Estimating the score that experts would give."""

from typing import Annotated

import typer

from app.cli.errors import CommandError
from app.cli.options import RUN_HELP, AsJson, Within
from app.cli.output import note, print_json, say, table
from app.cli.runs import locate_run
from trialbook.client.audits import describe_audit, draw_audit, first_trial, read_audit
from trialbook.client.connection import connect
from trialbook.client.http import Client, Document
from trialbook.client.names import baseline_to_compare
from trialbook.client.text import one_line
from trialbook.client.wording import figure, span

commands = typer.Typer(rich_help_panel="Read the results")

_KEYS_SHOWN = 20


@commands.command()
def audit(
    run: Annotated[str, typer.Argument(metavar="RUN", help=f"{RUN_HELP} Or an audit's id.")],
    within: Within = None,
    size: Annotated[
        int | None, typer.Option(min=1, help="Draw a new audit of this many Cases.")
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, help="Repeat or extend a sample. It cannot pass a gate.")
    ] = None,
    reviewer: Annotated[
        str | None, typer.Option(metavar="NAME", help="Ask this expert to label the new sample.")
    ] = None,
    check: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Label this Rubric's check too.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="RUN", help="Audit the difference from this Run too.")
    ] = None,
    width: Annotated[
        float | None, typer.Option(min=0, max=2, help="The interval's wanted width (0.1).")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the score that experts would give a Run. With --size, draw the Cases to label."""
    if size is None and (seed is not None or reviewer is not None or check):
        raise CommandError("--seed, --reviewer and --check are for a new audit. Give its --size.")
    with connect() as client:
        named = client.get(f"/audits/{run}", limit=1) if run.startswith("audit_") else None
        version, found = locate_run(client, named["trial_id"] if named else run, within)
        trial_id = first_trial(found.trials)
        before = baseline and baseline_to_compare(client, version, baseline, found.id)
        if size is not None:
            asked = {"size": size, "seed": seed, "baseline": before, "checks": check}
            report = draw_audit(client, trial_id, reviewer, **asked)
            report |= read_audit(client, report["id"], width=width) if width else {}
        else:
            audit_id = named["id"] if named else _usual_audit(client, trial_id, run)
            report = read_audit(client, audit_id, width=width, baseline=before)
    if as_json:
        print_json(report)
    else:
        _show(report)


def _usual_audit(client: Client, trial_id: str, run: str) -> str:
    """Choose the audit that a gate reads, or else the newest, and name the others."""
    audits = list(client.items(f"/trials/{trial_id}/audits"))
    if not audits:
        raise CommandError(f"{run} has no audit. Draw one with --size, such as --size 100.")
    chosen = next((each for each in audits if each["gates"]), audits[0])
    if others := [each["id"] for each in audits if each is not chosen]:
        note(f"The Trial's other audits: {', '.join(others)}", "dim")
    return str(chosen["id"])


def _show(report: Document) -> None:
    headline, *more = describe_audit(report)
    say(headline, "bold")
    for line in more:
        say(line)
    if report["labelled"] and len(report["items"]) > 1:
        headers = ["Rubric", "Judge", "Experts", "95% interval", "Labelled"]
        table(headers, map(_row, report["items"]), right=range(1, len(headers)))
    reads = "A gate reads this audit." if report["gates"] else "It cannot pass a gate."
    say(f"{report['id']}, seed {report['seed']}. {reads}")
    if invitation := report.get("invitation"):
        say(f"Send this link to the reviewer. It is shown only now: {invitation['link']}")
    elif waiting := [case["key"] for case in report["cases"] if not case["labelled"]]:
        rest = len(waiting) - _KEYS_SHOWN
        others = f" and {rest:,} more, which --json lists" if rest > 0 else ""
        say(one_line(f"To label: {', '.join(waiting[:_KEYS_SHOWN])}{others}."))


def _row(rubric: Document) -> list[str]:
    return [
        rubric["rubric"],
        figure(rubric["judge_score"]),
        figure(rubric["estimate"]),
        span(rubric["interval"]),
        f"{rubric['labelled']:,} of {rubric['sampled']:,}",
    ]
