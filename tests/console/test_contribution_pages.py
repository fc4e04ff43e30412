import json
import re

import pytest

from tests.support.api import cases
from tests.support.console import Visitor
from tests.support.experts import Contribution

MARKUP = "<b id=planted>"
NOBODY = {"provider": "local", "model": "never-called"}


@pytest.fixture
def manager(project):
    return Visitor(project.api.url, project.client("manager").token)


def arrive(api, secret):
    expert = Visitor(api.url)
    return expert, expert.post("/console/expert", secret=secret)


def test_every_kind_of_task_from_the_request_to_a_published_policy(project, manager, provider):
    api, version = project.api, project.version(cases(2))
    runs = [version.run([answer, "no"], name=f"bot-{answer}")["id"] for answer in ("yes", "nay")]
    reply = {"message": MARKUP, "artifacts": [{"kind": "policy", "text": "Be kind."}]}
    model = provider.model(lambda call: json.dumps(reply))
    root = f"/console/projects/{project.key}/contributions"
    assert "bot-yes" in manager.html(f"{root}/new")
    link = manager.post(
        root,
        benchmark="main",
        title=MARKUP,
        objective="Help.",
        recipient="Specialist",
        cases=["c000"],
        run=runs[0],
        runs=runs,
        question="Which is kinder?",
        provider="local",
        model=model.name,
        questions="Fair? | Yes | No\nWhy?",
        tasks=["form", "case_review", "comparison", "interview", "chat"],
    )
    expert, opened = arrive(api, re.search(r"/console/expert#([^<]+)", link.text)[1])
    home, seen = opened.url.path, [opened.text]
    record = home.replace("/console", "/v1") + "/tasks/{}"

    def do(task, step, **fields):
        response = expert.post(f"{home}/tasks/{task}/{step}", **fields)
        assert response.status_code == 200, response.text
        seen.append(response.text)
        return response.text

    assert expert.post(f"{home}/tasks/1/answers", **{"answer:1": "Yes"}).status_code == 422
    do(1, "answers", **{"answer:1": ["", "No"], "answer:2": MARKUP})
    assert "Meets says-yes." in do(1, "finish")
    do(2, "answers", case="c000", comment="Curt.", **{"criterion:says-yes": "not_met"})
    assert "Which is kinder?" in do(2, "finish")
    do(3, "answers", case="c000", preferred="tie")
    do(3, "finish")
    do(4, "reply")
    (noted,) = api.get(record.format(4), wait=30)["artifacts"]
    assert "Be kind." in do(4, "artifacts", kind="case", text="Can I swap?", critical="true")
    do(4, "finish")
    do(5, "messages", text="Hello")
    api.get(record.format(5), wait=30)
    assert "Curt." in do(5, "finish")
    assert expert.post(f"{home}/tasks/6/finish").status_code == 409
    for artifact in api.get(record.format(6))["artifacts"]:
        do(6, f"artifacts/{artifact['id']}", decision="reject")
    do(6, f"artifacts/{noted['id']}", decision="confirm", kind="policy", text="Be warm.")
    assert "You have finished" in do(6, "finish")
    seen += [expert.html(f"{home}/tasks/{number}") for number in range(1, 7)]
    assert not re.search(f"bot-yes|bot-nay|{MARKUP}", "".join(seen))
    assert expert.get(root).status_code == expert.get(f"{home}/tasks/2/record").status_code == 404

    form = api.get(record.format("1/record"))["answers"][0]["answer"]
    assert form["answers"] == ["No", MARKUP]
    records = [manager.html(f"{home}/tasks/{number}/record") for number in range(1, 6)]
    assert "bot-nay" in records[2]
    assert MARKUP not in "".join([*records, manager.html(home)])
    assert "1 artifact waits" in manager.html(root)
    assert "Be warm." in manager.html(f"{root}/artifacts")
    decide = f"{root}/{noted['contribution_id']}/artifacts/{noted['id']}"
    assert manager.post(decide, decision="accept", key="quality").status_code == 409
    manager.post(decide, decision="accept", key="warmth", text="Be warm.")
    policy = api.get(f"{project.path}/policies/warmth")
    assert policy["statement"] == "Be warm."
    assert "edited_by" not in policy["provenance"]["origin"]
    assert "Accepted" in manager.html(f"{root}/artifacts", state="any")


def test_a_link_can_be_replaced_and_revoked(project, manager):
    project.version(cases(1))
    contribution = Contribution(project, [{"type": "case_review"}], ["c000"])
    home = f"/console/contributions/{contribution.id}"
    replaced = manager.post(f"{home}/invitation").text
    assert "does not work" in arrive(project.api, contribution.expert.token)[1].text

    expert, _ = arrive(project.api, re.search(r"/console/expert#([^<]+)", replaced)[1])
    assert "What would a good answer say?" in expert.html(f"{home}/tasks/1")
    assert home in expert.html("/console/expert")
    assert expert.post(f"{home}/cancel").status_code == 404
    manager.post(f"{home}/cancel")
    assert "withdrawn this request" in expert.html(home)
    manager.post(f"{home}/revoke")
    assert expert.get(home).status_code == 401


def test_a_manager_sees_what_a_proposal_changes_and_decides(project, manager):
    project.version(cases(1))
    editor, path = project.client("editor"), f"/console/projects/{project.key}/approvals"
    change = {"policies": [{"key": "quality", "statement": "Mind manners."}]}
    (proposed,) = editor.post(f"{project.path}/policies", change)["items"]
    assert "<del>quality</del><ins>manners</ins>" in manager.html(path)

    ruling = {"kind": "policies", "proposal": proposed["id"], "status": "approved"}
    assert Visitor(editor.url, editor.token).post(path, **ruling).status_code == 403
    assert "Nothing awaits approval" in manager.post(path, **ruling, note="Agreed.").text
    assert editor.get(f"{project.path}/policies/quality")["decisions"][-1]["note"] == "Agreed."


def test_a_manager_rewords_merges_and_rejects(project, manager):
    project.version(cases(1))
    contribution = Contribution(project, [{"type": "checkpoint"}])
    rubric = contribution.propose(1, "rubric", "Is rude.", unwanted=True)
    policy = contribution.propose(1, "policy", "Be exact.")
    example = contribution.propose(1, "case", "Can I swap?", expected="Yes.")
    contribution.finish(1)

    def decide(artifact, **fields):
        path = f"/console/projects/{project.key}/contributions/{contribution.id}/artifacts"
        return manager.post(f"{path}/{artifact['id']}", **fields)

    decide(rubric, decision="accept", key="rude", policy="quality", points="-2", text="Insults.")
    saved = project.api.get(f"{project.path}/rubrics/rude")
    assert (saved["criterion"], saved["points"]) == ("Insults.", -2)
    assert "edited_by" in saved["provenance"]["origin"]
    decide(policy, decision="merge", key="quality")
    assert project.api.get(f"{project.path}/policies/quality")["statement"] == "Be exact."
    assert "Nothing waits" in decide(example, decision="reject", key="swap", text="Hm.").text
    project.api.refused(404, "GET", f"{project.path}/cases/swap")


def test_a_manager_sets_a_check_a_scope_and_facets(project, manager):
    project.version(cases(2))
    contribution = Contribution(project, [{"type": "chat"}], ["c000"], interviewer=NOBODY)
    rubric = contribution.propose(1, "rubric", "Says 30 days.", cases=["c000"])
    example = contribution.propose(1, "case", "Can I swap?")
    contribution.finish(1)
    for artifact in (rubric, example):
        contribution.confirm(2, artifact)
    contribution.finish(2)

    def accept(artifact, **fields):
        path = f"/console/projects/{project.key}/contributions/{contribution.id}/artifacts"
        return manager.post(f"{path}/{artifact['id']}", decision="accept", key="new", **fields)

    scope = {"scoped": "true", "dimensions": "language = de\r\nlanguage=fr", "topics": "returns"}
    assert "not valid JSON" in accept(rubric, policy="quality", check="contains").text
    assert "language=de" in accept(rubric, **scope | {"dimensions": "de"}).text
    check = '{"type": "contains", "value": "30"}'
    assert accept(rubric, policy="quality", check=check, **scope).is_success
    assert accept(example, **scope, state="any").url.params["state"] == "any"
    saved = project.api.get(f"{project.path}/rubrics/new")
    assert (saved["check"]["value"], saved["applies_to"]["cases"]) == ("30", None)
    for facets in (saved["applies_to"], project.api.get(f"{project.path}/cases/new")["facets"]):
        assert (facets["dimensions"], facets["topics"]) == ({"language": ["de", "fr"]}, ["returns"])


def test_a_long_checkpoint_opens_at_the_first_undecided_suggestion(project):
    contribution = Contribution(project, [{"type": "chat"}], interviewer=NOBODY)
    proposed = [contribution.propose(1, "policy", f"Rule {n}.") for n in range(21)]
    contribution.finish(1)
    expert, _ = arrive(project.api, contribution.expert.token)
    path = f"/console/contributions/{contribution.id}/tasks/2"
    assert "1 to 20 of 21 suggestions" in expert.html(path)
    for artifact in proposed[:20]:
        contribution.confirm(2, artifact)
    assert "21 to 21 of 21 suggestions" in expert.html(path)
    changed = expert.post(f"{path}/artifacts/{proposed[0]['id']}", decision="reject", part=1)
    assert "1 to 20 of 21 suggestions" in changed.text
