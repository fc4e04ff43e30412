"""Starting a Project and editing its Cases, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support import accessibility, browser
from tests.support.api import case, new_key

pytestmark = pytest.mark.browser

chromium, tab, require_accessible = browser.chromium, browser.tab, accessibility.require_accessible

ROWS = b"ticket,said,answer,language\nt1,Where is my tent?,Soon,en\nt2,Wo ist es?,Bald,de\n"


def press(page, name):
    page.wait_for_load_state()
    page.get_by_role("button", name=name, exact=True).press("Enter")


def test_a_project_gets_its_cases_from_a_file_and_a_form(api, tab, require_accessible):
    page, key = tab(), new_key()
    page.goto("/console/new-project")
    page.get_by_role("textbox", name="Name", exact=True).fill(key)
    press(page, "Create Project")
    page.wait_for_url(f"**/{key}")
    require_accessible(page)
    page.get_by_role("link", name="Create a Benchmark").press("Enter")
    page.get_by_role("textbox", name="Name", exact=True).fill("Main")
    press(page, "Create Benchmark")

    page.wait_for_url("**/case-imports?*")
    file = {"name": "cases.csv", "mimeType": "text/csv", "buffer": ROWS}
    page.get_by_label("File of Cases").set_input_files(file)
    page.locator("[name=input_column]").select_option("said")
    page.get_by_role("heading", name="Preview of").wait_for()
    page.locator("[name=key_column]").select_option("ticket")
    page.get_by_role("rowheader", name="t1").wait_for()
    require_accessible(page)
    press(page, "Import Cases")
    expect(page.get_by_role("status")).to_contain_text("2 Cases were created")

    page.wait_for_load_state()
    page.get_by_label("Tick t2").press("Space")
    page.get_by_label("Value", exact=True).fill("delivery")
    press(page, "Add label")
    expect(page.get_by_role("status")).to_contain_text("1 Case was updated")
    require_accessible(page)

    page.get_by_role("link", name="New Case").press("Enter")
    page.get_by_label("Key (optional)").fill("t1")
    page.get_by_label("Input", exact=True).fill("Hello")
    for text in ("How can I help?", "My tent leaks."):
        press(page, "Add a turn to the input")
        page.keyboard.type(text)
    page.get_by_label("delivery").check()
    press(page, "Save Case")
    expect(page.get_by_role("alert")).to_contain_text("exists already")
    require_accessible(page)
    page.get_by_label("Key (optional)").fill("t3")
    press(page, "Save Case")
    expect(page.get_by_role("status")).to_contain_text("in no Version yet")
    require_accessible(page)
    saved = api.get(f"/v1/projects/{key}/cases/t3")
    assert [turn["role"] for turn in saved["content"]["input"]] == ["user", "assistant", "user"]
    assert saved["facets"]["topics"] == ["delivery"]


def test_two_people_who_edit_one_case_keep_both_texts(project, tab, require_accessible):
    project.publish("cases", [case("k", reference="Old")])
    first, second = tab(), tab(project.client("editor").token)
    for page, text in ((first, "Thirty days"), (second, "One month")):
        page.goto(f"/console/projects/{project.key}/cases/edit?key=k")
        page.get_by_label("Reference", exact=True).fill(text)
    first.get_by_label("Input", exact=True).fill("How long?")
    press(first, "Save Case")
    first.get_by_role("status").wait_for()

    press(second, "Save Case")
    for text in ("Thirty days", "One month", "How long?"):
        expect(second.get_by_role("alert")).to_contain_text(text)
    require_accessible(second)
    second.get_by_label("Reference", exact=True).fill("One month, or thirty days")
    press(second, "Save mine")
    expect(second.get_by_role("status")).to_contain_text("Saved")
    saved = project.api.get(f"{project.path}/cases/k")
    assert (saved["content"], saved["reference"]) == (
        {"input": "How long?"},
        "One month, or thirty days",
    )


def test_neither_going_back_nor_an_ended_session_loses_an_edit(project, tab):
    project.publish("cases", [case("k", reference="Old")])
    token = project.client("editor").token
    page = tab(token)
    page.goto(f"/console/projects/{project.key}/cases/edit?key=k")
    reference = page.get_by_label("Reference", exact=True)
    reference.fill("Mine")
    page.context.clear_cookies()
    press(page, "Save Case")
    with page.expect_popup() as opened:
        page.get_by_role("link", name="Sign in").click()
    opened.value.get_by_label("Token").fill(token)
    press(opened.value, "Sign in")
    opened.value.get_by_role("button", name="Sign out").wait_for()
    press(page, "Save Case")
    expect(page.get_by_role("status")).to_contain_text("Saved")

    project.publish("cases", [case("k", reference="Theirs")])
    page.go_back()
    page.get_by_label("Input", exact=True).fill("How long?")
    press(page, "Save Case")
    expect(page.get_by_role("status")).to_contain_text("Saved")
    assert project.api.get(f"{project.path}/cases/k")["reference"] == "Theirs"
