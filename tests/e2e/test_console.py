"""The console, in Chromium."""

import re

from playwright.sync_api import expect

from tests.support import browser
from tests.support.api import SAYS_YES, case, cases, new_key
from tests.support.provider import verdict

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
    expect(page.locator("del")).to_have_text("yes")
    expect(page.locator("ins")).to_have_text("aye")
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
    expect(page.get_by_text("Completed", exact=True)).to_be_visible(timeout=15_000)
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
