"""No button on an expert's or a manager's page loses what was entered, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.api import SAYS_YES, case, cases
from tests.support.experts import Contribution

pytestmark = pytest.mark.browser

chromium, tab = browser.chromium, browser.tab

NOBODY = {"provider": "local", "model": "never-called"}


@pytest.fixture(params=[True, False], ids=["scripts", "no scripts"])
def visit(request, tab):
    def open_page(path, *token):
        page = tab(*token, java_script_enabled=request.param)
        page.goto(path)
        return page

    open_page.has_scripts = request.param
    return open_page


def open_task(visit, asked, number):
    return visit(f"/console/contributions/{asked.id}/tasks/{number}", asked.expert.token)


def press(part, name):
    """Wait for the answer too, which is always a page with a new form."""
    page = getattr(part, "page", part)
    key = page.locator("main [name=form_key]").input_value()
    part.get_by_role("button", name=name, exact=True).click()
    expect(page.locator(f"[value='{key}']")).to_have_count(0)
    page.wait_for_load_state()


def mark(page, criterion, choice):
    return page.get_by_role("group", name=criterion).get_by_label(choice, exact=True)


def suggest(page, text):
    page.get_by_text("Add a suggestion of your own").click()
    page.locator(".draft").get_by_label("In your own words").fill(text)


def card(page, text):
    return page.locator("section.panel", has_text=text)


def test_marks_outlast_a_suggestion_a_refusal_another_example_and_finishing(visit, project):
    run = project.version(cases(2), [SAYS_YES, SAYS_YES | {"key": "other"}]).run(["yes", "no"])
    asked = Contribution(project, [{"type": "case_review", "run": run["id"]}], ["c000", "c001"])
    page = open_task(visit, asked, 1)
    mark(page, "Meets says-yes.", "No").check()
    page.get_by_label("Anything to add?").fill("Curt")
    suggest(page, "Be kind.")
    press(page, "Add it")
    expect(page.locator("#suggestions")).to_contain_text("Be kind.")
    page.get_by_role("button", name="Example 2").click()
    expect(page.get_by_text("Answer each question about this example first")).to_be_visible()
    expect(mark(page, "Meets says-yes.", "No")).to_be_checked()

    mark(page, "Meets other.", "Yes").check()
    press(page, "Example 2")
    for criterion in ("Meets says-yes.", "Meets other."):
        mark(page, criterion, "Yes").check()
    press(page, "Save and continue")
    mark(page, "Meets other.", "Not sure").check()
    press(page, "Finish this step")
    first, second = (asked.screen(1, case=key)["answer"] for key in ("c000", "c001"))
    assert (first["criteria"], first["comment"]) == (
        {"says-yes": "not_met", "other": "met"},
        "Curt",
    )
    assert second["criteria"] == {"says-yes": "met", "other": "unsure"}
    assert [a["current"]["text"] for a in asked.screen(2)["artifacts"]] == ["Be kind."]


def test_an_untouched_tab_does_not_put_back_what_it_shows(visit, project):
    run = project.version(cases(1), [SAYS_YES]).run(["yes"])
    asked = Contribution(project, [{"type": "case_review", "run": run["id"]}], ["c000"])
    asked.answer(1, case="c000", criteria={"says-yes": "met"})
    asked.propose(1, "policy", "Old.")
    page = open_task(visit, asked, 1)
    asked.answer(1, case="c000", criteria={"says-yes": "not_met"})
    press(page, "Finish this step")
    assert asked.screen(1)["answer"]["criteria"] == {"says-yes": "not_met"}

    press(page, "Keep it")
    (artifact,) = asked.screen(2)["artifacts"]
    asked.confirm(2, artifact, edited={"kind": "policy", "text": "New."})
    press(page, "Send to the team")
    assert project.api.all(f"{project.path}/artifacts")[0]["current"]["text"] == "New."


def test_a_step_that_is_not_open_leads_to_the_others(visit, project):
    asked = Contribution(project, [{"type": "chat"}], interviewer=NOBODY)
    page = open_task(visit, asked, 2)
    expect(page.locator("main")).not_to_contain_text("task_waiting")
    page.get_by_role("link", name="See your steps").click()
    expect(page).to_have_url(re.compile(f"{asked.id}$"))


def test_rewordings_and_a_suggestion_reach_the_team(visit, project):
    asked = Contribution(project, [{"type": "chat"}], interviewer=NOBODY)
    for text in ("First.", "Second.", "Third."):
        asked.propose(1, "rubric", text, critical=True)
    asked.finish(1)
    page = open_task(visit, asked, 2)
    for text in ("First.", "Second."):
        card(page, text).get_by_text("Reword it").click()
        card(page, text).get_by_label("In your own words").fill(f"{text}\nMore.")
    card(page, "Second.").get_by_label("is worthless").uncheck()
    suggest(page, "Fourth.")
    press(card(page, "First."), "Keep it")
    press(card(page, "Third."), "Leave it out")
    press(card(page, "Second."), "Keep it")
    card(page, "First.").get_by_text("Reword it").click()
    card(page, "First.").get_by_label("In your own words").fill("First, again.")
    press(page, "Send to the team")
    sent = [artifact["current"] for artifact in project.api.all(f"{project.path}/artifacts")]
    assert [(draft["text"], draft["critical"]) for draft in sent] == [
        ("First, again.", True),
        ("Second.\nMore.", False),
        ("Fourth.", False),
    ]


def test_finishing_sends_an_unsent_message_first(visit, project, provider):
    model = provider.model(lambda call: json.dumps({"message": "Noted.", "artifacts": []}))
    interviewer = {"provider": "local", "model": model.name}
    asked = Contribution(project, [{"type": "chat"}], interviewer=interviewer)
    page = open_task(visit, asked, 1)
    page.get_by_label("Your message").fill("One more thing.")
    suggest(page, "Be kind.")
    press(page, "Add it")
    press(page, "Finish this step")
    screen = asked.screen(1, wait=30)
    said = [turn["text"] for turn in screen["conversation"]["messages"]]
    assert (said, screen["state"]) == (["One more thing.", "Noted."], "ready")


def submitted(project, *drafts):
    asked = Contribution(project, [{"type": "checkpoint"}])
    for kind, text in drafts:
        asked.propose(1, kind, text)
    asked.finish(1)
    return f"/console/projects/{project.key}/contributions/artifacts"


def test_reconciling_one_card_keeps_the_others(visit, project):
    project.version(cases(1))
    page = visit(submitted(project, ("policy", "Be kind."), ("rubric", "Greets.")))
    policy, rubric = card(page, "Be kind."), card(page, "Greets.")
    rubric.get_by_label("Key:").fill("greets")
    rubric.get_by_label("Under the Policy").fill("kindness")
    rubric.get_by_text("Reword, or add a note").click()
    rubric.get_by_label("Points").fill("3")
    policy.get_by_label("Key:").fill("quality")
    policy.get_by_role("button", name="Accept").click()
    expect(page.get_by_text("Merge into it, or choose a new key")).to_be_visible()
    policy.get_by_label("Key:").fill("kindness")
    press(policy, "Accept")
    expect(rubric.get_by_label("Points")).to_be_visible()
    press(rubric, "Accept")
    saved = project.api.get(f"{project.path}/rubrics/greets")
    assert (saved["policy"], saved["points"]) == ("kindness", 3)


def test_a_merge_changes_only_what_was_previewed(visit, project):
    gate = SAYS_YES | {"policy": "quality", "criterion": "Agrees.", "gate": True}
    project.version(cases(1), [gate])
    page = visit(submitted(project, ("rubric", "Says yes.")))
    page.get_by_label("Key:").fill("says-yes")
    press(page, "Preview a merge")
    expect(page.get_by_text("This removes the check of a gate")).to_be_visible()
    expect(page.get_by_text("needs an AI judge")).to_be_visible()

    project.publish("rubrics", [gate | {"points": 5}])
    press(page, "Merge")
    expect(page.get_by_text("nothing was merged yet")).to_be_visible()
    page.get_by_label("Keep the check").check()
    press(page, "Merge")
    saved = project.api.get(f"{project.path}/rubrics/says-yes")
    assert (saved["number"], saved["criterion"], saved["points"]) == (3, "Says yes.", 5)
    assert saved["check"]["value"] == "yes"


def test_deciding_on_a_proposal_keeps_the_notes_on_the_others(visit, project):
    policies = [{"key": key, "statement": f"Be {key}."} for key in ("kind", "brief")]
    project.client("editor").post(f"{project.path}/policies", {"policies": policies})
    page = visit(f"/console/projects/{project.key}/approvals")
    card(page, "Be brief.").get_by_label("Note").fill("Too vague.")
    press(card(page, "Be kind."), "Approve")
    press(card(page, "Be brief."), "Reject")
    (decision,) = project.api.get(f"{project.path}/policies/brief")["decisions"]
    assert decision["note"] == "Too vague."


def test_changing_the_version_keeps_the_request(visit, project):
    first = project.version(cases(1))
    run = project.version([case("c000", reference="Edited."), case("c001")]).run(["yes", "no"])
    page = visit(f"/console/projects/{project.key}/contributions/new")
    typed = {"Title": "Tone", "Expert's name": "Editor", "Objective": "Help,\nplease."}
    for label, text in typed.items():
        page.get_by_label(label).fill(text)
    for key in ("c000", "c001"):
        page.get_by_role("checkbox", name=key).check()
    page.get_by_label("Responses to review").select_option(run["id"])
    page.get_by_role("checkbox", name="Your own questions").check()
    page.locator("[name=questions]").fill("Fair?")
    page.locator("[name=version_id]").select_option(first.id)
    if not visit.has_scripts:
        press(page, "Choose")

    expect(page.get_by_text("belong to another Version")).to_be_visible()
    for label, text in (typed | {"Other Cases": "c001"}).items():
        expect(page.get_by_label(label)).to_have_value(text)
    expect(page.get_by_role("checkbox", name="c000")).to_be_checked()
    press(page, "Create the link")
    (asked,) = project.api.all(f"{project.path}/benchmarks/main/contributions")
    form = project.api.get(f"/v1/contributions/{asked['id']}/tasks/1")
    assert (form["questions"][0]["prompt"], len(form["cases"])) == ("Fair?", 2)
    assert form["item"]["case"]["key"] == "c000"


def test_leaving_a_page_with_unsaved_entries_asks_first(tab, project):
    asked = Contribution(project, [{"type": "checkpoint"}])
    # A second page of the same browser, since the first fails the test on any dialog.
    page = tab(asked.expert.token).context.new_page()
    dialogs = []
    page.on("dialog", lambda dialog: (dialogs.append(dialog.type), dialog.dismiss()))
    page.goto(f"/console/contributions/{asked.id}/tasks/1")
    suggest(page, "Be kind.")
    with page.expect_event("dialog"):
        page.get_by_role("link", name="Returns").click(no_wait_after=True)
    press(page, "Add it")
    page.get_by_role("link", name="Returns").click()
    expect(page.get_by_text("What this is for")).to_be_visible()
    assert dialogs == ["beforeunload"]


def test_going_back_to_a_version_brings_back_its_runs(tab, project):
    first = project.version(cases(1))
    second = project.version(cases(2))
    runs = [second.run(["yes", "no"])["id"] for _ in range(3)]
    page = tab()
    page.goto(f"/console/projects/{project.key}/contributions/new")
    page.get_by_label("Responses to review").select_option(runs[1])
    page.get_by_role("checkbox", name="Comparison").check()
    page.get_by_label("The other Run").select_option(runs[0])
    for version, notices in ((first, 1), (second, 0)):
        page.locator("[name=version_id]").select_option(version.id)
        expect(page.get_by_text("belong to another Version")).to_have_count(notices)
    expect(page.get_by_label("Responses to review")).to_have_value(runs[1])
    expect(page.get_by_role("checkbox", name="Comparison")).to_be_checked()
    expect(page.get_by_label("The other Run")).to_have_value(runs[0])
