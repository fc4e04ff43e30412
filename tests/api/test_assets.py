import pytest

from tests.support.api import case, cases

POLICY = {"key": "tone", "statement": "Be kind."}


def changes(publication):
    return [(item["change"], item["number"], item["status"]) for item in publication["items"]]


def test_an_edit_issues_a_new_id_and_unchanged_content_keeps_its_own(api, project):
    first = project.publish("cases", [case("a"), case("b")])
    second = project.publish("cases", [case("a", metadata={}), case("b", reference=0)])
    assert changes(second) == [("unchanged", 1, "approved"), ("updated", 2, "approved")]
    assert first["items"][0]["id"] == second["items"][0]["id"]
    history = api.all(f"{project.path}/cases/b/history")
    assert [(c["case_id"], c["reference"], c["status"]) for c in history] == [
        (second["items"][1]["id"], 0, "approved"),
        (first["items"][1]["id"], None, "superseded"),
    ]
    assert api.get(f"{project.path}/cases/{first['items'][1]['id']}")["number"] == 1
    assert [c["number"] for c in api.all(f"{project.path}/cases")] == [1, 2]


def test_101_cases_of_one_request_page_into_101_ids(api, project):
    project.publish("cases", cases(101))
    assert len({c["case_id"] for c in api.all(f"{project.path}/cases", limit=10)}) == 101


def test_a_case_keeps_any_content_and_any_one_line_key(api, project):
    sent = case("HumanEval/0 größe", reference="a\0b", metadata={"\0": 10**30})
    sent["content"] = {"input": None, "case_materials": ["\0"]}
    project.publish("cases", [sent])
    assert api.get(f"{project.path}/cases/{sent['key']}").items() >= sent.items()


@pytest.mark.parametrize("key", ["a\0b", "a\nb", " a", ""])
def test_a_key_that_could_be_mistaken_is_refused(api, project, key):
    problem = api.refused(422, "POST", f"{project.path}/cases", {"cases": [case("ok"), case(key)]})
    assert problem["errors"][0]["location"] == "cases[1].key"
    assert api.all(f"{project.path}/cases") == []


def test_a_key_may_come_once_in_a_request(api, project):
    problem = api.refused(422, "POST", f"{project.path}/cases", {"cases": [case("a")] * 2})
    assert problem["code"] == "duplicate_key"


def test_a_dry_run_stores_nothing(api, project):
    assert project.publish("cases", cases(2), dry_run=True)["created"] == 2
    assert api.all(f"{project.path}/cases") == []


def test_a_rubric_needs_a_policy_and_points(api, project):
    rubric = {"key": "kind", "policy": "tone", "criterion": "Is kind."}
    path = f"{project.path}/rubrics"
    assert api.refused(422, "POST", path, {"rubrics": [rubric]})["code"] == "unknown_policy"
    project.publish("policies", [POLICY])
    for points in (0, "1", True):
        problem = api.refused(422, "POST", path, {"rubrics": [rubric | {"points": points}]})
        assert problem["errors"][0]["location"] == "rubrics[0].points"


def test_an_editors_version_is_proposed_until_a_manager_approves_it(api, project):
    path, editor = f"{project.path}/policies", project.client("editor")
    project.publish("policies", [POLICY])
    proposed = editor.post(path, {"policies": [POLICY | {"statement": "Be warm."}], "note": "Why"})
    assert changes(proposed) == [("updated", 2, "proposed")]
    assert api.all(path, status="approved")[0]["statement"] == "Be kind."
    editor.refused(403, "POST", f"{path}/tone/approve")

    approved = api.post(f"{path}/tone/approve", {"note": "Agreed"})
    assert (approved["author"], approved["provenance"]["note"]) == ("token:editor", "Why")
    assert [(d["status"], d["author"]) for d in approved["decisions"]] == [("approved", "admin")]
    assert [p["status"] for p in api.all(f"{path}/tone/history")] == ["approved", "superseded"]
    api.refused(409, "POST", f"{path}/tone/reject")


def test_a_manager_who_publishes_what_was_proposed_approves_it(project):
    project.client("editor").post(f"{project.path}/policies", {"policies": [POLICY]})
    assert changes(project.publish("policies", [POLICY])) == [("approved", 1, "approved")]


def test_a_proposal_cannot_undo_a_later_approval(api, project):
    path = f"{project.path}/policies"
    old = project.client("editor").post(path, {"policies": [POLICY]})["items"][0]["id"]
    project.publish("policies", [POLICY | {"statement": "Be warm."}])
    assert api.refused(409, "POST", f"{path}/{old}/approve")["code"] == "outdated_proposal"


def test_what_is_retired_leaves_new_versions_and_can_return(api, project):
    project.publish("cases", cases(2))
    api.post(f"{project.path}/cases/c001/retire")
    assert project.version([]).document["case_count"] == 1
    assert changes(project.publish("cases", [case("c001")])) == [("updated", 2, "approved")]
