"""Chromium, for tests of the console. A test module takes the fixtures `chromium` and `tab`."""

import os
import shutil

import pytest

# Long enough that only a hang reaches it, however slow the machine.
_PATIENCE_MS = 60_000
_QUIET = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]


@pytest.fixture(scope="module")
def chromium():
    """For a module only, since Playwright's event loop would get in the way of `asyncio.run`."""
    names = [os.environ.get("CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
    program = next(filter(None, map(shutil.which, names)), None)
    if program is None:
        pytest.skip("No browser: install Chromium, or name one in CHROMIUM.")
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=_PATIENCE_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)
        yield browser
        browser.close()


@pytest.fixture
def tab(server, chromium):
    """Opens a page in a browser of its own: `tab()` as the admin, `tab(token)`, or `tab(None)`.

    A script error, a dialog or a breach of the content security policy fails the test.
    """
    faults, contexts = [], []

    def note(message):
        # Chromium also reports a page that is a refusal, which a test may well ask for.
        is_refusal = "status of 4" in message.text and "/static/" not in message.location["url"]
        if message.type == "error" and not is_refusal:
            faults.append(message.text)

    def open_tab(token=server.admin.token, **options):
        contexts.append(context := chromium.new_context(base_url=server.url, **options))
        context.set_default_timeout(_PATIENCE_MS)
        page = context.new_page()
        page.on("console", note)
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        if token:
            page.goto("/console/sign-in")
            page.get_by_label("Token").fill(token)
            page.get_by_role("button", name="Sign in").click()
            page.get_by_role("button", name="Sign out").wait_for()
        return page

    yield open_tab
    for context in contexts:
        context.close()
    assert not faults
