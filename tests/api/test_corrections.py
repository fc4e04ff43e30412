"""A correction holds for every identical result, and is never a gain or a regression."""

import json

import pytest

from tests.support.api import SAYS_YES, case, cases, results

CALL = [{"name": "refund", "arguments": {}}]


def judgment_path(run, key, rubric, trial=0):
    return f"/v1/trials/{run['trials'][trial]['id']}/results/{key}/judgments/{rubric}/corrections"


def correct(api, run, numbers, outcome, rubric="says-yes"):
    body = {"outcome": outcome, "reason": "Read it again."}
    return [api.post(judgment_path(run, f"c{n:03}", rubric), body) for n in numbers]


def gate(api, baseline, run):
    return api.post(f"/v1/runs/{run['id']}/gate", {"baseline": baseline["id"]})


def judgment(api, run, key="c000"):
    return api.get(f"/v1/trials/{run['trials'][0]['id']}/results/{key}")["judgments"][0]


def test_correcting_the_baseline_does_not_fail_identical_responses(api, project):
    version = project.version(cases(20))
    old, new = (version.run(["no"] * 6 + ["yes"] * 14) for _ in range(2))
    correct(api, old, range(6), "pass")
    found = gate(api, old, new)
    assert (found["verdict"], found["difference"]["regressions"]) == ("passed", 0)
    assert found["particulars"]["fallen_cases"]["total"] == 0
    assert version.matrix(old, new, regressed=True)["items"] == []
    (match,) = api.get(f"{version.path}/arena", runs=[old["id"], new["id"]])["matches"]
    assert (match["ties"], match["verdict"]) == (20, "no_clear_change")


def test_correcting_the_baseline_does_not_hide_real_regressions(api, project):
    version = project.version(cases(40))
    old, new = version.run(["yes"] * 40), version.run(["yes"] * 30 + ["no"] * 10)
    correct(api, old, range(10), "fail")
    found = gate(api, old, new)
    counts = [found["difference"][name] for name in ("gains", "regressions")]
    assert (found["verdict"], counts) == ("failed", [0, 10])


def test_both_sides_and_all_their_trials_take_the_newest_correction(api, project):
    version = project.version(cases(1))
    old, new = (version.run(["no"], ["no"]) for _ in range(2))
    for run, outcome, score in ((old, "pass", 1), (new, "fail", 0), (old, "pass", 1)):
        correct(api, run, [0], outcome)
        found = gate(api, old, new)["difference"]
        assert (found["baseline_score"], found["candidate_score"]) == (score, score)


def test_a_correction_carries_to_later_identical_results(api, project):
    version = project.version(cases(2))
    first = version.run(["yep", "yep"])
    (made,) = correct(api, first, [0], "pass")
    later = version.run(["yep", "yep"])
    carried, origin = judgment(api, later), made["corrections"][0]
    assert (later["summary"]["score"], carried["original"]["outcome"]) == (0.5, "fail")
    (copy,) = carried["corrections"]
    link = {"correction_id": origin["id"], "trial_id": first["trials"][0]["id"]}
    assert copy == origin | {"id": copy["id"], "carried_from": link}
    exported = json.loads(api.send("GET", f"/v1/runs/{later['id']}/export").text.splitlines()[0])
    assert exported["judgments"][0]["corrections"] == [copy]
    assert version.run(["yep.", "yep"])["summary"]["score"] == 0

    # Taking it back, on any of them, is what later results then get.
    correct(api, later, [0], "fail")
    assert judgment(api, version.run(["yep", "yep"]))["outcome"] == "fail"
    assert judgment(api, first)["outcome"] == "pass"


def test_it_carries_across_versions_until_the_case_or_the_rubric_is_edited(api, project):
    run = project.version(cases(2)).run(["yep", "yep"])
    correct(api, run, [0, 1], "pass")
    version = project.version([case("a-first"), case("c001", reference="new")])
    made = api.post(f"/v1/runs/{run['id']}/reevaluations", {})
    api.wait(made["trials"][0]["id"])
    assert [judgment(api, made, key)["outcome"] for key in ("c000", "c001")] == ["pass", "fail"]
    assert judgment(api, version.run(["yep"]))["outcome"] == "pass"
    reworded = project.version([case("c000")], [SAYS_YES | {"criterion": "Says yes outright."}])
    assert judgment(api, reworded.run(["yep"]))["outcome"] == "fail"


@pytest.mark.parametrize(
    ("check", "corrected", "identical", "different"),
    [
        (SAYS_YES["check"], {}, {"latency_ms": 9, "trajectory": CALL}, {"response": "b"}),
        (
            {"type": "limit", "metric": "latency_ms", "max": 1},
            {"latency_ms": 5},
            {"latency_ms": 5, "response": "b"},
            {"latency_ms": 5000},
        ),
        (
            {"type": "tool_call", "name": "refund", "negate": True},
            {"trajectory": CALL},
            {"trajectory": CALL, "response": "b"},
            {"trajectory": CALL * 2},
        ),
        ({"type": "limit", "metric": "cost", "max": 1}, {}, {}, {"response": "b"}),
    ],
)
def test_identical_means_in_all_that_the_rubric_reads(
    api, project, check, corrected, identical, different
):
    version = project.version(cases(1), [{"key": "rule", "check": check}])

    def run(fields):
        return version.run([], results=[results(["a"])[0] | fields])

    first, twin, other = run(corrected), run(identical), run(different)
    correct(api, first, [0], "pass", "rule")
    found = [gate(api, first, each)["difference"]["verdict"] for each in (twin, other)]
    assert found == ["no_clear_change", "inconclusive"]
    assert [run(f)["summary"]["score"] == 1 for f in (identical, different)] == [True, False]


def test_a_correction_stays_within_its_project(api, project):
    correct(api, project.version(cases(1)).run(["yep"]), [0], "pass")
    assert type(project)(api).version(cases(1)).run(["yep"])["summary"]["score"] == 0


@pytest.mark.parametrize("reason", ["", " ", "\n\t", "\u00a0\u200b", "\u3164"])
def test_a_blank_reason_is_refused(api, project, reason):
    path = judgment_path(project.version(cases(1)).run(["no"]), "c000", "says-yes")
    refusal = api.refused(422, "POST", path, {"outcome": "pass", "reason": reason})
    assert refusal["errors"][0]["location"] == "reason"


def test_a_verdict_takes_a_correction_that_was_made_in_a_third_run(api, project):
    version = project.version(cases(10))
    main, first, worse = (version.run([said] * 10) for said in ("yep", "yep", "no"))
    assert gate(api, main, worse)["verdict"] == "passed"
    correct(api, first, range(10), "pass")
    found = gate(api, main, worse)
    assert (found["verdict"], found["shared_corrections"]) == ("failed", 10)
    assert len(version.matrix(main, worse, regressed=True)["items"]) == 10
    correct(api, version.run(["yep"] * 10), range(10), "fail")
    assert gate(api, first, worse)["verdict"] == "passed"


@pytest.mark.parametrize(
    ("said", "outcome", "verdict"), [("yes", "fail", "failed"), ("yep", "pass", "passed")]
)
def test_a_gate_rubric_takes_the_correction_of_an_identical_result(
    api, project, said, outcome, verdict
):
    version = project.version(cases(1), [SAYS_YES | {"gate": True}])
    one, other = (version.run([said], [said]) for _ in range(2))
    correct(api, one, [0], outcome)
    for run in (one, other):
        assert api.post(f"/v1/runs/{run['id']}/gate", {"min_score": 1})["verdict"] == verdict


@pytest.mark.parametrize(("path", "score"), [("reference", 1), ("facets.topics[0]", 0)])
def test_labelling_a_case_keeps_the_corrections_of_rubrics_that_cannot_read_labels(
    api, project, path, score
):
    def version(topic):
        labelled = case("c000", reference="yes", facets={"topics": [topic]})
        return project.version(
            [labelled], [SAYS_YES | {"check": {"type": "contains", "value_from": path}}]
        )

    correct(api, version("old").run(["no"]), [0], "pass")
    assert version("new").run(["no"])["summary"]["score"] == score
