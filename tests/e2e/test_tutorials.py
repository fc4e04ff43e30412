"""The tutorials, followed as they are printed. Their `console` blocks only install and serve."""

import json
import re
import subprocess
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.support import browser
from tests.support.data import ROOT
from tests.support.processes import TRIALBOOK, environment

chromium, tab = browser.chromium, browser.tab

BLOCK = re.compile(r"(?:Save\sthis\sas\s`(\S+)`:\s+)?```(\w+)\n(.*?)```", re.DOTALL)


def read(name):
    return (ROOT / "docs" / f"tutorial-{name}.md").read_text()


@pytest.mark.workflows
@pytest.mark.parametrize(
    ("name", "exit_codes"), [("function", [0, 0, 1, 0]), ("rag", [0, 0, 0]), ("spreadsheet", [0])]
)
def test_the_commands_print_what_the_page_shows(server, provider, tmp_path, name, exit_codes):
    model = provider.model(lambda call: json.dumps({"rationale": "Because.", "level": 4}))
    env = environment(tmp_path, url=server.url, token=server.admin.token)
    env |= {"PATH": f"{Path(TRIALBOOK).parent}:{env['PATH']}", "PYTHONUNBUFFERED": "1", "CI": ""}
    ran = []
    for file, language, text in BLOCK.findall(read(name).replace("your-model", model.name)):
        if file:
            (tmp_path / file).write_text(text)
        elif language == "sh":
            command = ["sh", "-ec", f"exec 2>&1\n{text}"]
            ran.append(subprocess.run(command, cwd=tmp_path, env=env, stdout=subprocess.PIPE))
        elif language == "text":
            printed = ran[-1].stdout.decode()
            shown = ".*".join(map(re.escape, re.split("(?m)^…\n|…", text)))
            assert re.fullmatch(shown, printed, re.DOTALL), printed
    assert [done.returncode for done in ran] == exit_codes


@pytest.mark.browser
def test_the_console_has_the_controls_that_the_page_names(tab):
    text, page = read("spreadsheet"), tab()
    files = {file: rows for file, _, rows in BLOCK.findall(text)}

    def named(label):
        assert f"**{label}**" in text
        return label

    def press(*labels):
        for label in labels:
            link, button = (
                page.get_by_role(role, name=named(label), exact=True) for role in ("link", "button")
            )
            with page.expect_navigation():
                link.or_(button).first.click()

    def upload(name):
        file = {"name": name, "mimeType": "text/csv", "buffer": files[name].encode()}
        page.locator("[type=file]").set_input_files(file)
        page.get_by_role("heading", name=f"Preview of {name}").wait_for()

    press("New Project")
    page.get_by_role("textbox", name="Name", exact=True).fill("FAQ")
    press("Create Project", "Create a Benchmark")
    page.get_by_role("textbox", name="Name", exact=True).fill("Main")
    expect(page.get_by_label(named("A file of Cases"))).to_be_checked()
    press("Create Benchmark")
    upload("questions.csv")
    press("Import Cases", "Rubrics", "New Rubric")
    page.get_by_label(named("Criterion")).fill("The reply states the fact.")
    page.get_by_label(named("Key") + " A short").fill("states-the-fact")
    page.get_by_label(named("Decided by")).select_option(label=named("Contains"))
    reference = named("Something in each Case, such as its reference")
    page.get_by_label(named("Compare with")).select_option(label=reference)
    press("Save", "Versions", "Freeze Version 1", "Import responses")
    upload("replies.csv")
    page.get_by_label(named("Candidate"), exact=True).fill("chatbot")
    press("Import and evaluate")
    expect(page.locator(".figure")).to_have_text("75%")
    press("Matrix")
    page.get_by_role("link", name="fee", exact=True).first.click()
    expect(page.get_by_role("main")).to_contain_text('Does not contain "4 euros".')
