"""Writing a Rubric in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support import accessibility, browser
from tests.support.api import case

pytestmark = pytest.mark.browser

chromium, tab, require_accessible = browser.chromium, browser.tab, accessibility.require_accessible


def test_an_expert_writes_tries_and_cites_a_rubric(project, tab, require_accessible):
    topics = ["returns", "returns", "shipping"]
    labelled = [case(f"c00{n}", facets={"topics": [topic]}) for n, topic in enumerate(topics)]
    project.version(labelled).run(["30 days", "Never", "Soon"])
    file = {"file": ("terms.md", b"# Returns\n\nWithin 30 days.\n\n# Shipping\n\nIt is free.")}
    project.api.post(f"{project.path}/reference-materials", files=file)
    page = tab(project.client("editor").token)
    page.goto(f"/console/projects/{project.key}/rubrics")
    require_accessible(page)
    page.get_by_role("link", name="New Rubric").click()

    page.get_by_label("Criterion").fill("States the window.")
    page.get_by_label("Grade on a scale").check()
    expect(page.get_by_label("Level 3")).to_be_hidden()
    page.get_by_label("Level 2").fill("Fully.")
    expect(page.get_by_label("Level 3")).to_be_visible()
    expect(page.get_by_text("calls a model")).to_be_visible()
    page.get_by_label("Decided by").select_option(label="Matches a pattern")
    expect(page.get_by_text("calls a model")).to_be_hidden()
    pattern = page.get_by_label("Pattern A regular")
    pattern.fill("(")
    page.get_by_role("button", name="Try it").click()
    expect(pattern).to_have_attribute("aria-invalid", "true")
    pattern.fill(r"\d+ days")

    expect(page.locator("#reach")).to_contain_text("3 of 3 Cases")
    page.get_by_label("Under the Policy").select_option("quality")
    page.get_by_text("Topics", exact=True).first.click()
    page.get_by_label("returns").check()
    expect(page.locator("#reach")).to_contain_text("2 of 3 Cases")
    page.get_by_label("Search the Reference Materials").fill("days")
    page.get_by_label("Within 30 days").check()
    page.get_by_label("Search the Reference Materials").fill("free")
    expect(page.get_by_label("It is free")).to_be_visible()
    page.get_by_role("button", name="Try it").click()
    expect(page.get_by_text("1 pass, 1 fail")).to_be_visible()
    require_accessible(page)
    page.get_by_label("Key A short").fill("window")
    expect(page.get_by_text("The form has changed")).to_be_visible()

    page.get_by_role("button", name="Propose").click()
    expect(page.get_by_text("awaits a manager")).to_be_visible()
    require_accessible(page)
    saved = project.api.get(f"{project.path}/rubrics/window")
    assert (saved["check"]["pattern"], saved["scale"]) == (r"\d+ days", None)
    assert (saved["applies_to"]["topics"], len(saved["cites"])) == (["returns"], 1)


def test_a_double_click_decides_one_proposal(project, tab):
    rubrics = [{"key": key, "criterion": "Is polite."} for key in ("first", "second")]
    project.client("editor").post(f"{project.path}/rubrics", {"rubrics": rubrics})
    page = tab()
    page.goto(f"/console/projects/{project.key}/approvals")
    page.get_by_role("button", name="Approve").first.click()
    expect(page.get_by_role("status")).to_contain_text("You approved first")
    approve = page.get_by_role("button", name="Approve")
    expect(approve).not_to_be_focused()
    approve.hover()
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    page.get_by_role("button", name="Reject").click()
    expect(page.get_by_role("status")).to_contain_text("You rejected second")
