"""Which Run a name stands for, as a baseline and as a representative."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.support.api import SAYS_YES, case, cases

CRASH = RuntimeError("crashed")


def run_of(version, revision, *trials, **request):
    return version.run(*trials, candidate={"name": "main", "revision": revision}, **request)


def gate(api, run, **bars):
    return api.post(f"/v1/runs/{run['id']}/gate", {"baseline": "main"} | bars)


def reevaluated(api, run, **request):
    made = api.post(f"/v1/runs/{run['id']}/reevaluations", request)
    for trial in made["trials"]:
        api.wait(trial["id"])
    return made["run"]


def history(version):
    found = version.api.all(f"{version.path}/representatives")
    return [(each["run_id"], each["reason"]) for each in reversed(found)]


def test_a_name_is_its_newest_completed_run(api, project):
    version = project.version(cases(8))
    change = version.run(["no"] * 8)
    run_of(version, "a" * 40, ["no"] * 8)
    run_of(version, "b" * 40, ["no"] * 8)
    rerun = run_of(version, "b" * 40, ["yes"] * 8)
    version.submit(["no"], name="main")
    version.submit(["no"] * 8, name="main", planned_trials=2, complete=True)
    for name in ("main", "main@bbbbbbb"):
        found = gate(api, change, baseline=name)
        assert (found["verdict"], found["baseline"]["run_id"]) == ("failed", rerun["id"])
    assert gate(api, change, baseline="main@aaaaaaa")["verdict"] == "passed"
    refusal = api.refused(422, "POST", f"/v1/runs/{change['id']}/gate", {"baseline": "mian"})
    assert (refusal["code"], refusal["errors"][0]["location"]) == ("unknown_run", "baseline")


@pytest.mark.parametrize("revisions", [(None, None), ("1", "1"), ("1", "2")])
def test_a_retry_under_the_baselines_name_fails_again(api, project, revisions):
    version = project.version(cases(8))
    good = run_of(version, revisions[0], ["yes"] * 8)
    assert "this very Run" in gate(api, good)["reasons"][1]
    for _ in range(3):
        found = gate(api, run_of(version, revisions[1], ["no"] * 8))
        assert (found["verdict"], found["baseline"]["run_id"]) == ("failed", good["id"])


def test_reevaluating_an_old_run_does_not_make_it_newer(api, project):
    first = project.version(cases(8))
    old, new = run_of(first, "1", ["no"] * 8), run_of(first, "2", ["yes"] * 8)
    second = project.version(cases(8), [SAYS_YES | {"points": 2}])
    change = second.run(["no"] * 8)
    stale = reevaluated(api, old)
    found = gate(api, change)
    assert (found["verdict"], found["baseline"]) == ("inconclusive", None)
    assert f"trialbook reevaluate {new['id']}" in found["reasons"][0]

    current = reevaluated(api, new)
    reevaluated(api, old)
    found = gate(api, change)
    assert (found["verdict"], found["baseline"]["run_id"]) == ("failed", current["id"])
    assert found["baseline_source"]["run_id"] == current["original_id"] == new["id"]
    assert gate(api, change, baseline=old["id"])["baseline"]["run_id"] == stale["id"]
    named = api.get(f"{second.path}/representative", name="main")
    assert named == {"run_id": current["id"], "newer_run_id": None}
    points = api.get(f"{second.path}/dashboard", candidate="main")["history"]
    assert [point["candidate"]["revision"] for point in points] == ["1", "2"]


def test_builds_that_ask_together_make_one_reevaluation(api, project):
    run = project.version(cases(3)).run(["yes"] * 3)
    project.version(cases(4))
    path = f"/v1/runs/{run['id']}/reevaluations"
    with ThreadPoolExecutor(6) as pool:
        made = list(pool.map(lambda _: api.post(path, {"if_absent": True}), range(6)))
    assert len({each["run"]["id"] for each in made}) == sum(each["created"] for each in made) == 1


def test_cases_that_the_baseline_never_saw_are_named_and_left_out(api, project):
    safe = {
        "key": "safe",
        "gate": True,
        "check": {"type": "contains", "value": "leak", "negate": True},
    }
    old = run_of(project.version(cases(6), [SAYS_YES, safe]), "1", ["yes"] * 6)
    version = project.version([*cases(10)[1:], case("c000", content={"input": "Reworded"})])
    reevaluated(api, old)
    change = version.run(["no", *["yes"] * 5, *["no"] * 4])
    found = gate(api, change)
    assert (found["verdict"], found["difference"]["bounds"]) == ("passed", [0, 0])
    assert found["particulars"]["unseen_cases"]["items"] == ["c000", "c006", "c007", "c008", "c009"]
    assert gate(api, change, min_score=0.8)["verdict"] == "failed"
    assert gate(api, version.run([*["yes"] * 9, "yes leak"]))["verdict"] == "failed"

    larger = project.version(cases(11)[10:])
    reevaluated(api, old)
    found = gate(api, larger.run(["yes"] * 11))
    assert found["verdict"] == "inconclusive"
    assert "never saw 6 of the 11 Cases" in found["reasons"][0]


def test_what_the_baseline_saw_and_did_not_answer_stays_unknown(api, project):
    old = run_of(project.version(cases(10)), "1", ["yes"] * 7)
    version = project.version(cases(11))
    reevaluated(api, old)
    found = gate(api, version.run(["yes"] * 7 + ["no"] * 4))
    assert (found["verdict"], found["difference"]["unseen"]) == ("inconclusive", 1)


@pytest.mark.parametrize(
    ("trials", "request_", "gives_way"),
    [
        ([["yes"] * 18 + [CRASH] * 2], {}, False),
        ([["yes"] * 17 + [CRASH] * 3], {}, True),
        ([["yes"] * 17 + [CRASH]], {}, True),
        ([[CRASH] * 2 + ["yes"] * 18, ["yes"] * 19], {}, True),
        ([["yes"] * 20], {"planned_trials": 2}, True),
        ([["no"] * 20], {}, False),
    ],
)
def test_a_representative_with_over_a_tenth_unanswered_gives_way(
    api, project, trials, request_, gives_way
):
    version = project.version(cases(20))
    first = version.run(*trials, name="bot", **request_)
    preview = api.get(f"{version.path}/run-preview", candidate="bot")
    assert (preview["used_for_score"], preview["representative_id"]) == (gives_way, first["id"])
    second, _ = (version.run(["yes"] * 20, name="bot") for _ in range(2))
    replacement = [(second["id"], "replaces_incomplete")] if gives_way else []
    assert history(version) == [(first["id"], "first_run"), *replacement]


def test_a_reevaluation_stands_in_only_until_the_new_cases_are_answered(api, project):
    old = run_of(project.version(cases(20)), "1", ["yes"] * 20)
    version = project.version(cases(21))
    stand_in, whole = reevaluated(api, old), run_of(version, "1", ["yes"] * 21)
    assert history(version) == [(stand_in["id"], "first_run"), (whole["id"], "replaces_incomplete")]


def test_a_preview_refuses_what_creating_the_run_would(project):
    path, plan = f"{project.version(cases(1)).path}/run-preview", {"candidate": "bot"}
    submitter = project.client("submitter")
    project.client("viewer").refused(403, "GET", path, params=plan)
    submitter.refused(403, "GET", path, params=plan | {"use_for_score": True})
    submitter.refused(422, "GET", path, params=plan | {"planned_trials": 10_000})
    assert submitter.get(path, **plan)["reason"] == "first_run"


def test_a_run_is_not_its_own_baseline_by_any_id(api, project):
    run = run_of(project.version(cases(8)), "1", ["no"] * 8, ["no"] * 8)
    project.version([case("new")])
    again = reevaluated(api, run)
    own = [(run, run), (run, run["trials"][1]), (run, again), (again, run), (again, again)]
    for gated, baseline in own:
        path, request = f"/v1/runs/{gated['id']}/gate", {"baseline": baseline["id"]}
        assert api.refused(422, "POST", path, request)["code"] == "same_run"
