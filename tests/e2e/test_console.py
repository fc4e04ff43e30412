"""The console, in Chromium."""

import json
import re

import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.api import SAYS_YES, case, cases, new_key
from tests.support.provider import verdict

pytestmark = pytest.mark.browser

chromium, tab = browser.chromium, browser.tab

MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>\"'><b id=planted>"


def cells(page, key):
    return page.locator("tbody tr", has=page.get_by_role("link", name=key)).locator("td")


def test_from_the_matrix_to_a_case_and_its_correction(tab, project):
    version = project.version(cases(4))
    version.run(["yes, within 30 days", "yes", "no", RuntimeError("Timed out")], name="old")
    new = version.run(["aye, within 30 days", "yes", "yes"], name="new")
    page = tab()
    page.goto(f"/console/projects/{project.key}")
    page.get_by_role("link", name="main").click()
    page.get_by_role("link", name="Matrix", exact=True).click()

    expect(cells(page, "c000")).to_contain_text(["Pass", "Fail"])
    expect(cells(page, "c003")).to_contain_text(["Execution failed", "Missing"])
    expect(page.get_by_text("3 of 4 scored")).to_have_count(2)

    page.locator("summary", has_text="Filter").click()
    page.get_by_label("Regressed").check()
    page.get_by_role("button", name="Apply").click()
    expect(page.get_by_role("status")).to_contain_text("Filtered: 1 of 4 Cases")
    assert "regressed=true" in page.url
    page.get_by_role("link", name="c000").click()

    expect(page.get_by_text("Question c000")).to_be_visible()
    expect(page.locator("mark")).to_have_text(["yes", "aye"])
    judgment = page.locator("#rubric-says-yes td").last
    judgment.get_by_text("Correct judgment").press("Enter")
    judgment.get_by_label("Reason").fill("Aye is yes.\nAsk any sailor.")
    judgment.get_by_role("button", name="Save correction").press("Enter")

    expect(judgment).to_contain_text(re.compile(r"Pass\s*corrected by admin"))
    judgment.get_by_text("History").click()
    expect(judgment.get_by_role("listitem")).to_contain_text(re.compile(r"Fail\s*originally"))
    result = project.api.get(f"/v1/trials/{new['trials'][0]['id']}/results/c000")
    (correction,) = result["judgments"][0]["corrections"]
    assert correction["reason"] == "Aye is yes.\nAsk any sailor."
    page.get_by_role("navigation", name="Version").get_by_role("link", name="Matrix").click()
    expect(cells(page, "c000")).to_contain_text(["Pass", "Pass"])


def test_markup_stays_text(tab, project, provider):
    model = provider.model(lambda call: verdict(True, MARKUP))
    turns = [{"role": "user", "content": MARKUP}]
    marked = case(MARKUP, reference={MARKUP: MARKUP}, facets={"topics": [MARKUP]})
    version = project.version(
        [marked | {"content": {"input": turns}}],
        [{"key": "kind", "criterion": MARKUP}],
        judge=model.settings(),
        note=MARKUP,
    )
    project.api.patch(project.path, {"name": MARKUP})
    for response in (MARKUP, f"{MARKUP} again"):
        version.run({MARKUP: response}, candidate={"name": MARKUP, "revision": new_key()})
    page, root = tab(), f"/console/versions/{version.id}"
    for path in ("", "/runs", "/arena", "/comparison", "/matrix?group_by=topic", "/matrix"):
        page.goto(root + path)
        expect(page.locator("main")).to_contain_text(MARKUP[:40])
        expect(page.locator("main img, main script, #planted")).to_have_count(0)
    page.get_by_role("link", name=MARKUP).click()
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)
    expect(page.locator(".rationale")).to_have_text([MARKUP, MARKUP])
    expect(page.locator("tbody tr").first.locator(".text")).to_have_text(
        [MARKUP, f"{MARKUP} again"]
    )
    expect(page.locator("main img, main script, #planted")).to_have_count(0)
    page.goto(f"/console/projects/{project.key}")
    expect(page.get_by_role("heading", level=1)).to_have_text(MARKUP)


def test_the_run_list_follows_an_evaluation(tab, project):
    version = project.version(cases(2), [SAYS_YES])
    receipt = version.submit(["yes"], "streaming")
    page = tab()
    page.goto(f"/console/versions/{version.id}/runs")
    expect(page.get_by_text("1 of 2 received")).to_be_visible()
    page.get_by_role("checkbox").check()
    project.api.post(receipt["links"]["complete"], {"allow_partial": True})
    expect(page.get_by_text("Completed", exact=True)).to_be_visible()
    expect(page.get_by_role("checkbox")).to_be_checked()


def test_the_printed_link_signs_in_once(tab, server):
    (link,) = re.findall(r"http\S+/console/sign-in#\S+", server.log.read_text())
    secret = link.partition("#")[2]
    first, second = tab(None), tab(None)
    second.goto(link)
    first.goto(link)
    first.get_by_role("button", name="Continue").click()
    expect(first.get_by_role("heading", name="Projects", exact=True)).to_be_visible()
    second.get_by_role("button", name="Continue").click()
    expect(second.get_by_role("alert")).to_contain_text("has been used")
    assert server.log.read_text().count(secret) == 1


def choose_file(page, content):
    file = {"name": "results.csv", "mimeType": "text/csv", "buffer": content.encode()}
    page.get_by_label("Results file").set_input_files(file)


def test_a_file_is_chosen_once_then_mapped_and_imported(tab, project):
    version = project.version(cases(3))
    page = tab()
    page.goto(f"/console/versions/{version.id}/import")
    choose_file(page, "ticket,said\nc000,yes\nc001,<b id=planted>no\n")
    page.get_by_role("combobox", name="Case key or id").select_option("ticket")
    expect(page.get_by_role("alert")).to_contain_text("the responses")
    page.get_by_role("combobox", name="Response").select_option("said")
    expect(page.get_by_role("status")).to_contain_text("2 of 3")
    expect(page.get_by_role("cell", name="<b id=planted>no")).to_be_visible()

    confirm = page.get_by_role("button", name="Import and evaluate")
    expect(confirm).to_be_disabled()
    page.get_by_label("Import anyway").press("Space")
    expect(confirm).to_be_enabled()
    expect(page.get_by_label("Import anyway")).to_be_focused()
    page.get_by_label("Candidate", exact=True).fill("{bot")
    confirm.press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("JSON")
    assert not project.api.all(f"{version.path}/runs")

    page.get_by_label("Candidate", exact=True).fill("bot")
    confirm.press("Enter")
    page.wait_for_url("**/runs")
    (run,) = project.api.all(f"{version.path}/runs")
    assert run["mapping"]["response_column"] == "said"
    project.api.wait(run["trials"][0]["id"])
    page.goto(f"/console/versions/{version.id}/matrix")
    for key, outcome in {"c000": "Pass", "c001": "Fail", "c002": "Missing"}.items():
        expect(cells(page, key)).to_contain_text([outcome])


def test_an_experts_contribution_becomes_a_policy(tab, project, provider, server):
    run = project.version(cases(1)).run([MARKUP], name="hidden-bot")
    reply = {"message": MARKUP, "artifacts": [{"kind": "policy", "text": "Be brief."}]}
    model = provider.model(lambda call: json.dumps(reply))
    manager, expert = tab(), tab(None)
    manager.goto(f"/console/projects/{project.key}/contributions/new")
    for label, text in {"Title": "Tone", "Expert's name": "Editor", "Objective": "Help."}.items():
        manager.get_by_label(label).fill(text)
    manager.get_by_label("c000").check()
    manager.get_by_label("Responses to review").select_option(run["id"])
    manager.get_by_role("checkbox", name="Interview").check()
    manager.get_by_label("Interviewer's provider").select_option("local")
    manager.get_by_label("Interviewer's model").fill(model.name)
    manager.get_by_role("button", name="Create the link").click()
    link = manager.locator("#link").inner_text()

    def press(name):
        with expert.expect_navigation():
            expert.get_by_role("button", name=name).press("Enter")

    expert.goto(link)
    press("Continue")
    expert.get_by_role("link", name="Start").press("Enter")
    expect(expert.get_by_text(MARKUP)).to_be_visible()
    expect(expert.locator("body")).not_to_contain_text("hidden-bot")
    expert.get_by_label("No", exact=True).press("Space")
    press("Save and continue")
    press("Finish this step")
    press("Let the assistant begin")
    expect(expert.get_by_text(MARKUP)).to_be_visible()
    press("Finish this step")
    expert.get_by_text("Reword it").press("Enter")
    expert.get_by_role("textbox", name="In your own words").fill("Be brief,\nand kind.")
    press("Keep my wording")
    press("Send to the team")
    expect(expert.get_by_role("status")).to_contain_text("You have finished")
    assert link.partition("#")[2] not in server.log.read_text()

    manager.goto(f"/console/projects/{project.key}/contributions")
    manager.get_by_role("link", name="1 artifact waits").click()
    manager.get_by_label("Key:").fill("brevity")
    manager.get_by_role("button", name="Accept").click()
    expect(manager.get_by_text("Nothing waits for a manager")).to_be_visible()
    policy = project.api.get(f"{project.path}/policies/brevity")
    assert policy["statement"] == "Be brief,\nand kind."
    assert policy["provenance"]["origin"]["expert"] == "Editor"
    assert "edited_by" not in policy["provenance"]["origin"]


def test_the_agent_task_follows_its_form(tab, project):
    first, second = project.version(cases(1)), project.version(cases(2))
    run = first.run(["no"])
    page = tab(permissions=["clipboard-read", "clipboard-write"])
    page.goto(f"/console/versions/{first.id}/agent-task")
    page.get_by_label("says-yes").check()
    page.get_by_role("combobox", name="Reference Run").select_option(run["id"])
    expect(page.locator("#task-text")).to_contain_text(run["id"])
    page.get_by_role("button", name="Copy").click()
    expect(page.get_by_role("button", name="Copied")).to_be_visible()
    assert "Meets says-yes." in page.evaluate("navigator.clipboard.readText()")

    page.locator("[name=version_id]").select_option(second.id)
    expect(page.locator("#task-text")).to_contain_text(second.id)
    expect(page.get_by_label("says-yes")).not_to_be_checked()
    expect(page.get_by_role("combobox", name="Reference Run")).to_have_value("")
