"""From an empty server to a second Version with a re-evaluated Run, in a browser alone."""

import json

import pytest
import yaml
from playwright.sync_api import expect

from tests.support import browser
from tests.support.cli import Cli
from tests.support.processes import Process
from tests.support.provider import verdict

pytestmark = pytest.mark.browser

chromium, tab = browser.chromium, browser.tab

CASES = "key,input,reference\nreturns,Can I return a kettle?,30 days\nfee,Is shipping free?,free\n"
RESPONSES = "case_key,response\nreturns,You have 14 days.\nfee,It is free. Thank you!\n"


@pytest.fixture(scope="module")
def server(new_store, provider, tmp_path_factory):
    """This one has no Project, unlike the server that the other tests share."""
    home, providers = tmp_path_factory.mktemp("empty"), {"local": provider.settings()}
    process = Process(home, "serve", providers=providers, **new_store())
    try:
        yield process.ready()
    finally:
        process.stop()


def follow(page, name):
    with page.expect_navigation():
        page.get_by_role("link", name=name, exact=True).first.press("Enter")


def send(page, name):
    with page.expect_navigation():
        page.get_by_role("button", name=name, exact=True).press("Enter")


def upload(page, text):
    file = {"name": "rows.csv", "mimeType": "text/csv", "buffer": text.encode()}
    page.locator("[type=file]").set_input_files(file)


def start_project(page):
    follow(page, "New Project")
    page.get_by_role("textbox", name="Name", exact=True).fill("Shop")
    send(page, "Create Project")
    follow(page, "Create a Benchmark")
    page.get_by_role("textbox", name="Name", exact=True).fill("Desk")
    send(page, "Create Benchmark")
    upload(page, CASES)
    page.get_by_role("rowheader", name="returns").wait_for()
    send(page, "Import Cases")


def write_rubric(page, key, criterion, check=None):
    follow(page, "Rubrics")
    follow(page, "New Rubric")
    page.get_by_label("Criterion").fill(criterion)
    page.get_by_label("Key A short").fill(key)
    page.get_by_label("Under the Policy").select_option("accuracy")
    if check:
        page.get_by_label("Decided by").select_option(label=check)
        page.get_by_label("Compare with").select_option("case")
    send(page, "Save")


def freeze_first_version(page):
    follow(page, "Rubrics")
    follow(page, "Policies")
    follow(page, "New Policy")
    page.get_by_label("Statement").fill("Give the shop's real terms.")
    page.get_by_label("Key A short").fill("accuracy")
    send(page, "Save")
    write_rubric(page, "states-fact", "States the fact.", "Contains")
    follow(page, "Versions")
    send(page, "Freeze Version 1")


def import_run(page):
    follow(page, "Import responses")
    upload(page, RESPONSES)
    expect(page.get_by_role("status")).to_contain_text("2 of 2")
    page.get_by_label("Candidate", exact=True).fill("assistant")
    send(page, "Import and evaluate")
    expect(page.locator(".figure")).to_have_text("50%")


def freeze_second_version(page, model):
    follow(page, "Cases")
    follow(page, "returns")
    follow(page, "Edit")
    page.get_by_label("Reference", exact=True).fill("14 days")
    send(page, "Save Case")
    follow(page, "Cases")
    follow(page, "New Case")
    page.get_by_label("Key (optional)").fill("größe")
    page.get_by_label("Input", exact=True).fill("Gibt es das in XL?\nNr. 007")
    page.get_by_label("Reference", exact=True).fill("ja")
    send(page, "Save Case")
    write_rubric(page, "thanks", "Thanks the customer.")

    follow(page, "Versions")
    expect(page.get_by_role("region", name="Changed Cases")).to_contain_text("30 days → 14 days")
    page.get_by_label("Note").fill("Returns take 14 days.")
    page.get_by_label("Judge's model").fill(model.name)
    send(page, "Freeze Version 2")


def test_an_expert_reaches_a_second_version_and_the_files_agree(server, tab, provider, tmp_path):
    model = provider.model(lambda call: verdict("Thank" in call.section("response")))
    page = tab()
    start_project(page)
    freeze_first_version(page)
    import_run(page)
    freeze_second_version(page, model)

    offer = page.get_by_role("form", name="Re-evaluation")
    expect(offer).to_contain_text("1 of 3 Cases will lack a response")
    expect(offer).to_contain_text("2 model calls")
    send(page, "Re-evaluate the ticked Runs")
    expect(page.locator("#why")).to_contain_text("from 50% to 75%")
    expect(page.locator("#why tbody tr")).to_contain_text(["The Case was edited"])
    assert len(model.calls) == 2

    cli = Cli(tmp_path, server.url, server.admin.token)
    cli.within("pull", "--from", "shop/desk")
    declared = yaml.safe_load((tmp_path / "benchmark.yaml").read_text())
    assert (declared["project"], declared["benchmark"]) == ("shop", "desk")
    assert declared["policies"] == [{"key": "accuracy", "statement": "Give the shop's real terms."}]
    check = {"type": "contains", "value_from": "reference"}
    assert declared["rubrics"] == [
        {
            "key": "states-fact",
            "policy": "accuracy",
            "criterion": "States the fact.",
            "check": check,
        },
        {"key": "thanks", "policy": "accuracy", "criterion": "Thanks the customer."},
    ]
    assert (declared["judge"]["provider"], declared["judge"]["model"]) == ("local", model.name)
    assert [*map(json.loads, (tmp_path / declared["cases"]).read_text().splitlines())] == [
        {"key": "fee", "content": {"input": "Is shipping free?"}, "reference": "free"},
        {"key": "größe", "content": {"input": "Gibt es das in XL?\nNr. 007"}, "reference": "ja"},
        {"key": "returns", "content": {"input": "Can I return a kettle?"}, "reference": "14 days"},
    ]
    # With --overwrite the Version would hold the files and nothing else, so they lack nothing.
    for options in ((), ("--overwrite",)):
        applied = cli.json("apply", *options)
        assert (applied["state"], applied["name"]) == ("unchanged", "shop/desk@2")
