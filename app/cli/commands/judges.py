"""Choosing a judge, by trying others on labelled pairs."""

from itertools import islice
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli import output
from app.cli.commands.agreement import WhoseLabels, show_disagreement
from app.cli.errors import CommandError
from app.cli.options import DAY, AsJson, IdempotencyKey, VersionName, Wait, model_named, pairs
from app.cli.output import caption, note, print_json, table
from app.domain.plurals import counted
from trialbook.client.connection import connect
from trialbook.client.http import Client, Document
from trialbook.client.names import find_version, version_path
from trialbook.client.wording import figure
from trialbook.judges import comparison_path, follow

commands = typer.Typer()
judges = typer.Typer(help="Choose a judge, by trying others on labels.", no_args_is_help=True)
commands.add_typer(judges, name="judges", rich_help_panel="Read the results")

ComparisonId = Annotated[str, typer.Argument(metavar="COMPARISON", help="Its id.")]

_TEXT_FIELDS = {"name", "provider", "model", "criterion"}


@judges.command()
def compare(
    version_name: VersionName,
    judge: Annotated[
        list[str] | None, typer.Option(metavar="PROVIDER/MODEL", help="A model to try.")
    ] = None,
    reword: Annotated[
        list[str] | None,
        typer.Option(metavar="RUBRIC=CRITERION", help="A wording to try with the present judge."),
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="YAML or JSON with a list of contenders."),
    ] = None,
    labels: WhoseLabels = "human",
    rubric: Annotated[
        list[str] | None, typer.Option(metavar="KEY", help="Use only this Rubric's labels.")
    ] = None,
    trial: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Use only this Trial's labels.")
    ] = None,
    size: Annotated[
        int | None, typer.Option(min=1, help="The most pairs to use; 1,000 by default.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Only estimate the calls and the cost.")
    ] = False,
    key: IdempotencyKey = None,
    wait: Wait = DAY,
    as_json: AsJson = False,
) -> None:
    """Rank contenders and the present judge on held-out labels. Exits 3 unless it completes.

    Each --judge and each --reword is one contender. No Run, judgment or score changes.
    """
    contenders = [
        *(_read_contenders(file) if file else ()),
        *({"judge": model_named("--judge", name)} for name in judge or ()),
        *({"rubrics": {name: {"criterion": text}}} for name, text in pairs("--reword", reword)),
    ]
    if not contenders:
        raise CommandError("Name a contender, with --judge, --reword or --file.")
    given = {"labels": labels, "rubrics": rubric, "trials": trial, "size": size}
    request = {"contenders": contenders} | {name: value for name, value in given.items() if value}
    with connect() as client:
        path = f"{version_path(find_version(client, version_name))}/judge-comparisons"
        if dry_run:
            forecast = client.post(f"{path}/estimate", request)
            (print_json if as_json else _show_forecast)(forecast)
            return
        report = client.post(path, request, key)
        calls = counted(report["estimate"]["calls"], "call")
        note(f"Started {report['id']}, of about {calls}. It goes on if this command ends.")
        _follow_and_report(client, report, wait, as_json)


def _read_contenders(path: Path) -> list[Any]:
    from app.cli.yaml_values import Steps, YamlFile

    def is_text(steps: Steps) -> bool:
        return bool(steps) and (steps[-1] in _TEXT_FIELDS or steps[-2:-1] == ("scale",))

    if not isinstance(contenders := YamlFile(str(path), path.read_bytes(), is_text).value, list):
        raise CommandError(f"{path} must hold a list of contenders, with `judge` or `rubrics`.")
    return contenders


def _show_forecast(forecast: Document) -> None:
    estimates = [*forecast["contenders"].items(), ("All", forecast["estimate"])]
    rows = (
        [name, f"{e['calls']:,}", f"{e['input_tokens'] + e['output_tokens']:,}", figure(e["cost"])]
        for name, e in estimates
    )
    table(["Contender", "Calls", "Tokens", "Cost"], rows, right=(1, 2, 3))
    caption(_parts(forecast))
    if forecast["omitted"]:
        note(f"--size leaves out {counted(forecast['omitted'], 'labelled pair')}.", "dim")
    if forecast["cause"]:
        note(forecast["cause"]["message"], "yellow")


def _parts(report: Document) -> str:
    held_out = report["held_out"]
    return (
        f"Held out: {counted(held_out['pairs'], 'pair')} of {counted(held_out['cases'], 'Case')}, "
        f"{held_out['met']:,} labelled met and {held_out['not_met']:,} not met. "
        f"For tuning: {counted(report['tuning']['pairs'], 'pair')}."
    )


def _follow_and_report(client: Client, report: Document, wait: float, as_json: bool) -> None:
    comparison = follow(client, report, wait, output)
    if as_json:
        print_json(comparison.document)
    else:
        headers, *rows = comparison.rows()
        caption(comparison.conclusion, "bold")
        table(headers, rows, right=range(1, len(headers)))
        caption(_parts(comparison.document))
        tried = counted(comparison.document["tried"], "contender")
        caption(f"The figures are of the held-out pairs, on which the Project has tried {tried}.")
        if (chance := comparison.document["chance"]) > 0.5:
            caption(f"Giving each Rubric its usual answer, reading nothing, gets {chance:.3f}.")
        caption(comparison.url, "dim")
    if comparison.state != "completed":
        note(f"The comparison is {comparison.state}.", "yellow")
        raise typer.Exit(3)


@judges.command()
def show(comparison: ComparisonId, wait: Wait = 0, as_json: AsJson = False) -> None:
    """Show a comparison's ranking. Exits 3 unless it has completed."""
    with connect() as client:
        _follow_and_report(client, client.get(comparison_path(comparison)), wait, as_json)


@judges.command()
def disagreements(
    comparison: ComparisonId,
    contender: Annotated[str, typer.Argument(help="Its name.")] = "present",
    limit: Annotated[int, typer.Option(min=1, help="The most disagreements to show.")] = 10,
    as_json: AsJson = False,
) -> None:
    """Show the tuning pairs on which a contender and the label differ."""
    with connect() as client:
        path, page = f"{comparison_path(comparison)}/disagreements", min(limit + 1, 1000)
        differing = client.items(path, contender=contender, limit=page)
        shown = list(islice(differing, limit))
        if as_json:
            print_json(shown)
        else:
            for item in shown:
                show_disagreement(item, output.say)
        if not shown:
            note(f"No tuning verdict of {contender!r} differs from its label.")
        elif next(differing, None):
            note(f"These are the first {limit:,} disagreements. --limit shows more.", "dim")


@judges.command("list")
def list_comparisons(version_name: VersionName, as_json: AsJson = False) -> None:
    """List a Version's comparisons, newest first."""
    with connect() as client:
        path = f"{version_path(find_version(client, version_name))}/judge-comparisons"
        listed = list(client.items(path))
    if as_json:
        print_json(listed)
    else:
        rows = (
            [c["id"], c["state"], ", ".join(each["name"] for each in c["contenders"]), c["author"]]
            for c in listed
        )
        table(["Comparison", "State", "Contenders", "Started by"], rows, unbroken=(0,))


@judges.command()
def cancel(comparison: ComparisonId) -> None:
    """Stop asking. The verdicts so far are kept."""
    with connect() as client:
        client.post(f"{comparison_path(comparison)}/cancel")
    note(f"Cancelled. `trialbook judges retry {comparison}` resumes it.")


@judges.command()
def retry(comparison: ComparisonId, wait: Wait = DAY, as_json: AsJson = False) -> None:
    """Ask for the pairs that are pending or in judge error. Exits 3 unless it completes."""
    with connect() as client:
        report = client.post(f"{comparison_path(comparison)}/retry")
        _follow_and_report(client, report, wait, as_json)
