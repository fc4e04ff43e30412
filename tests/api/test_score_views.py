"""Distributions of graded values, history across Versions, and their plots."""

import re

import pytest

from tests.api.test_graded_views import judge_of_levels
from tests.api.test_values import REPORTED, SCALE, evaluated, reporting
from tests.support.api import SAYS_YES, cases
from tests.support.console import Visitor


@pytest.fixture
def console(server):
    return Visitor(server.url, server.admin.token)


def filled(distribution):
    bins = enumerate(distribution["bins"])
    return {n: (b["passed"], b["failed"]) for n, b in bins if b["passed"] or b["failed"]}


def test_values_fall_in_tenths_and_unknown_ones_in_none(api, project, console):
    version = project.version(cases(8), [SAYS_YES, REPORTED | {"pass_at": 0.75}])
    run = reporting(version, 0, 0.3, 0.7, 0.74, 0.75, 1)
    path = f"/v1/runs/{run['id']}/distributions"
    (found,) = api.all(path)
    assert filled(found) == {0: (0, 1), 3: (0, 1), 7: (1, 2), 9: (1, 0)}
    assert (found["counts"]["judged"], found["counts"]["missing"]) == (6, 2)
    assert found["mean"] == pytest.approx(3.49 / 6)
    listed = api.all(f"{path}/own/results", bin=7, limit=2)
    assert [(each["key"], each["value"], each["passed"]) for each in listed] == [
        ("c002", 0.7, False),
        ("c003", 0.74, False),
        ("c004", 0.75, True),
    ]
    assert api.refused(422, "GET", f"{path}/says-yes/results")["code"] == "no_graded_rubric"

    page = console.html(f"/console/versions/{version.id}/scores")
    assert all(said in page for said in ("Passes from 0.75", "2 unknown", "1 passed, 2 failed"))
    bar = re.search(r'href="([^"]+bin=7)"', page)[1].replace("&amp;", "&")
    assert re.findall(r"<bdi>(c\d+)</bdi>", console.html(bar)) == ["c002", "c003", "c004"]


def test_a_scale_has_a_bin_for_each_level_over_all_planned_trials(api, project, provider, console):
    rubric = SCALE | {"points": -1, "pass_at": 0.75}
    version = project.version(cases(2), [rubric], judge=judge_of_levels(provider))
    run = version.run(["1", "4"], ["3", "4"], planned_trials=3)
    (found,) = api.all(f"/v1/runs/{run['id']}/distributions")
    assert filled(found) == {0: (1, 0), 2: (1, 0), 3: (0, 2)}
    assert [each["level"] for each in found["bins"]] == SCALE["scale"]
    assert (found["counts"]["total"], found["counts"]["missing"]) == (6, 2)
    page = console.html(f"/console/versions/{version.id}/scores", run=run["id"])
    # The mark stands before the fourth of five levels, beside which the unknown ones take 1.75.
    assert f'pass-mark" x1="{3 / 6.75:.2%}"' in page
    assert "Passes below 0.75" in page


def test_an_unknown_cost_is_not_plotted_as_zero(project, console):
    version = project.version(cases(2))
    evaluated(version, {"cost": 0.002, "latency_ms": 80}, {"latency_ms": 120}, name="some")
    evaluated(version, {"cost": 0}, {"cost": 0}, name="free")
    evaluated(version, {}, {}, name="silent")
    page = console.html(f"/console/versions/{version.id}/scores")
    plotted = re.findall(r"<title>(\w+): .* at (.+)</title>", page)
    assert plotted == [("free", "0"), ("some", "2.00"), ("some", "100 ms")]
    assert all(said in page for said in ("1 candidate whose cost", "from only 1 result"))


def test_a_history_runs_across_versions(api, project, console):
    first = project.version(cases(2))
    old = first.run(["yes", "no"], name="app")
    first.run(["no", "no"], name="other")
    project.version(cases(3))
    third = project.version(cases(4))
    assert "Re-evaluate them" in console.html(f"/console/versions/{third.id}")
    api.wait(api.post(f"/v1/runs/{old['id']}/reevaluations", {})["trials"][0]["id"])
    third.run(["yes"] * 4, candidate={"name": "app", "revision": "2"})

    def points(version, **query):
        found = api.get(f"{version.path}/history", **query)
        shown = [
            (p["version_number"], p["summary"]["score"], p["reevaluated"]) for p in found["points"]
        ]
        return shown, found["has_earlier"]

    own = [(1, 0.5, False), (3, 0.5, True), (3, 1, False)]
    assert points(third, candidate="app") == (own, False)
    assert points(third, limit=2) == (own[1:], True)
    assert points(third, limit=3) == ([(1, 0, False), *own[1:]], True)
    assert points(first) == ([own[0], (1, 0, False)], False)
    page = console.html(f"/console/versions/{third.id}", candidate="app")
    assert (page.count('class="boundary"'), page.count("trend across")) == (1, 1)


def test_the_dashboard_leads_to_the_confusion_matrix(project, console):
    version = project.version(cases(2), [{"key": "kind", "check": {"type": "label", "value": "a"}}])
    run = version.run(["a", "b"])
    link = f"/console/versions/{version.id}/runs/{run['id']}/classification"
    for view in ("", "/scores"):
        assert f'href="{link}' in console.html(f"/console/versions/{version.id}{view}")
