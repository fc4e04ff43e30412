"""The settings and the admin's pages, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support import accessibility, browser
from tests.support.api import Api, cases

pytestmark = pytest.mark.browser

chromium, tab = browser.chromium, browser.tab
require_accessible = accessibility.require_accessible


def test_a_manager_settles_a_conflict_and_issues_a_token(api, project, tab, require_accessible):
    root, page = f"/console/projects/{project.key}/settings", tab()
    page.goto(f"{root}/memo")
    page.get_by_label("Memo").fill("Mine")
    api.put(f"{project.path}/memo", {"text": "Hers"})
    page.get_by_role("button", name="Save").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Hers")
    require_accessible(page)
    page.get_by_role("textbox").fill("Hers and mine")
    page.get_by_role("button", name="Save mine").press("Enter")
    expect(page.get_by_role("status")).to_have_text("Saved.")
    assert api.get(f"{project.path}/memo")["text"] == "Hers and mine"

    project.publish("cases", cases(2))
    page.get_by_role("link", name="Input Schema").click()
    page.get_by_role("textbox").fill('{"properties": {"input": {"type": "number"}}}')
    page.get_by_role("button", name="Try on the Cases").click()
    expect(page.get_by_role("status")).to_contain_text("Not saved yet. 2 Cases do not")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_role("status")).to_contain_text("Saved. 2 Cases do not")
    require_accessible(page)

    page.get_by_role("link", name="Tokens").click()
    page.get_by_label("Token name").fill("ci")
    page.keyboard.press("Enter")
    assert Api(api.url, page.locator("#secret").inner_text()).get("/v1/me")["name"] == "token:ci"
    page.get_by_role("link", name="Done").click()
    expect(page.get_by_role("button", name="Revoke")).to_be_visible()
    require_accessible(page)
    for path in (f"{root}/audit", "/console/admin/users/admin", "/console/admin/providers"):
        page.goto(path)
        require_accessible(page)
