import pytest

from tests.support.api import SAYS_YES, case, cases, results
from tests.support.provider import verdict

SAYS_PLEASE = {"key": "says-please", "check": {"type": "contains", "value": "please"}}


def reevaluated(api, run, **request):
    answer = api.post(f"/v1/runs/{run['id']}/reevaluations", request)
    for trial in answer["trials"]:
        api.wait(trial["id"])
    return answer, api.get(f"/v1/runs/{answer['run']['id']}")


def shares_of(new, baseline, candidate):
    """The Cases and the change of score of each cause. The changes must add up to the whole."""
    runs = {"baseline": baseline["id"], "candidate": candidate["id"]}
    score = new.api.get(f"{new.path}/diff", **runs)["score"]
    assert score["delta"] == pytest.approx(sum(share["delta"] for share in score["shares"]))
    return {"+".join(s["causes"]): (s["examples"], round(s["delta"], 9)) for s in score["shares"]}


def on(*keys, **rubric):
    return rubric | {"applies_to": {"cases": keys}}


def test_proposals_are_listed_until_they_are_decided(api, project):
    path, editor = f"{project.path}/policies", project.client("editor")
    first = api.post(path, {"policies": [{"key": "tone", "statement": "One."}]})["items"][0]
    editor.post(path, {"policies": [{"key": "tone", "statement": "Two."}], "note": "Legal"})
    (waiting,) = api.all(f"{project.path}/proposals")
    assert (waiting["in_force_id"], waiting["outdated"]) == (first["id"], False)
    assert (waiting["content"]["statement"], waiting["provenance"]["note"]) == ("Two.", "Legal")
    api.post(path, {"policies": [{"key": "tone", "statement": "Three."}]})
    assert api.all(f"{project.path}/proposals")[0]["outdated"]
    api.post(f"{path}/{waiting['id']}/reject")
    assert api.all(f"{project.path}/proposals") == []


def test_a_diff_says_what_changed_and_who_changed_it(api, project):
    old = project.version([*cases(4), case("typed", reference=1)])
    api.refused(422, "GET", f"{old.path}/diff")
    api.post(f"{project.path}/cases/c000/retire")
    project.publish("cases", [case("c003", reference="for a while")])
    edits = [case("c001", content={"input": "Other"}), case("c003"), case("typed", reference=True)]
    narrowed = SAYS_YES | {"points": 2, "applies_to": {"cases": ["c001", "c002", "new"]}}
    new = project.version([*edits, case("new")], [narrowed, SAYS_PLEASE])

    diff = api.get(f"{new.path}/diff", limit=2)
    assert [diff["cases"][n] for n in ("added", "removed", "edited", "unchanged")] == [1, 1, 2, 2]
    assert diff["cases"]["fields"] == {"input": 1, "reference": 1}
    changes = api.all(f"{new.path}/changes", limit=3)
    assert [c["change"] for c in changes] == ["removed", "edited", "added", "edited"]
    assert diff["cases"]["items"] == changes[:2]
    added, edited = diff["rubrics"]["items"]
    assert added["after"]["values"]["check"]["value"] == "please"
    assert (edited["fields"], edited["after"]["author"]) == (["applies_to", "points"], "admin")
    assert [edited[side]["values"]["points"] for side in ("before", "after")] == [1, 2]
    assert diff["applicability"]["items"] == [{"rubric": "says-yes", "gained": 0, "lost": 2}]
    assert api.get(f"{old.path}/diff", since=new.id)["applicability"]["gained"] == 2
    assert (diff["policies"]["unchanged"], diff["judge"], diff["score"]) == (1, [], None)


def test_a_change_of_score_is_split_among_its_causes(api, project):
    old = project.version(cases(5))
    baseline = old.run(["no", "yes", "yes", "no", "yes"])
    api.post(f"{project.path}/cases/c000/retire")
    new = project.version([case("new")], [SAYS_PLEASE | {"applies_to": {"cases": ["c001"]}}])
    candidate = new.run({"c001": "yes", "c002": "yes", "c003": "yes", "new": "no"})
    score = api.get(f"{new.path}/diff", baseline=baseline["id"], candidate=candidate["id"])["score"]
    shares = {"+".join(share["causes"]): share["delta"] for share in score["shares"]}
    assert shares == pytest.approx(
        {
            "case_removed": (2 / 3 - 0) / 5,
            "no_longer_scored": (2 / 3 - 1) / 5,
            "rubric_added": -0.5 / 3,
            "responses": 1 / 3,
            "case_added": (0 - 2.5 / 3) / 4,
        }
    )
    assert score["delta"] == pytest.approx(sum(shares.values())) == 2.5 / 4 - 3 / 5


def test_each_edit_is_blamed_for_the_cases_that_it_reaches_and_no_others(api, project):
    matches = {"key": "matches", "check": {"type": "equals", "value_from": "reference"}}
    rubrics = [
        on("c000", "c004", **matches),
        on("c001", "c004", **SAYS_YES),
        on("c002", "c003", key="plain", check=SAYS_YES["check"]),
        on("c002", **SAYS_PLEASE),
    ]
    old = project.version([c | {"reference": "yes"} for c in cases(5)], rubrics)
    baseline = old.run(["yes"] * 5)
    edits = [case(key, reference="no") for key in ("c000", "c004")]
    rubrics = [on("c001", "c004", **SAYS_YES | {"check": SAYS_PLEASE["check"]})]
    # No check reads a Policy, so its new words are no cause.
    reworded = [{"key": "quality", "statement": "Other words."}]
    new = project.version(edits, [*rubrics, on("c003", **SAYS_PLEASE)], reworded)
    shares = shares_of(new, baseline, reevaluated(api, baseline)[1])
    assert shares == {
        "case_edited": (["c000"], -0.2),
        "rubric_edited": (["c001"], -0.2),
        "applicability": (["c002", "c003"], 0),
        "case_edited+rubric_edited": (["c004"], -0.2),
    }


def test_a_policy_or_a_judge_is_blamed_only_where_the_judge_decides(api, project, provider):
    judge = provider.model(lambda call: verdict("Be strict." not in call.prompt)).settings()
    rubrics = [on("c000", key="kind"), on("c001", **SAYS_YES)]
    baseline = project.version(cases(2), rubrics, judge=judge).run(["yes", "yes"])

    strict = [{"key": "quality", "statement": "Be strict."}]
    second = project.version(cases(2), rubrics, strict, judge=judge)
    stricter = reevaluated(api, baseline)[1]
    assert shares_of(second, baseline, stricter) == {"policy_edited": (["c000"], -0.5)}

    third = project.version(cases(2), rubrics, strict, judge=provider.model().settings())
    assert shares_of(third, stricter, third.run(["yes", "no"])) == {
        "judge_settings": (["c000"], 0.5),
        "responses": (["c001"], -0.5),
    }


def test_more_trials_a_filled_gap_and_a_correction_are_told_apart(api, project):
    baseline = project.version(cases(3)).run(["yes", "yes"])
    new = project.version(cases(3), note="Again")
    repeated = new.run(["yes", "yes", "no"], ["no", "yes", "no"])
    assert shares_of(new, baseline, repeated) == {
        "trial_plan": (["c000"], -0.25),
        "newly_scored": (["c002"], -0.25),
    }

    again = reevaluated(api, baseline)[1]
    assert shares_of(new, baseline, again) == {}
    case_id = api.all(f"{new.path}/manifest")[1]["case_id"]
    path = f"/v1/trials/{again['trials'][0]['id']}/results/{case_id}/judgments/says-yes/corrections"
    api.post(path, {"outcome": "fail", "reason": "It is sarcastic."})
    assert shares_of(new, baseline, again) == {"judgment": (["c001"], -0.5)}


def test_another_latency_is_a_cause_only_under_a_limit(api, project):
    def run(version, latency):
        return version.run([], results=[r | {"latency_ms": latency} for r in results(["yes"] * 2)])

    quick = on("c000", key="quick", check={"type": "limit", "metric": "latency_ms", "max": 50})
    baseline = run(project.version(cases(2), [quick, on("c001", **SAYS_YES)]), 10)
    new = project.version(cases(2), [on("c001", **SAYS_PLEASE)])
    assert shares_of(new, baseline, run(new, 90)) == {
        "responses": (["c000"], -0.5),
        "rubric_added": (["c001"], -0.25),
    }


def test_a_reevaluation_copies_only_what_the_candidate_would_see_unchanged(api, project):
    responses = ["yes", "yes please", "yes", RuntimeError("crashed"), "yes"]
    run = project.version(cases(5)).run(responses, responses, aggregation="all")
    path = f"/v1/runs/{run['id']}/reevaluations"
    assert api.refused(409, "POST", path, {})["code"] == "same_version"
    edits = [
        case("a-new"),
        case("c001", reference="unseen"),
        case("c002", content={"input": "Other"}),
        case("c004", content={"input": "Question c004", "case_materials": None}),
    ]
    new = project.version(edits, [SAYS_PLEASE])

    answer, again = reevaluated(api, run)
    assert [answer[f"{kind}_cases"] for kind in ("unchanged", "changed", "new")] == [3, 2, 1]
    assert (again["origin"], again["aggregation"]) == ({"reevaluates": run["id"]}, "all")
    counts = again["summary"]["counts"]
    assert (counts["scored"], counts["missing"], counts["execution_failed"]) == (2, 3, 1)
    assert again["summary"]["score"] == 0.75
    assert api.get(f"/v1/runs/{run['id']}") == run
    score = api.get(f"{new.path}/diff", baseline=run["id"], candidate=again["id"])["score"]
    assert score["shares"][0]["causes"] == ["rubric_added"]

    last = project.version([case(c["key"], content={"input": 0}) for c in cases(5)])
    assert api.refused(409, "POST", path, {})["code"] == "nothing_to_reevaluate"
    assert api.all(f"{last.path}/runs") == []


def test_an_open_run_cannot_be_reevaluated(api, project):
    receipt = project.version(cases(2)).submit(["yes"])
    project.version(cases(3))
    refusal = api.refused(409, "POST", f"{receipt['links']['run']}/reevaluations", {})
    assert refusal["code"] == "trial_open"


def test_the_rubric_report_finds_overlaps_only_where_rubrics_meet(api, project):
    yes, please = SAYS_YES["check"], SAYS_PLEASE["check"]
    rubrics = [
        on("c000", "c001", key="a", check=yes),
        on("c001", key="b", check=yes | {"negate": True}, points=-1),
        on("c002", key="apart", check=yes),
        on("c000", key="c", check=please),
        on("c000", key="d", check=please, points=-1),
        on("c002", key="e", criterion="Is polite."),
        on("c002", key="f", criterion="is  POLITE"),
        on("absent", key="idle", check=yes),
    ]
    version = project.version(cases(4), rubrics, judge={"provider": "local", "model": "judge"})
    report = api.get(f"{version.path}/rubric-report")
    assert [(f["kind"], f["rubrics"], f["first_case"]) for f in report["items"]] == [
        ("same_check", ["a", "b"], "c001"),
        ("contradiction", ["c", "d"], "c000"),
        ("same_criterion", ["e", "f"], "c002"),
        ("never_applies", ["idle"], None),
    ]
    assert report["cases_without_rubric"] == 1


def test_a_version_with_no_rubric_has_an_empty_report_and_a_diff(api, project):
    project.publish("cases", cases(1))
    bare = api.post(f"{project.path}/benchmarks/main/versions", {})["id"]
    assert api.get(f"/v1/benchmark-versions/{bare}/rubric-report")["items"] == []
    assert api.get(f"{project.version(cases(1)).path}/diff")["rubrics"]["added"] == 1


def test_the_input_schema_is_versioned_and_enforced(api, project):
    path = f"{project.path}/input-schemas"
    project.publish("cases", [case("text"), case("number", content={"input": 7})])
    schema = {"properties": {"input": {"type": "string"}}}
    published = project.publish("input_schemas", [{"schema": schema}])
    assert [(c["key"], c["location"]) for c in published["nonconforming"]] == [
        ("number", "content.input")
    ]
    assert project.publish("input_schemas", [{"schema": schema}])["unchanged"] == 1
    assert api.get(f"{path}/default")["schema"] == schema

    batch = {"cases": [case("fine"), case("bad", content={"input": []})]}
    refusal = api.refused(422, "POST", f"{project.path}/cases", batch)
    assert [error["location"] for error in refusal["errors"]] == ["cases[1].content.input"]
    api.refused(404, "GET", f"{project.path}/cases/fine")
    api.post(f"{path}/default/retire")
    assert api.post(f"{project.path}/cases", batch)["created"] == 2

    for mistaken in ({"type": "string"}, {"required": ["question"]}, {"type": "text"}):
        api.refused(422, "POST", path, {"input_schemas": [{"schema": mistaken}]})


def test_a_share_names_the_changed_rubrics_that_reach_its_cases(api, project):
    def rubric(key, word, *named):
        check = {"type": "contains", "value": word}
        return {"key": key, "check": check, "applies_to": {"cases": [*named]}}

    kept = rubric("kept", "yes", "c000", "c001", "c002", "c003")
    before = [rubric("edited", "no", "c000"), rubric("gone", "no", "c001")]
    first = project.version(cases(4), [kept, *before, rubric("narrowed", "no", "c002")])
    baseline = first.run(["yes"] * 4)
    api.post(f"{project.path}/rubrics/gone/retire")
    after = [rubric("edited", "yes", "c000"), rubric("added", "no", "c003")]
    second = project.version(cases(4), [kept, *after, rubric("narrowed", "no", "absent")])
    runs = {"baseline": baseline["id"], "candidate": second.run(["yes"] * 4)["id"]}
    shares = api.get(f"{second.path}/diff", **runs)["score"]["shares"]
    assert {"+".join(share["causes"]): share["rubrics"] for share in shares} == {
        "rubric_edited": ["edited"],
        "rubric_removed": ["gone"],
        "rubric_added": ["added"],
        "applicability": ["narrowed"],
    }
