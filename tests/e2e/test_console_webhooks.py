"""A manager's work with webhooks, in a browser."""

import pytest
from playwright.sync_api import expect

from tests.support.accessibility import require_accessible  # noqa: F401
from tests.support.browser import chromium, tab  # noqa: F401
from tests.support.receiver import Receiver

pytestmark = pytest.mark.browser


def test_a_webhook_is_added_tried_edited_and_removed(api, project, tab, require_accessible):  # noqa: F811
    page, receiver = tab(project.client("manager").token), Receiver(410)
    page.add_init_script("window.confirm = () => true")

    def press(name):
        page.get_by_role("button", name=name, exact=True).first.click()

    page.goto(f"/console/projects/{project.key}/settings/webhooks")
    require_accessible(page)
    page.get_by_label("URL").fill(unlisted := receiver.url.replace("127.0.0.1", "127.0.0.2"))
    press("Add webhook")
    expect(page.get_by_text("is not a public address")).to_be_visible()
    expect(page.get_by_label("URL")).to_have_value(unlisted)
    page.get_by_label("URL").fill(receiver.url)
    press("Add webhook")
    secret = page.locator("#secret").inner_text()
    page.get_by_role("link", name="Done").click()

    press("Send a test event")
    expect(page.locator("summary", has_text="410")).to_be_visible()
    assert receiver.requests[0].verified(secret)["type"] == "webhook.test"
    receiver.status = 200
    press("Enable")
    press("Redeliver")
    expect(page.get_by_text("Delivered", exact=True)).to_be_visible()
    assert secret not in page.content()
    page.locator("summary", has_text="410").click()
    require_accessible(page)

    # Someone else changes the URL, which this form's edit of the events must keep.
    path = "/v1/webhooks/" + page.url.rpartition("/")[2]
    api.patch(path, {"url": f"{receiver.url}new"})
    page.get_by_label("goal.paused").check()
    press("Save")
    expect(page.get_by_text("Saved.")).to_be_visible()
    saved = api.get(path)
    assert saved["url"] == f"{receiver.url}new"
    assert saved["events"] == ["evaluation.finished", "goal.paused"]

    press("Replace the secret")
    assert page.locator("#secret").inner_text() != secret
    page.goto(f"/console/projects/{project.key}/settings/webhooks")
    require_accessible(page)
    page.get_by_role("link", name=receiver.url).click()
    press("Remove")
    expect(page.get_by_text("No webhooks yet")).to_be_visible()
