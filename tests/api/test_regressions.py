"""One rule for better and worse, in the gate, the comparison, the arena and the dashboard."""

import pytest

from tests.support.api import SAYS_YES, case, cases, results
from tests.support.provider import verdict

CRASH = RuntimeError("crashed")


def answers(passes, of=20, rest="no"):
    return ["yes"] * passes + [rest] * (of - passes)


def gate(version, baseline, run, **bars):
    return version.api.post(f"/v1/runs/{run['id']}/gate", {"baseline": baseline["id"], **bars})


def verdicts(version, baseline, run):
    """Those of the gate, the comparison and the arena."""
    api, ids = version.api, {"baseline": baseline["id"], "candidate": run["id"]}
    (match,) = api.get(f"{version.path}/arena", runs=[*ids.values()])["matches"]
    assert match["significant"] == (match["verdict"] in ("better", "worse"))
    comparison = api.get(f"{version.path}/comparison", **ids)
    return gate(version, baseline, run)["verdict"], comparison["verdict"], match["verdict"]


def standings(version, *fields):
    board = version.api.get(f"{version.path}/dashboard")["candidates"]
    return [(each["candidate"]["name"], *(each[field] for field in fields)) for each in board]


def test_trials_under_checks_are_evidence(project):
    version = project.version(cases(20))
    old, new = version.run(*[answers(20)] * 3, name="a"), version.run(*[answers(18)] * 3, name="b")
    assert verdicts(version, old, new) == ("failed", "worse", "worse")
    assert gate(version, old, new)["difference"]["p_value"] == pytest.approx(2 / 400)
    assert standings(version, "against_leader") == [("a", None), ("b", "worse")]
    assert verdicts(version, new, old) == ("passed", "better", "better")


@pytest.mark.parametrize(
    ("uses_trajectory", "varies", "expected"),
    [
        (False, None, "inconclusive"),
        (False, "response", "failed"),
        (False, "trajectory", "inconclusive"),
        (True, "trajectory", "failed"),
    ],
)
def test_trials_that_share_an_ai_verdict_are_one_observation(
    api, project, provider, uses_trajectory, varies, expected
):
    model = provider.model(lambda call: verdict(call.section("response").startswith("yes")))
    rubric = {"key": "kind", "uses_trajectory": uses_trajectory}
    version = project.version(cases(20), [rubric], judge=model.settings())

    def run(passes):
        def rows(trial):
            tail, step = (trial if varies == part else "" for part in ("response", "trajectory"))
            said = results([f"{answer}{tail}" for answer in answers(passes)])
            return [row | {"trajectory": [{"content": f"{step}"}]} for row in said]

        made = version.submit([], results=rows(0), planned_trials=3, complete=True)
        path = f"{made['links']['run']}/trials"
        later = [api.post(path, {"results": rows(trial), "complete": True}) for trial in (1, 2)]
        for receipt in (made, *later):
            api.wait(receipt["trial"]["id"])
        return made["run"]

    found = gate(version, run(20), run(18))
    assert found["verdict"] == expected
    assert ("share one AI verdict" in found["reasons"][0]) == (expected == "inconclusive")


def test_runs_with_different_aggregation_are_not_comparable(project):
    version = project.version(cases(20))
    steady = version.run(answers(17), answers(17), name="steady")
    halves = answers(10), answers(10)[::-1]
    lucky = version.run(*halves, name="lucky", aggregation="any")
    assert lucky["summary"]["score"] == 1
    assert verdicts(version, steady, lucky) == ("inconclusive",) * 3
    assert "any of 2" in gate(version, steady, lucky)["reasons"][0]
    assert standings(version, "rank", "comparable") == [("steady", 1, True), ("lucky", None, False)]
    luckier = version.run(*halves, answers(10), aggregation="any")
    assert verdicts(version, lucky, luckier) == ("inconclusive",) * 3
    # With one Trial there is nothing to combine.
    assert verdicts(version, steady, version.run(answers(17), aggregation="any"))[0] == "passed"


def test_a_run_that_mostly_crashed_is_ahead_nowhere(api, project):
    version = project.version(cases(60))
    whole = version.run(["no"] * 15 + ["yes"] * 45, name="whole")
    crashed = version.run(answers(15, 60, CRASH), name="crashed")
    assert verdicts(version, whole, crashed) == ("inconclusive",) * 3
    found = api.get(f"{version.path}/comparison", baseline=whole["id"], candidate=crashed["id"])
    assert found["p_value"] < 0.001
    assert not any(row["significant"] for k in ("rubrics", "slices") for row in found[k]["items"])


def test_a_half_missing_run_does_not_win_a_tie(project):
    version = project.version(cases(20))
    version.run(answers(10), name="whole")
    version.run(["yes"] * 10, name="half")
    assert standings(version, "rank") == [("whole", 1), ("half", 2)]


def test_the_comparison_names_a_policy_that_fails_the_gate(api, project):
    kind = {"key": "kind", "policy": "tone", "check": {"type": "contains", "value": "please"}}
    version = project.version(cases(40), [SAYS_YES, kind])
    old, new = version.run(["please"] * 40), version.run(["yes"] * 8 + ["yes please"] * 32)
    assert verdicts(version, old, new) == ("failed", "better", "better")
    found = api.get(f"{version.path}/comparison", baseline=old["id"], candidate=new["id"])
    assert found["worse_policies"] == ["tone"]


def test_a_report_that_passes_names_what_fell(api, project):
    german = SAYS_YES | {"key": "german", "applies_to": {"cases": ["c000", "c001", "c002"]}}
    german["check"] = {"type": "contains", "value": "ja"}
    version = project.version(cases(20), [SAYS_YES, german])
    old = version.run(["yes ja"] * 3 + answers(12, 17))
    new = version.run(["yes", "yes", "yes ja", *answers(17, 17)])
    found = gate(version, old, new)
    (rubric,) = found["particulars"]["fallen_rubrics"]["items"]
    assert (found["verdict"], *rubric.values()) == ("passed", "german", 1, pytest.approx(1 / 3))
    assert [c["key"] for c in found["particulars"]["fallen_cases"]["items"]] == ["c000", "c001"]
    for form in ("markdown", "junit"):
        path, body = f"/v1/runs/{new['id']}/gate", {"baseline": old["id"]}
        text = api.send("POST", path, body, params={"format": form}).text
        assert all(part in text for part in ("german", "1.000 to 0.333", "c001", old["id"]))
        assert "no regression." not in text


def test_a_threshold_does_not_excuse_an_incomplete_run(api, project):
    version = project.version([case("c000", facets={"topics": ["a"]}), case("c001")])
    path = f"/v1/runs/{version.run(['yes', CRASH])['id']}/gate"
    for thresholds in ([], [{"topic": ["a"], "min_score": 1}]):
        assert api.post(path, {"thresholds": thresholds})["verdict"] == "inconclusive"


def test_an_ai_rubric_does_not_discard_the_evidence_of_the_checks_beside_it(project, provider):
    rubrics = [SAYS_YES, {"key": "kind"}]
    version = project.version(cases(50), rubrics, judge=provider.model().settings())
    old, new = (version.run(*[answers(passes, 50)] * 3) for passes in (50, 45))
    assert verdicts(version, old, new) == ("failed", "worse", "worse")


def test_an_inconclusive_gate_says_which_run_to_mend(project):
    version = project.version(cases(20))
    whole = version.run(answers(20))
    assert (
        "run the candidate again"
        in gate(version, whole, version.run(answers(17, rest=CRASH)))["reasons"][0]
    )
    assert (
        "run the baseline again"
        in gate(version, version.run(["yes"] * 17), version.run(answers(17)))["reasons"][0]
    )
    thrice = version.run(*[answers(18)] * 3)
    assert "2 Trials of the baseline" in gate(version, whole, thrice)["reasons"][0]
