"""What the pages of a Version's results say where a reader could be misled."""

import html

import pytest

from tests.support.api import cases
from tests.support.console import Visitor


@pytest.fixture
def version(project):
    return project.version(cases(2))


@pytest.fixture
def show(server, version):
    visitor = Visitor(server.url, server.admin.token)
    return lambda view, **query: visitor.get(f"/console/versions/{version.id}/{view}", **query)


def test_a_trajectory_shows_failures_and_malformed_arguments(version, show):
    call = {"type": "function_call", "name": "find", "arguments": '{"n":1', "error": "Bad JSON"}
    version.run([], results=[{"case_key": "c000", "response": "yes", "trajectory": [call]}])
    page = html.unescape(show("cases/c000").text)
    assert all(said in page for said in ('find</b>({"n":1)', ">Failed<", "→ Bad JSON"))


def test_a_run_that_awaits_trials_is_told_to_add_them(api, version, show):
    baseline = version.run(["yes", OSError("Down.")])["id"]
    candidate = version.run(["yes", "yes"], planned_trials=3)["id"]
    sides = {"baseline": baseline, "candidate": candidate}
    assert api.get(f"{version.path}/comparison", **sides)["reason"].endswith(
        "To settle it, add the candidate's 2 remaining Trials. "
        "Also run the baseline again, so that it answers every Case."
    )
    page = show("comparison", **sides).text
    assert ("Planned Trials" in page, "planned_trials" in page) == (True, False)
    page = show("cases/c000", runs=candidate).text
    assert ("Trial 1 ✓" in page, "Missing" in page) == (True, False)


def test_the_baseline_is_not_searched_for_regressions_from_itself(version, show):
    runs = [version.run(responses)["id"] for responses in (["yes", "no"], ["no", "yes"])]
    page = show("matrix", runs=runs, regressed="true", focus=runs[1], baseline=runs[1])
    assert "focus" not in page.url.params
    assert "Filtered: 1 of 2 Cases" in page.text


def test_a_mistyped_case_key_is_pointed_out_on_the_matrix(version, show):
    version.run(["yes", "no"])
    page = show("matrix", case=["c000", "c0001"])
    assert page.status_code == 422
    assert 'value="c0001" aria-invalid="true"' in page.text
    assert "Filtered: 1 of 2 Cases" in page.text
    assert ">1 Case scored" in page.text


def test_a_trial_is_named_by_its_number_and_kept_from_case_to_case(version, show):
    run = version.run(["yes", "no"], ["no", "no"])
    assert ">Trial 2<" in show("matrix", runs=run["trials"][1]["id"]).text
    assert '?trial=2" aria-label="Next Case"' in show("cases/c000", trial=2).text
