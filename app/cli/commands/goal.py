"""Having the workers improve a Harness toward a measured target."""

from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.errors import CommandError
from app.cli.goal_reports import follow, show_candidates, show_goal, show_goals
from app.cli.options import (
    DAY,
    AllowedChange,
    AsJson,
    IdempotencyKey,
    VersionName,
    Wait,
    model_named,
)
from app.cli.output import note, print_json, say
from trialbook.client.connection import connect
from trialbook.client.http import Client, Document, segment
from trialbook.client.names import find_version, version_path

commands = typer.Typer()
goal = typer.Typer(help="Improve a Harness toward a measured target.", no_args_is_help=True)
commands.add_typer(goal, name="goal", rich_help_panel="Evaluate a candidate")

GoalId = Annotated[str, typer.Argument(metavar="GOAL", help="Its id.")]

_EXIT_CODES = {"achieved": 0, "not_achieved": 1}
_TEXT_FIELDS = {"policy", "rubric", "model", "provider", "instructions"}


@goal.command()
def start(
    version_name: VersionName,
    harness: Annotated[str, typer.Argument(metavar="HARNESS", help="key@3, to start from.")],
    score: Annotated[
        float | None, typer.Option(min=0, max=1, help="The overall score to reach.")
    ] = None,
    proposer: Annotated[
        str | None, typer.Option(metavar="PROVIDER/MODEL", help="The model that proposes changes.")
    ] = None,
    direction: AllowedChange = None,
    instructions: Annotated[str | None, typer.Option(help="For the proposer.")] = None,
    terms: Annotated[
        Path | None,
        typer.Option(exists=True, dir_okay=False, help="YAML or JSON with any other terms."),
    ] = None,
    key: IdempotencyKey = None,
    wait: Wait = DAY,
    as_json: AsJson = False,
) -> None:
    """Start a Goal and follow it. Exits 0 if it is achieved, 1 if not, and otherwise 3.

    It changes only prompts, unless --direction or the terms allow something else.
    """
    request = _read_terms(terms) if terms else {}
    if score is not None:
        others = request.get("criteria")
        request["criteria"] = [{"at_least": score}, *(others if isinstance(others, list) else [])]
    if "criteria" not in request:
        raise CommandError("Give a target: --score, or `criteria` in the file of --terms.")
    if proposer:
        request["proposer"] = model_named("--proposer", proposer)
    given = {"direction": direction, "instructions": instructions}
    request |= {name: value for name, value in given.items() if value}
    with connect() as client:
        version = find_version(client, version_name)
        request["harness"] = harness.removeprefix(f"{version['project']}/")
        created = client.post(f"{version_path(version)}/goals", request, key)
        note(f"Started {created['id']}. It goes on if this command ends.")
        _follow_and_report(client, created, wait, as_json)


def _read_terms(path: Path) -> dict[str, Any]:
    from app.cli.yaml_values import Steps, YamlFile

    def is_text(steps: Steps) -> bool:
        return bool(steps) and (steps[0] == "target" or steps[-1] in _TEXT_FIELDS)

    if not isinstance(terms := YamlFile(str(path), path.read_bytes(), is_text).value, dict):
        raise CommandError(f"{path} must give a Goal's terms by name, such as `criteria`.")
    return terms


@goal.command("list")
def list_goals(
    name: Annotated[str, typer.Argument(metavar="NAME", help="project, or project/benchmark.")],
    as_json: AsJson = False,
) -> None:
    """List the Goals of a Project or a Benchmark, newest first."""
    project, _, benchmark = name.partition("/")
    with connect() as client:
        path = f"/projects/{segment(project)}"
        if benchmark:
            client.get(f"{path}/benchmarks/{segment(benchmark)}")
        found = [g for g in client.items(f"{path}/goals") if benchmark in ("", g["benchmark"])]
    print_json(found) if as_json else show_goals(found)


@goal.command()
def show(goal_id: GoalId, as_json: AsJson = False) -> None:
    """Show a Goal's state, its claim and its candidates."""
    with connect() as client:
        found, evolution = client.get(_path(goal_id)), client.get(f"{_path(goal_id)}/evolution")
    if as_json:
        print_json(found | {"candidates": evolution["candidates"]})
    else:
        show_goal(found)
        show_candidates(evolution)


@goal.command()
def watch(goal_id: GoalId, wait: Wait = DAY, as_json: AsJson = False) -> None:
    """Follow a Goal's chronology. Exits as `start` does."""
    with connect() as client:
        _follow_and_report(client, client.get(_path(goal_id)), wait, as_json)


@goal.command("say")
def send(goal_id: GoalId, text: str, as_json: AsJson = False) -> None:
    """Answer the agent's question, or steer its next proposals."""
    with connect() as client:
        event = client.post(f"{_path(goal_id)}/messages", {"text": text})
    print_json(event) if as_json else say(f"Recorded as {event['kind']}.")


@goal.command()
def resume(goal_id: GoalId, wait: Wait = DAY, as_json: AsJson = False) -> None:
    """Go on with a paused Goal, and follow it."""
    _act(goal_id, "resume", wait, as_json)


@goal.command()
def conclude(goal_id: GoalId, wait: Wait = DAY, as_json: AsJson = False) -> None:
    """End the search, and take its best candidate to the held-out Cases."""
    _act(goal_id, "conclude", wait, as_json)


@goal.command()
def stop(goal_id: GoalId, as_json: AsJson = False) -> None:
    """Stop a Goal for good, with no claim. All its work stays."""
    _act(goal_id, "stop", 0, as_json)


def _path(goal_id: str) -> str:
    return f"/goals/{segment(goal_id)}"


def _act(goal_id: str, action: str, wait: float, as_json: bool) -> None:
    with connect() as client:
        _follow_and_report(client, client.post(f"{_path(goal_id)}/{action}"), wait, as_json)


def _follow_and_report(client: Client, found: Document, wait: float, as_json: bool) -> None:
    found = follow(client, found, wait) if wait else found
    print_json(found) if as_json else show_goal(found)
    if wait:
        raise typer.Exit(_EXIT_CODES.get(found["outcome"], 3))
