import json
import os
import subprocess

from tests.support.api import SAYS_YES, Project, case, cases


def test_the_manifest_has_content_and_never_a_reference(api, project):
    fields = {"content": {"input": "one\u2028line"}, "reference": "secret", "metadata": {"a": 1}}
    version = project.version([case(f"k{n}", **fields) for n in range(5)])
    paged = api.all(f"{version.path}/manifest", limit=2)
    assert [set(item) for item in paged] == [{"case_id", "key", "content"}] * 5
    streamed = api.send("GET", f"{version.path}/manifest.jsonl").text.splitlines()
    assert list(map(json.loads, streamed)) == paged
    assert api.all(f"{version.path}/runs") == []


def test_later_edits_leave_a_version_and_its_results_as_they_were(api, project):
    first = project.version(cases(2))
    run = first.run(["yes", "no"])
    detail = api.get(f"/v1/trials/{run['trials'][0]['id']}/results/c000")
    stricter = SAYS_YES | {"check": {"type": "equals", "value": "never"}}
    second = project.version([case("c000", reference="new")], [stricter])

    assert api.get(f"/v1/runs/{run['id']}") == run
    assert api.get(f"/v1/trials/{run['trials'][0]['id']}/results/c000") == detail
    old, new = ([c["case_id"] for c in api.all(f"{v.path}/manifest")] for v in (first, second))
    assert (old[0] != new[0], old[1] == new[1]) == (True, True)
    assert [api.all(f"{v.path}/rubrics")[0]["number"] for v in (first, second)] == [1, 2]
    versions = f"{project.path}/benchmarks/main/versions"
    assert [api.get(f"{versions}/{name}")["id"] for name in ("1", "latest")] == [
        first.id,
        second.id,
    ]


def test_the_digest_follows_content_alone(api, project):
    first = project.version(cases(2))
    assert Project(api).version(cases(2)).document["digest"] == first.document["digest"]
    assert project.version([], if_changed=True).id == first.id
    assert project.version([case("c002")], if_changed=True).document["number"] == 2


def test_a_version_can_be_made_of_a_snapshot_or_of_chosen_cases_and_rubrics(api, project):
    project.version(cases(3), [SAYS_YES, SAYS_YES | {"key": "other"}])
    benchmark = f"{project.path}/benchmarks/main"
    snapshot = api.post(f"{benchmark}/snapshots", {"cases": ["c002", "c000"]})
    project.publish("cases", [case("c000", reference="edited")])
    version = api.post(
        f"{benchmark}/versions", {"snapshot_id": snapshot["id"], "rubrics": ["other"]}
    )
    assert (version["case_count"], version["pair_count"]) == (2, 2)
    frozen = api.all(f"/v1/dataset-snapshots/{snapshot['id']}/cases")
    assert [(c["key"], c["reference"]) for c in frozen] == [("c000", None), ("c002", None)]
    problem = api.refused(422, "POST", f"{benchmark}/versions", {"cases": ["c000", "nope"]})
    assert problem["errors"][0]["location"] == "cases[1]"


def test_a_rubric_applies_where_it_and_its_policy_both_do(api, project):
    def faceted(key, language, *topics):
        return case(key, facets={"dimensions": {"language": [language]}, "topics": list(topics)})

    project.publish("topic_groups", [{"key": "money", "topics": ["refunds", "billing"]}])
    scopes = {
        "all": None,
        "named": {"cases": ["de-refund", "en-refund", "gone"]},
        "grouped": {"topic_groups": ["money"]},
        "both": {"topics": ["billing", "login"], "cases": ["de-login", "de-refund"]},
        "none": {"cases": []},
    }
    version = project.version(
        [
            faceted("de-refund", "de", "refunds"),
            faceted("de-login", "de", "login"),
            faceted("en-refund", "en", "refunds"),
        ],
        [SAYS_YES | {"key": key, "applies_to": scope} for key, scope in scopes.items()],
        [{"key": "quality", "statement": "…", "applies_to": {"dimensions": {"language": ["de"]}}}],
    )
    run = version.run(dict.fromkeys(["de-refund", "de-login", "en-refund"], "yes"))

    def judged(key):
        detail = api.get(f"/v1/trials/{run['trials'][0]['id']}/results/{key}")
        return [judgment["rubric"] for judgment in detail["judgments"]]

    assert judged("de-refund") == ["all", "grouped", "named"]
    assert judged("de-login") == ["all", "both"]
    assert judged("en-refund") == []
    assert run["summary"]["counts"]["not_applicable"] == 1


def test_a_standard_that_cannot_be_applied_is_refused_when_it_is_frozen(api, project):
    project.version([case("a", reference={"n": 1}), case("b")])
    path = f"{project.path}/benchmarks/main/versions"
    rubric = {"key": "new", "policy": "quality", "criterion": "…"}
    project.publish("rubrics", [rubric])
    assert api.refused(422, "POST", path)["code"] == "judge_required"
    project.publish(
        "rubrics", [rubric | {"check": {"type": "number", "value_from": "reference.n"}}]
    )
    assert "Rubric 'new' on Case 'b'" in api.refused(422, "POST", path)["detail"]
    assert len(api.all(path)) == 1


def test_a_proposed_rubric_stays_out_of_a_version(project):
    project.version(cases(1))
    rubric = {"key": "new", "policy": "quality", "criterion": "…"}
    project.client("editor").post(f"{project.path}/rubrics", {"rubrics": [rubric]})
    assert project.version([]).document["rubric_count"] == 1


def test_an_archived_benchmark_is_read_but_takes_no_runs(api, project):
    version = project.version(cases(1))
    api.patch(f"{project.path}/benchmarks/main", {"archived": True})
    body = {"candidate": {"name": "a"}, "results": [{"case_key": "c000", "response": 1}]}
    assert api.refused(409, "POST", f"{version.path}/runs", body)["code"] == "archived"
    assert api.all(f"{project.path}/benchmarks") == []
    assert api.get(version.path)["number"] == 1


def test_an_archived_project_takes_nothing_new_until_it_is_restored(api, project):
    project.publish("cases", cases(1))
    api.patch(project.path, {"archived": True})
    for path, body in (
        ("cases", {"cases": cases(2)}),
        ("cases/c000/retire", None),
        ("benchmarks", {"key": "second"}),
    ):
        assert api.refused(409, "POST", f"{project.path}/{path}", body)["code"] == "archived"
    api.patch(project.path, {"archived": False})
    assert project.publish("cases", cases(2))["created"] == 1


def test_the_instructions_run_as_they_are(api, project):
    version = project.version(cases(2))
    env = os.environ | {"TRIALBOOK_TOKEN": project.client("submitter").token}
    for step in api.get(f"{version.path}/instructions")["steps"]:
        output = subprocess.run(step["curl"], shell=True, env=env, check=True, capture_output=True)
        answer = json.loads(output.stdout.splitlines()[-1])
        if "trial" in answer:
            env |= {"TRIAL": answer["trial"]["id"], "RUN": answer["run"]["id"]}
    assert (answer["summary"]["complete"], answer["summary"]["score"]) == (True, 0)


def test_a_blank_reference_and_a_list_that_must_meet_text_are_refused(api, project):
    project.version([case("a", reference={"names": ["Oslo", "Christiania"], "blank": " "})])
    path = f"{project.path}/benchmarks/main/versions"

    def publish(check):
        rubric = {"key": "new", "policy": "quality", "criterion": "…", "check": check}
        project.publish("rubrics", [rubric])

    for kind in ("equals", "contains"):
        publish({"type": kind, "value_from": "reference.blank"})
        assert "blank" in api.refused(422, "POST", path)["detail"]
        for source in ({"value_from": "reference.names"}, {"value": ["Oslo"]}):
            check = {"type": kind, "extract": "A: (.*)"} | source
            publish(check)
            assert "`match`" in api.refused(422, "POST", path)["detail"]
            publish(check | {"match": "any"})
            assert api.post(path)["rubric_count"] == 2


def test_a_judge_of_an_unknown_provider_is_refused(api, project):
    project.version(cases(1))
    request = {"judge": {"provider": "nowhere", "model": "m"}}
    problem = api.refused(422, "POST", f"{project.path}/benchmarks/main/versions", request)
    (cause,) = problem["errors"]
    assert (cause["code"], cause["location"]) == ("provider_not_configured", "judge.provider")
