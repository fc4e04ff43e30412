import json
import re
from html import escape

import pytest

from tests.support.api import SAYS_YES, case, cases
from tests.support.console import Visitor
from tests.support.experts import Contribution

pytestmark = pytest.mark.workflows

MARKUP = "<b id=planted>"
NOBODY = {"provider": "local", "model": "never-called"}


@pytest.fixture
def manager(project):
    return Visitor(project.api.url, project.client("manager").token)


def arrive(api, secret):
    expert = Visitor(api.url)
    return expert, expert.post("/console/expert", secret=secret)


def text_of(html):
    return " ".join(re.sub(r"<[^>]+>", " ", html).split())


def on(card, **fields):
    return {f"{card}.{name}": value for name, value in fields.items()}


def decide(manager, project, artifact, decision, query="", **fields):
    card = on(artifact["id"], contribution=artifact["contribution_id"], **fields)
    path = f"/console/projects/{project.key}/contributions/artifacts{query}"
    return manager.post(path, **card, **{decision: artifact["id"]})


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

    def press(task, **fields):
        response = expert.post(f"{home}/tasks/{task}", **fields)
        assert response.status_code == 200, response.text
        seen.append(response.text)
        return response.text

    assert expert.post(f"{home}/tasks/1", do="save", **{"answer:1": "Yes"}).status_code == 422
    answers = {"answer:1": ["", "No"], "answer:2": MARKUP}
    press(1, do="save", **answers)
    assert "Meets says-yes." in press(1, do="finish", **answers)
    marks = {"case": "c000", "comment": "Curt.", "criterion:says-yes": "not_met"}
    assert "Which is kinder?" in press(2, do="finish", **marks)
    press(3, do="finish", case="c000", preferred="tie")
    press(4, do="reply")
    (noted,) = api.get(record.format(4), wait=30)["artifacts"]
    example = on("new", kind="case", text="Can I swap?", critical="true")
    assert "Be kind." in press(4, do="add", **example)
    press(4, do="finish")
    press(5, do="send", message="Hello")
    api.get(record.format(5), wait=30)
    assert "Curt." in press(5, do="finish")
    assert expert.post(f"{home}/tasks/6", do="finish").status_code == 409
    for artifact in api.get(record.format(6))["artifacts"]:
        press(6, leave_out=artifact["id"])
    press(6, keep=noted["id"], **on(noted["id"], kind="policy", text="Be warm."))
    assert "You have finished" in press(6, do="finish")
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
    assert decide(manager, project, noted, "accept", key="quality").status_code == 409
    decide(manager, project, noted, "accept", key="warmth", text="Be warm.")
    policy = api.get(f"{project.path}/policies/warmth")
    assert policy["statement"] == "Be warm."
    assert "edited_by" not in policy["provenance"]["origin"]
    assert "Accepted" in manager.html(f"{root}/artifacts", state="any")


def test_an_expert_sees_every_turn_of_a_long_conversation_as_text(project):
    roles = ["user", "assistant", MARKUP] * 40
    turns = [{"role": role, "content": f"{MARKUP} {n}."} for n, role in enumerate(roles)]
    project.version([{"key": "c000", "content": {"input": turns}}])
    contribution = Contribution(project, [{"type": "case_review"}], ["c000"])
    expert, _ = arrive(project.api, contribution.expert.token)

    html = expert.html(f"/console/contributions/{contribution.id}/tasks/1")
    assert MARKUP not in html
    speakers = ["Person", "AI", escape(MARKUP)] * 40
    said = " ".join(f"{speaker} {escape(MARKUP)} {n}." for n, speaker in enumerate(speakers))
    assert said in text_of(html)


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
    ended = expert.get(home)
    assert ended.status_code == 401
    assert "This link does not work" in ended.text
    assert "Sign in" not in ended.text


def test_a_manager_sees_what_a_proposal_changes_and_decides(project, manager):
    project.version(cases(1))
    editor, path = project.client("editor"), f"/console/projects/{project.key}/approvals"
    change = {"policies": [{"key": "quality", "statement": "Mind manners."}]}
    (proposed,) = editor.post(f"{project.path}/policies", change)["items"]
    assert "<del>quality</del><ins>manners</ins>" in manager.html(path)

    ruling = on(proposed["id"], kind="policies", note="Agreed.") | {"approve": proposed["id"]}
    assert Visitor(editor.url, editor.token).post(path, **ruling).status_code == 403
    assert "Nothing awaits approval" in manager.post(path, **ruling).text
    assert editor.get(f"{project.path}/policies/quality")["decisions"][-1]["note"] == "Agreed."


def test_a_manager_rewords_merges_and_rejects(project, manager):
    project.version(cases(1))
    contribution = Contribution(project, [{"type": "checkpoint"}])
    rubric = contribution.propose(1, "rubric", "Is rude.", unwanted=True)
    policy = contribution.propose(1, "policy", "Be exact.")
    example = contribution.propose(1, "case", "Can I swap?", expected="Yes.")
    contribution.finish(1)

    wording = {"points": "-2", "text": "Insults."}
    decide(manager, project, rubric, "accept", key="rude", policy="quality", **wording)
    saved = project.api.get(f"{project.path}/rubrics/rude")
    assert (saved["criterion"], saved["points"]) == ("Insults.", -2)
    assert "edited_by" in saved["provenance"]["origin"]
    preview = decide(manager, project, policy, "merge", key="quality").text
    previewed = re.search(r'previewed" value="([^"]+)', preview)[1]
    decide(manager, project, policy, "merge", key="quality", previewed=previewed)
    assert project.api.get(f"{project.path}/policies/quality")["statement"] == "Be exact."
    assert "Nothing waits" in decide(manager, project, example, "reject", key="swap").text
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
        return decide(manager, project, artifact, "accept", key="new", **fields)

    scope = {"scoped": "true", "dimensions": "language = de\r\nlanguage=fr", "topics": "returns"}
    unusable = accept(rubric, policy="quality", check="regex", check_pattern="(")
    assert f'data-at="{rubric["id"]}.check_pattern"' in unusable.text
    assert "language=de" in accept(rubric, **scope | {"dimensions": "de"}).text
    assert "no approved Topic Group" in accept(rubric, **scope, topic_groups="typo").text
    check = {"check": "contains", "check_value": "30"}
    assert accept(rubric, policy="quality", **check, **scope).is_success
    assert "Says 30 days." in accept(example, **scope, query="?state=any").text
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
    changed = expert.post(path, leave_out=proposed[0]["id"], part=1)
    assert "1 to 20 of 21 suggestions" in changed.text


def test_turning_the_page_of_a_checkpoint_keeps_a_rewording_and_decides_nothing_else(project):
    contribution = Contribution(project, [{"type": "chat"}], interviewer=NOBODY)
    first, second, *_ = [contribution.propose(1, "policy", f"Rule\r\n{n}.") for n in range(21)]
    contribution.finish(1)
    expert, _ = arrive(project.api, contribution.expert.token)
    cards = on(first["id"], kind="policy", text="Better.")
    cards |= on(second["id"], kind="policy", text="Rule\r\n1.")
    turned = expert.post(f"/console/contributions/{contribution.id}/tasks/2", turn_to=2, **cards)
    assert "21 to 21 of 21 suggestions" in turned.text
    reworded, untouched, *_ = contribution.screen(2)["artifacts"]
    assert (reworded["current"]["text"], untouched["state"]) == ("Better.", "proposed")


def test_a_record_names_revisions_and_shows_what_the_expert_saw(project, manager):
    version = project.version(cases(1))
    runs = [
        version.run([f"Reply {n}"], candidate={"name": "assistant", "revision": f"v{n % 3}"})["id"]
        for n in (1, 2, 4)
    ]
    project.publish("comparison_directions", [{"key": "kind", "question": "Which is kinder?"}])
    tasks = [{"type": "comparison", "runs": r, "direction": "kind"} for r in (runs[:2], runs[::2])]
    asked = Contribution(project, [*tasks, {"type": "case_review", "run": runs[0]}], ["c000"])
    left = asked.screen(1)["item"]["responses"][0]["response"][-1]
    for number in (1, 2):
        asked.answer(number, case="c000", preferred="left")
        asked.finish(number)
    asked.answer(3, case="c000", criteria={"says-yes": "not_met"})

    path = f"/console/contributions/{asked.id}/tasks/{{}}/record"
    revisions, reruns, review = (text_of(manager.html(path.format(n))) for n in (1, 2, 3))
    assert f"assistant@v{left} was preferred on 1 Case" in revisions
    assert f"Answer A assistant@v{left} Reply {left}" in revisions
    assert "Which is kinder?" in revisions
    assert "assistant@v1, Run 2 of 2 was preferred" in reruns
    for seen in ("Question c000", "Reply 1", "Meets says-yes. says-yes Not met"):
        assert seen in review


def test_a_manager_sees_what_holds_a_contribution_up(project, manager, provider, server):
    model = provider.model(lambda call: "No JSON.")
    interviewer = {"provider": "local", "model": model.name}
    asked = Contribution(project, [{"type": "interview"}], interviewer=interviewer)
    home = f"/console/contributions/{asked.id}"

    def is_shown(state):
        pages = (home, f"/console/projects/{project.key}/contributions")
        return all(f">{state}<" in manager.html(page) for page in pages)

    assert is_shown("Open")
    assert asked.say(1, "Hello")["conversation"]["state"] == "failed"
    assert is_shown("Interview stuck")
    server.sql("UPDATE tokens SET expires_at = now() WHERE contribution = $1", asked.id)
    assert is_shown("Link expired")
    manager.post(f"{home}/invitation")
    assert "The link will still show the finished Tasks" in manager.html(home)
    manager.post(f"{home}/revoke")
    assert is_shown("Link revoked")
    assert "Revoke the link" not in manager.html(home)


def test_an_expert_who_is_signed_out_is_sent_to_their_link(project):
    asked = Contribution(project, [{"type": "checkpoint"}])
    expert, opened = arrive(project.api, asked.expert.token)
    assert "Open the link that you were sent" in expert.post("/console/sign-out").text
    assert "open that link again" in expert.html(opened.url.path)


def test_approvals_show_whole_values_and_past_decisions(project, manager):
    project.version(cases(1))
    editor, path = project.client("editor"), f"/console/projects/{project.key}/approvals"
    change = SAYS_YES | {"policy": "quality", "criterion": "Meets says-yes.", "points": 2}
    (proposed,) = editor.post(f"{project.path}/rubrics", {"rubrics": [change]})["items"]
    assert "Points 1 → 2 " in text_of(manager.html(path))
    assert "Nothing has been decided" in manager.html(f"{path}/decided")
    manager.post(path, reject=proposed["id"], **on(proposed["id"], kind="rubrics", note=MARKUP))
    decided = manager.html(f"{path}/decided")
    assert "says-yes Rejected Revision 2 by token:editor · rejected by token:manager" in text_of(
        decided
    )
    assert escape(MARKUP) in decided


def test_reconcile_says_when_a_rubric_would_need_a_judge(project, manager, provider):
    project.version(cases(1))
    asked = Contribution(project, [{"type": "checkpoint"}])
    asked.propose(1, "rubric", "Is kind.")
    asked.finish(1)
    path = f"/console/projects/{project.key}/contributions/artifacts"
    assert "needs an AI judge" in manager.html(path)
    project.version(cases(1), judge=provider.model(lambda call: "").settings())
    assert "needs an AI judge" not in manager.html(path)


def test_a_case_that_is_named_by_key_is_the_chosen_versions(project, manager):
    first = project.version(cases(1))
    run = first.run(["yes"])
    project.version([case("c000", reference="Edited.")])
    request = {"title": "Tone", "objective": "Help.", "recipient": "Editor", "run": run["id"]}
    request |= {"benchmark": "main", "version_id": first.id, "tasks": "case_review"}
    path = f"/console/projects/{project.key}/contributions"
    assert "Send this link" in manager.post(path, **request, more_cases="c000").text


def test_a_merge_into_a_case_previews_its_reference(project, manager):
    project.version([case("c000", reference="No.")])
    asked = Contribution(project, [{"type": "checkpoint"}])
    example = asked.propose(1, "case", "Can I swap?", expected="Yes.")
    asked.finish(1)
    preview = decide(manager, project, example, "merge", key="c000").text
    assert "Reference No. → Yes." in text_of(preview)
    assert project.api.get(f"{project.path}/cases/c000")["reference"] == "No."
