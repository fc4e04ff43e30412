"""Versions and scores in Chromium, and the accessibility of the result pages."""

import pytest
from playwright.sync_api import expect

from tests.api.test_values import REPORTED, evaluated
from tests.support import accessibility, browser
from tests.support.api import SAYS_YES, case, cases

pytestmark = pytest.mark.browser

chromium, tab = browser.chromium, browser.tab
require_accessible = accessibility.require_accessible

LABEL = {"key": "kind", "check": {"type": "label", "value": "yes"}}


def test_a_change_made_meanwhile_is_shown_before_it_is_frozen(tab, project, require_accessible):
    project.version(cases(2)).run(["yes", "no"], name="app")
    project.publish("rubrics", [{"key": "says-yes", "check": {"type": "length", "min": 1}}])
    page = tab()
    page.goto(f"/console/projects/{project.key}/versions")
    page.get_by_label("Note").fill("Any answer will do.")
    project.publish("cases", [case("late")])
    page.get_by_role("button", name="Freeze Version 2").press("Enter")
    expect(page.get_by_role("alert")).to_contain_text("Nothing was frozen")
    expect(page.get_by_role("link", name="late", exact=True)).to_be_visible()
    expect(page.get_by_label("Note")).to_have_value("Any answer will do.")
    require_accessible(page)
    page.get_by_role("button", name="Freeze Version 2").press("Enter")
    page.get_by_role("button", name="Re-evaluate the ticked Runs").press("Enter")
    expect(page.locator("#why")).to_contain_text("from 50% to 100%")
    require_accessible(page)


def test_the_result_pages_are_accessible(tab, project, require_accessible):
    project.version(cases(3)).run(["yes", "no", "no"], name="new")
    version = project.version(cases(4), [SAYS_YES, REPORTED, LABEL])
    row = {"scores": {"own": 0.7}, "cost": 0.01, "latency_ms": 90}
    evaluated(version, row, row | {"response": "no", "scores": {"own": 0.2}}, row, name="old")
    run = evaluated(version, row, row, row | {"response": "no"}, row, name="new")["id"]
    page = tab()
    views = ["", "/matrix", "/comparison", "/arena", "/runs", "/cases/c001", "/import"]
    views += ["/agent-task", f"/runs/{run}/classification?only=wrong", "/scores"]
    for view in views:
        assert page.goto(f"/console/versions/{version.id}{view}").ok
        require_accessible(page)
    page.get_by_role("link", name="0.7 to 0.8: 4 passed").press("Enter")
    expect(page.get_by_role("link", name="c003")).to_be_visible()
    require_accessible(page)
