"""Deciding whether a candidate got better, and whether it may ship."""

from pathlib import Path
from typing import Annotated

import typer

from app.cli import output
from app.cli.errors import CommandError
from app.cli.options import (
    OUTCOME_FILTERS,
    RUN_HELP,
    AsJson,
    RunName,
    Wait,
    Where,
    Within,
    filters,
    slices,
)
from app.cli.output import print_json
from app.cli.runs import find_run, locate_run
from app.cli.verdicts import show_comparison, show_failures, show_gate
from trialbook.client.baselines import ready_baseline
from trialbook.client.connection import connect
from trialbook.client.failures import failing_cases, read_failure
from trialbook.client.names import baseline_to_compare, version_for, version_path
from trialbook.client.waiting import await_evaluation, unfinished

commands = typer.Typer(rich_help_panel="Read the results")

_EXIT_CODES = {"passed": 0, "failed": 1, "inconclusive": 3}


@commands.command()
def compare(
    baseline: Annotated[str, typer.Argument(metavar="BASELINE", help=RUN_HELP)],
    candidate: Annotated[str, typer.Argument(metavar="CANDIDATE", help=RUN_HELP)],
    within: Within = None,
    where: Where = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most rows of each kind.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Pair two Runs by Case: what changed, where, and how surely."""
    with connect() as client:
        version = version_for(client, [candidate, baseline], within)
        after = find_run(client, version, candidate).id
        before = baseline_to_compare(client, version, baseline, after)
        query = filters(where) | {"baseline": before, "candidate": after, "limit": limit}
        comparison = client.get(f"{version_path(version)}/comparison", **query)
    if as_json:
        print_json(comparison)
    else:
        show_comparison(version, comparison)


@commands.command()
def gate(
    run: RunName,
    within: Within = None,
    min_score: Annotated[float | None, typer.Option(max=1, help="The lowest score.")] = None,
    min_audited_score: Annotated[
        float | None, typer.Option(max=1, help="The lowest score that its audit may allow.")
    ] = None,
    baseline: Annotated[
        str | None,
        typer.Option(
            metavar="RUN",
            help="What it must not regress from: an id, or a name for its newest completed Run.",
        ),
    ] = None,
    tolerance: Annotated[
        float | None, typer.Option(min=0, max=1, help="Accept a drop of this much.")
    ] = None,
    alpha: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="A drop counts when its p-value is at most this (0.05)."),
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(min=0, max=1, help="A larger drop past the tolerance never passes (0.05)."),
    ] = None,
    require: Annotated[
        list[str] | None,
        typer.Option(
            metavar="FILTER=VALUE:SCORE", help="A part's lowest score, as in policy=accuracy:0.9."
        ),
    ] = None,
    junit: Annotated[Path | None, typer.Option(help="Write a JUnit report here.")] = None,
    markdown: Annotated[Path | None, typer.Option(help="Write a Markdown report here.")] = None,
    wait: Wait = 3600,
    as_json: AsJson = False,
) -> None:
    """Decide whether a Run may ship. Exits with 0 if passed, 1 if failed, 3 if inconclusive."""
    thresholds = [_threshold(name, value) for name, value in slices("--require", require)]
    bars = {"min_score": min_score, "tolerance": tolerance, "alpha": alpha, "margin": margin}
    bars["min_audited_score"] = min_audited_score
    request = {name: bar for name, bar in bars.items() if bar is not None}
    with connect() as client:
        version = version_for(client, [run, baseline or ""], within)
        found = find_run(client, version, run)
        found.require_whole()
        if found.caution:
            # The gate would otherwise pass a changed program on the strength of its first Run.
            raise CommandError(
                "The gate will not choose between them. Name one by its id, and give each attempt "
                "a revision of its own, as in --candidate NAME@v2."
            )
        body: dict[str, object] = {**request, "thresholds": thresholds}
        # An empty baseline, as from a variable that was never set, is an error and not "none".
        if baseline is not None:
            body["baseline"] = ready_baseline(client, version, baseline, found.id, wait, output)
        await_evaluation(client, unfinished(found.trials), wait, output)
        path = f"/runs/{found.id}/gate"
        decided = client.post(path, body)
        for form, file in (("junit", junit), ("markdown", markdown)):
            if file:
                report = client.send("POST", path, body, query={"format": form})
                file.parent.mkdir(parents=True, exist_ok=True)
                file.write_bytes(report.content)
    if as_json:
        print_json(decided)
    else:
        show_gate(decided)
    raise typer.Exit(_EXIT_CODES[decided["verdict"]])


def _threshold(name: str, text: str) -> dict[str, object]:
    value, _, score = text.rpartition(":")
    try:
        return {name: [value], "min_score": float(score)}
    except ValueError:
        raise CommandError("--require takes FILTER=VALUE:SCORE, as in topic=refunds:0.9.") from None


@commands.command()
def failures(
    run: RunName,
    within: Within = None,
    where: Where = None,
    limit: Annotated[int, typer.Option(min=1, max=1000, help="The most Cases to show.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Show the Cases that a Run did not pass, the worst first, with the reasons."""
    with connect() as client:
        version, found = locate_run(client, run, within)
        page = failing_cases(client, version, found.id, limit, filters(where, *OUTCOME_FILTERS))
        page["items"] = [read_failure(client, version, found.id, case) for case in page["items"]]
    if as_json:
        print_json(page)
    else:
        show_failures(page)
