"""From a gap in the grid to an adopted Case, and a conflict on the way, in Chromium."""

import asyncio
import json
import threading

import pytest
from playwright.sync_api import expect

from tests.support import accessibility, browser
from tests.support.api import case

pytestmark = pytest.mark.browser

chromium, tab = browser.chromium, browser.tab
require_accessible = accessibility.require_accessible


def press(page, role, name):
    page.get_by_role(role, name=name, exact=True).first.press("Enter")


def test_a_gap_is_found_and_closed_by_keyboard(tab, project, provider, require_accessible):
    second_may_come = threading.Event()

    async def writes(call):
        if call.number > 1:
            await asyncio.to_thread(second_may_come.wait, 60)
        return json.dumps({"input": f"Frage {call.number}", "reference": "30 Tage"})

    facets = {"topics": ["returns"], "dimensions": {"language": ["en"]}}
    project.publish("cases", [case("c", facets=facets)])
    project.publish("dimensions", [{"key": "language", "values": [{"value": "en"}]}])
    root, page = f"/console/projects/{project.key}", tab(project.client("editor").token)

    page.goto(f"{root}/facets/edit?kind=dimension&key=language")
    page.get_by_label("More values").fill("de")
    theirs = {"key": "language", "description": "The customer's.", "values": [{"value": "en"}]}
    project.publish("dimensions", [theirs])
    press(page, "button", "Save")
    expect(page.get_by_role("alert")).to_contain_text("The customer's.")
    require_accessible(page)
    press(page, "button", "Save mine")
    expect(page.get_by_role("link", name="de · 0")).to_be_visible()

    press(page, "link", "Gaps")
    expect(page.get_by_role("link", name="0 Gap")).to_be_visible()
    require_accessible(page)
    press(page, "link", "0 Gap")
    press(page, "link", "Draft Cases with a model")
    page.get_by_label("Number of Cases").fill("2")
    page.get_by_label("Provider").select_option("local")
    page.get_by_label("Model", exact=True).fill(provider.model(writes).name)
    press(page, "button", "Start drafting")
    expect(page.get_by_role("status")).to_contain_text("1 of 2 drafted")
    second_may_come.set()
    expect(page.get_by_role("status")).to_contain_text("2 drafts wait")
    require_accessible(page)

    press(page, "link", "Edit first")
    page.get_by_label("Input", exact=True).fill("Wie lange habe ich Zeit?")
    page.get_by_label("Key of the new Case").fill("c")
    press(page, "button", "Adopt")
    expect(page.get_by_role("alert")).to_contain_text("has a Case 'c' already")
    page.get_by_label("Key of the new Case").fill("frist")
    press(page, "button", "Adopt")
    press(page, "link", "See the gaps")
    expect(page.locator("td.heat5")).to_have_count(2)
    adopted = project.api.get(f"{project.path}/cases/frist")
    assert adopted["content"] == {"input": "Wie lange habe ich Zeit?"}
