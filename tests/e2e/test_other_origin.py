"""The browser example, on another origin than the API's."""

import threading

import pytest
from playwright.sync_api import expect

from tests.support.api import cases
from tests.support.browser import chromium  # noqa: F401
from tests.support.frontend import frontend_origin
from tests.support.goals import held_until
from tests.support.processes import eventually
from tests.support.provider import verdict

pytestmark = pytest.mark.browser


def test_a_page_on_another_origin_submits_a_run_and_shows_its_progress(
    chromium,  # noqa: F811
    project,
    provider,
    server,
):
    release, resumed_from = threading.Event(), []
    judge = provider.model(held_until(release, lambda call: verdict(), from_call=3))
    project.version(cases(4), [{"key": "kind"}], judge=judge.settings())
    page, token = chromium.new_page(), project.client("submitter").token

    def submit(origin, token):
        page.goto(origin)
        fields = {"Server": server.url, "Token": token, "Version": f"{project.key}/main@1"}
        for label, text in (fields | {"Response": "Gladly."}).items():
            page.get_by_label(label).fill(text)
        page.get_by_role("button").click()
        return expect(page.get_by_role("status"))

    def end_early(route):
        resumed_from.append(route.request.headers.get("last-event-id"))
        route.continue_(url=f"{route.request.url}?wait=0.5")

    submit(frontend_origin().replace("127.0.0.1", "localhost"), token).to_have_text(
        "Failed to fetch"
    )
    submit(frontend_origin(), "tb_unknown").to_have_text("This token is not known here.")
    submit(frontend_origin(), token).to_have_text("2 of 4 judged")
    release.set()
    expect(page.get_by_role("status")).to_have_text("Score 1, on 4 of 4 Cases")

    # A stream that breaks is resumed.
    trial = project.api.post(
        f"/v1/benchmark-versions/{project.key}/main/runs",
        {"candidate": {"name": "open"}, "results": [{"case_key": "c000", "response": "Gladly."}]},
    )["trial"]["id"]
    page.route("**/progress", end_early)
    page.evaluate(
        """async ([url, token]) => {
            const { follow } = await import("./progress.js");
            window.names = [];
            window.followed = follow(url, token, (name) => names.push(name));
        }""",
        [f"{server.url}/v1/trials/{trial}/progress", token],
    )
    # Playwright runs `end_early` only during a call of its own.
    eventually(
        lambda: page.evaluate("names").count("progress") and sum(map(bool, resumed_from)) > 1
    )
    assert page.evaluate("names") == ["progress"]
    project.api.post(f"/v1/trials/{trial}/complete", {"allow_partial": True})
    assert page.evaluate("followed")["evaluation"]["state"] == "completed"
