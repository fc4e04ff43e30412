import asyncio
import html
import re
import threading
from functools import partial

import pytest
import yaml
from playwright.sync_api import expect

from tests.support import accessibility, browser
from tests.support.api import cases
from tests.support.console import Visitor
from tests.support.judge_comparisons import Labelled, contender, truthful, wrong_on

chromium, tab = browser.chromium, browser.tab
require_accessible = accessibility.require_accessible


def choosing(version):
    return f"/console/versions/{version.id}/agreement/judges"


def test_the_pages_keep_held_out_cases_apart_and_offer_a_viewer_nothing(api, project, provider):
    labelled = Labelled(project, provider)
    labelled.present.answer = wrong_on(labelled.keys[::3])
    better = provider.model(truthful)
    wording = {"kind": {"criterion": "<b>Kind</b>: no\nblame"}}
    report = labelled.compare(contender("<i>", better) | {"rubrics": wording})
    viewer = Visitor(api.url, project.client("viewer").token)
    path = f"/console/judge-comparisons/{report['id']}"
    page = viewer.html(path)
    assert "Freeze a Version" not in page
    adoption = yaml.safe_load(html.unescape(re.search('id="adoption".*?>(.*?)<', page, re.S)[1]))
    assert adoption == {"judge": better.settings(), "rubrics": [{"key": "kind", **wording["kind"]}]}
    assert "<i>" not in page
    listed = re.findall(r"<bdi>(c\d+)</bdi>", viewer.html(path, contender="present"))
    assert listed == sorted({*labelled.keys[::3]} & {*labelled.tuning})
    page = viewer.html(choosing(labelled.version))
    assert path in page
    assert "New comparison" not in page

    labelled.label({"case": k, "rubric": "kind", "outcome": "fail"} for k in labelled.keys[:40])
    page = viewer.html(f"/console/versions/{labelled.version.id}/agreement")
    for text, part in zip(page.split('id="held-out"'), ("tuning", "held_out"), strict=True):
        differing = {*labelled.keys[1:40:2]} & {*getattr(labelled, part)}
        assert set(re.findall(r"<bdi>(c\d+)</bdi>", text)) == differing

    api.patch(project.path, {"archived": True})
    assert "New comparison" not in Visitor(api.url, api.token).html(choosing(labelled.version))


def test_the_form_sends_only_what_was_reworded(api, project, provider):
    rubric = {"key": "kind", "criterion": "Is\r\nkind.", "scale": ["Rude,\nvery.", "Warm."]}
    labelled, visitor = Labelled(project, provider, 4, [rubric]), Visitor(api.url, api.token)
    card = labelled.present.settings() | {"rubrics": "kind", "filled_from": "kind"}
    card |= {"criterion": "Is\r\nkind.", "scale": "Rude, very.\r\nWarm."}

    def send(path="", intent="", **changes):
        fields = {f"contenders[0].{name}": text for name, text in (card | changes).items()}
        return visitor.post(choosing(labelled.version) + path, intent=intent, **fields)

    start = partial(send, "/start")
    page = send(intent="add", criterion="My own.", filled_from="", scale="").text
    assert "Contender 2" in page
    assert "\nMy own.</textarea>" in page
    assert "\nRude, very.\nWarm.</textarea>" in page
    assert "same as the present judge" in start().text
    assert "Write a number" in start(temperature="warm").text
    assert start(criterion="Is warm.", temperature="0").status_code == 200
    (comparison,) = api.all(labelled.path)
    sent = comparison["contenders"][1]
    assert sent["judge"]["temperature"] == 0
    assert {k: v for k, v in sent["rubrics"]["kind"].items() if v} == {"criterion": "Is warm."}


@pytest.mark.browser
def test_a_judge_is_chosen_in_the_browser(project, provider, tab, require_accessible):
    page = tab()
    labelled, released = Labelled(project, provider, 120), threading.Event()
    labelled.present.answer = wrong_on(labelled.keys[::3])

    async def later(call):
        if call.number > 60:
            await asyncio.to_thread(released.wait, 120)
        return truthful(call)

    better = provider.model(later, name="priced-8")
    page.goto(f"/console/versions/{labelled.version.id}/agreement")
    page.get_by_role("link", name="Choose a judge").click()
    page.get_by_label("Model", exact=True).fill(better.name)
    page.get_by_role("button", name="Add a contender").click()
    second = page.get_by_role("group", name="Contender 2")
    second.get_by_label("Rubric to reword").select_option("kind")
    expect(second.get_by_label("Criterion")).to_have_value("Meets kind.")
    page.get_by_role("button", name="Estimate the cost").click()
    expect(page.get_by_text("same as the present judge")).to_be_visible()
    second.get_by_label("Criterion").fill("Is very kind.")
    page.get_by_role("button", name="Estimate the cost").click()
    start = page.get_by_role("button", name="Start, with 360 calls")
    expect(start).to_be_visible()
    require_accessible(page)

    start.click()
    expect(page.get_by_role("button", name="Cancel")).to_be_visible()
    released.set()
    expect(page.get_by_text("'priced-8' is better than the present judge")).to_be_visible()
    expect(page.locator("#adoption")).to_contain_text("model: priced-8")
    adopting = page.get_by_role("link", name="Freeze a Version").get_attribute("href")
    page.get_by_role("link", name="Present judge").click()
    expect(page.get_by_text("Judged", exact=True).first).to_be_visible()
    require_accessible(page)

    page.goto(adopting)
    page.get_by_role("button", name="Freeze Version 2").click()
    page.wait_for_url("**/changes")
    newest = project.api.get(f"{project.path}/benchmarks/main/versions/latest")
    assert newest["judge"]["model"] == "priced-8"


def test_without_labels_the_page_says_how_to_get_them(api, project, provider):
    version = project.version(cases(1), [{"key": "kind"}], judge=provider.model().settings())
    assert "Ask an expert" in Visitor(api.url, api.token).html(choosing(version))
