"""The changes that are in no Version yet, freezing them, and re-evaluating afterwards."""

import pytest

from tests.support.api import SAYS_YES, Version, case, cases
from tests.support.provider import verdict

SAYS_NO = {"key": "says-no", "check": {"type": "contains", "value": "no"}}


def path(project, benchmark="main"):
    return f"{project.path}/benchmarks/{benchmark}/next-version"


def freeze(project, benchmark="main", query=None, **request):
    read = project.api.get(path(project, benchmark), **query or {})
    body = {"expected": read["digest"]} | (query or {}) | request
    return Version(project.api, project.api.post(f"{path(project, benchmark)}/freeze", body))


def changes(found, part):
    return [(item["key"], item["change"], item["authors"]) for item in found[part]["items"]]


def test_it_lists_everyones_changes_and_freezes_what_a_default_version_would(api, project):
    project.version(cases(5))
    editor, manager = project.client("editor"), project.client("manager")
    for client, reference in ((editor, "a"), (manager, "b")):
        client.post(f"{project.path}/cases", {"cases": [case("c000", reference=reference)]})
    editor.post(f"{project.path}/cases", {"cases": [case("new"), case("c001", reference=1)]})
    manager.post(f"{project.path}/cases/c001/retire")
    project.publish("cases", [case("c002", reference="a slip")])
    project.publish("cases", [case("c002")])
    editor.post(f"{project.path}/rubrics", {"rubrics": [SAYS_NO]})

    found = api.get(path(project))
    assert changes(found, "cases") == [
        ("c000", "edited", ["token:editor", "token:manager"]),
        ("c001", "removed", ["token:manager"]),
        ("new", "added", ["token:editor"]),
    ]
    assert (found["cases"]["unchanged"], found["cases"]["fields"]) == (3, {"reference": 1})
    assert changes(found, "rubrics") == changes(found, "policies") == []
    listed = api.all(f"{path(project)}/changes", limit=1)
    assert listed == found["cases"]["items"]

    frozen = freeze(project, note="Why.").document
    assert (frozen["number"], frozen["note"], frozen["rubric_count"]) == (2, "Why.", 1)
    assert api.post(f"{project.path}/benchmarks/main/versions", {"if_changed": True}) == frozen
    again = {"expected": api.get(path(project))["digest"]}
    assert api.refused(409, "POST", f"{path(project)}/freeze", again)["code"] == "nothing_to_freeze"


@pytest.mark.parametrize(
    "meanwhile",
    [
        lambda project: project.publish("cases", [case("c000", reference="other")]),
        lambda project: project.api.post(f"{project.path}/cases/c001/retire"),
        lambda project: project.publish("rubrics", [SAYS_NO]),
        lambda project: project.publish("policies", [{"key": "quality", "statement": "Other."}]),
        lambda project: project.publish("topic_groups", [{"key": "all", "topics": ["a"]}]),
        lambda project: freeze(project),
    ],
)
def test_a_change_made_meanwhile_is_a_conflict(api, project, meanwhile):
    project.version(cases(2))
    project.publish("cases", [case("new")])
    seen = {"expected": api.get(path(project))["digest"]}
    meanwhile(project)
    problem = api.refused(409, "POST", f"{path(project)}/freeze", seen)
    assert problem["code"] == "next_version_changed"


def test_a_benchmark_made_from_a_subset_stays_one_until_more_is_taken_in(api, project):
    project.publish("cases", cases(4))
    project.publish("rubrics", [SAYS_YES, SAYS_NO])
    subset = {"cases": ["c000"], "rubrics": ["says-yes"]}
    api.post(f"{project.path}/benchmarks/main/versions", subset)
    project.publish("cases", [case("new")])
    found = api.get(path(project))
    assert found["left_out_cases"] == {"count": 3, "keys": ["c001", "c002", "c003"]}
    assert found["left_out_rubrics"]["keys"] == ["says-no"]

    def held(**query):
        version = freeze(project, query=query)
        return list(api.get(f"{version.path}/case-ids")["case_ids"]), version.document[
            "rubric_count"
        ]

    assert held() == (["c000", "new"], 1)
    assert held(add_cases=["c002"]) == (["c000", "c002", "new"], 1)
    assert held(whole_project=True) == (["c000", "c001", "c002", "c003", "new"], 2)


def test_another_benchmarks_items_and_edits_are_left_out(api, project):
    project.version(cases(2))
    api.post(f"{project.path}/benchmarks", {"key": "other"})
    project.publish("cases", [case("c000", reference="theirs"), case("own")], benchmark="other")
    found = api.get(path(project))
    assert (changes(found, "cases"), found["left_out_cases"]["keys"]) == ([], ["c000", "own"])
    assert [key for key, *_ in changes(api.get(path(project, "other")), "cases")] == ["c000", "own"]


def test_an_edit_for_all_still_awaits_one_benchmark_after_another_has_frozen_it(api, project):
    project.version(cases(2))
    api.post(f"{project.path}/benchmarks", {"key": "other"})
    freeze(project, "other", {"whole_project": True})
    project.publish("cases", [case("c000", reference="gold"), case("new")])
    freeze(project)
    found = api.get(path(project, "other"))
    assert [item[:2] for item in changes(found, "cases")] == [("c000", "edited"), ("new", "added")]


def test_a_retired_policy_takes_its_gate_along_and_only_a_manager_freezes_that(api, project):
    project.version(cases(1), [SAYS_YES, SAYS_NO | {"gate": True, "policy": "safety"}])
    api.post(f"{project.path}/policies/safety/retire")
    found = api.get(path(project))
    assert found["lost_gates"] == {"says-no": "is left out"}
    assert [item[:2] for item in changes(found, "rubrics")] == [("says-no", "removed")]
    body = {"expected": found["digest"]}
    project.client("editor").refused(403, "POST", f"{path(project)}/freeze", body)
    assert freeze(project).document["rubric_count"] == 1


def test_a_topic_group_and_an_unapproved_policy_are_reported(api, project):
    project.version([case("a", facets={"topics": ["refunds"]})])
    groups = [{"key": "money", "topics": ["refunds"]}, {"key": "idle", "topics": ["other"]}]
    project.publish("topic_groups", groups)
    policy = {"key": "tone", "statement": "Be kind."}
    project.client("editor").post(f"{project.path}/policies", {"policies": [policy]})
    project.publish("rubrics", [SAYS_NO | {"policy": "tone"}])
    found = api.get(path(project))
    assert found["topic_groups"] == ["money"]
    assert [fault["code"] for fault in found["faults"]] == ["policy_not_approved"]
    api.refused(422, "POST", f"{path(project)}/freeze", {"expected": found["digest"]})


def test_the_faults_are_those_that_freezing_would_be_refused_for(api, project):
    returns, mistyped = ({"topics": [topic]} for topic in ("returns", "Returns"))
    gate = SAYS_YES | {"gate": True, "applies_to": returns}
    fact = {"key": "fact", "check": {"type": "contains", "value_from": "reference"}}
    project.version([case("a", reference="x", facets=returns)], [gate, fact])
    project.publish("cases", [case("b", facets=mistyped)])
    found = api.get(path(project))
    assert [fault["code"] for fault in found["faults"]] == ["near_miss", "unusable_value_from"]
    refusal = api.refused(422, "POST", f"{path(project)}/freeze", {"expected": found["digest"]})
    assert refusal["errors"] == found["faults"]
    project.publish("cases", [case("b", reference="y", facets=returns)])
    assert api.get(path(project))["faults"] == []


def test_the_judge_is_kept_and_the_plan_counts_only_new_questions(api, project, provider):
    model = provider.model(lambda _: verdict(True))
    judge = {"provider": "local", "model": model.name, "temperature": 0.5}
    first = project.version(cases(5), [{"key": "kind"}, {"key": "brief"}], judge=judge)
    run = first.run(["a", "b", "c", "d"], name="app")
    project.publish("cases", [case("b")])
    freeze(project)
    edits = [case("c000", content={"input": "Other"}), case("c001", reference="gold")]
    project.publish("cases", edits)
    project.publish("rubrics", [{"key": "brief", "policy": "quality", "criterion": "Is short."}])
    third = freeze(project)
    assert third.document["judge"] == first.document["judge"]

    plan = api.get(f"{third.path}/reevaluation-plan")
    assert (plan["since"]["id"], plan["unanswered"]) == (first.id, ["b", "c000"])
    (planned,) = plan["runs"]
    # Both Rubrics are asked again of c001, and the edited one of c002 and c003.
    assert (planned["is_ready"], planned["forecast"]["estimate"]["calls"]) == (True, 4)
    asked = len(model.calls)
    made = api.post(f"/v1/runs/{run['id']}/reevaluations", {})
    api.wait(made["trials"][0]["id"])
    assert len(model.calls) - asked == 4
    (planned,) = api.get(f"{third.path}/reevaluation-plan")["runs"]
    assert (planned["reevaluation"]["id"], planned["forecast"]) == (made["run"]["id"], None)
