"""Freezing a Version and re-evaluating Runs, in the console."""

import html
import re

import pytest

from tests.support.api import SAYS_YES, case, cases
from tests.support.console import Visitor


@pytest.fixture
def admin(server):
    return Visitor(server.url, server.admin.token)


@pytest.fixture
def benchmark(project):
    return f"/console/projects/{project.key}/benchmarks/main"


def expected(page):
    return re.search(r'name="expected" value="([^"]+)"', page)[1]


def test_a_conflict_shows_the_new_change_and_keeps_the_note(project, admin, benchmark):
    assert "No Cases to freeze" in admin.html(f"/console/projects/{project.key}/versions")
    project.version(cases(2))
    assert "Every change is in Version 1" in admin.html(benchmark)
    project.publish("cases", [case("c000", reference="<b>30</b> days")])
    page = admin.html(benchmark)
    assert "<ins>&lt;b&gt;30&lt;/b&gt; days</ins>" in page
    project.publish("cases", [case("late")])
    refused = admin.post(benchmark, expected=expected(page), note="My reasons")
    assert refused.status_code == 409
    assert all(said in refused.text for said in ("Nothing was frozen", ">late<", "My reasons<"))
    frozen = admin.post(benchmark, expected=expected(refused.text), note="My reasons")
    assert "What Version 2 changed" in frozen.text
    assert ">late<" in admin.html(f"{frozen.url.path}/all", change="added")


def test_the_judge_is_asked_for_when_first_needed_and_then_kept(api, project, admin, benchmark):
    project.version(cases(1))
    project.publish("rubrics", [{"key": "kind", "criterion": "Is kind."}])
    page = admin.html(benchmark)
    assert "A Rubric needs the AI judge" in page
    form = {"expected": expected(page), "judge.provider": "local", "judge.temperature": "0"}
    refused = admin.post(benchmark, **form)
    assert (refused.status_code, 'data-at="judge.model"' in refused.text) == (422, True)
    assert "The judge" in admin.post(benchmark, **form, **{"judge.model": "m"}).text
    judge = api.get(f"{project.path}/benchmarks/main/versions/2")["judge"]
    assert (judge["model"], judge["temperature"]) == ("m", 0)
    assert re.search(r'name="judge.temperature"[^>]* value="0.0"', admin.html(benchmark))


def test_a_near_miss_is_shown_to_the_approver_and_before_freezing(api, project, admin, benchmark):
    project.version([case("a", facets={"topics": ["account"]})])
    gate = SAYS_YES | {"key": "safe", "gate": True, "applies_to": {"topics": ["acount"]}}
    project.client("editor").post(f"{project.path}/rubrics", {"rubrics": [gate]})
    missed = "misses the Cases with Topic 'account'"
    queue = html.unescape(admin.html(f"/console/projects/{project.key}/approvals"))
    assert all(said in queue for said in (missed, "0 of 1 Case", "it can never fail"))
    api.post(f"{project.path}/rubrics/safe/approve")
    page = html.unescape(admin.html(benchmark))
    assert all(said in page for said in (missed, "Version 2 cannot be frozen yet"))


def test_only_those_who_can_freeze_see_the_button(api, server, project, admin, benchmark):
    project.version(cases(30), [SAYS_YES, SAYS_YES | {"key": "safe", "gate": True}])
    viewer, editor = (Visitor(server.url, project.client(r).token) for r in ("viewer", "editor"))

    def buttons():
        return ["Freeze Version 2" in each.html(benchmark) for each in (viewer, editor, admin)]

    project.publish("cases", [each | {"reference": "x"} for each in cases(30)])
    assert buttons() == [False, True, True]
    assert "See all 30 changed Cases" in viewer.html(benchmark)
    assert "Next page" in viewer.html(f"{benchmark}/changes", kind="cases")
    api.post(f"{project.path}/rubrics/safe/retire")
    assert buttons() == [False, False, True]
    api.patch(project.path, {"archived": True})
    assert buttons() == [False, False, False]


def test_what_is_left_out_is_frozen_only_when_it_was_shown_as_taken_in(
    api, project, admin, benchmark
):
    project.publish("cases", cases(3))
    api.post(f"{project.path}/benchmarks/main/versions", {"cases": ["c000"]})
    page = admin.html(benchmark)
    assert 'name="add_cases" value="c001"' in page
    assert admin.post(benchmark, expected=expected(page), whole_project="true").status_code == 409
    page = admin.html(benchmark, add_cases="c001")
    assert admin.post(benchmark, expected=expected(page), add_cases="c001").status_code == 200
    assert api.get(f"{project.path}/benchmarks/main/versions/2")["case_count"] == 2


def test_starting_another_benchmark_leaves_a_subset_as_it_is(api, project, admin, benchmark):
    project.publish("cases", cases(3))
    api.post(f"{project.path}/benchmarks/main/versions", {"cases": ["c000"]})
    form = f"/console/projects/{project.key}/new-benchmark"
    assert admin.post(form, name="Apart", start="write").is_success
    assert "Every change is in Version 1" in admin.html(benchmark)
    assert "It would hold 3 Cases" in admin.post(form, name="All", start="project").text


def test_reevaluating_explains_the_move(api, server, project, admin):
    run = project.version(cases(2)).run(["yes", "no"], name="app")
    second = project.version(cases(3), [{"key": "says-yes", "check": {"type": "length", "min": 1}}])
    path = f"/console/versions/{second.id}/changes"
    page = admin.html(path)
    assert all(said in page for said in ("1 of 3 Cases will lack", "c002", "No model calls"))
    assert "ticked" not in Visitor(server.url, project.client("viewer").token).html(path)
    assert admin.post(path).status_code == 422
    for _ in range(2):
        assert admin.post(path, ticked=run["id"]).status_code == 200
    (made,) = api.all(f"{second.path}/runs")
    api.wait(made["trials"][0]["id"])
    page = html.unescape(admin.html(path))
    assert all(said in page for said in ("from 50% to 100%", "A Rubric was edited", "+50.0"))
    assert "data-live" not in page
