"""Opt-in: a real model judges, interviews, drafts and proposes. Run with -s to see how well.

These assert that its work is usable, and never that it is good. The data are LLMBar Natural (Zeng
et al. 2023, MIT licence) and Banking77 (Casanueva et al. 2020, CC BY 4.0).
"""

import csv
import json
import os
import time

import pytest

from tests.support.api import Project
from tests.support.data import public_data
from tests.support.experts import Contribution
from tests.support.processes import eventually

URL = os.environ.get("REAL_MODEL_URL")
MODEL = {"provider": "real", "model": os.environ.get("REAL_MODEL", "default")}
INTENTS = {"card_arrival": "card", "exchange_rate": "exchange", "pin_blocked": "pin"}
BRIEF = "An assistant that answers a kettle shop's customers."

pytestmark = pytest.mark.skipif(not URL, reason="REAL_MODEL_URL names no model server")


@pytest.fixture
def project(start, new_store):
    providers = {"real": {"kind": "openai", "base_url": URL, "concurrency": 1, "timeout": 1200}}
    return Project(start("serve", providers=providers, **new_store()).ready().admin)


def when(api, path, is_ready):
    """The provider's timeout bounds this wait."""
    while not is_ready(document := api.get(path, wait=60)):
        pass
    return document


def test_the_judge_decides_a_slice_of_llmbar(project):
    rows = json.loads((public_data("llmbar") / "dataset.json").read_text())
    rows.sort(key=lambda row: len(row["input"] + row["output_1"] + row["output_2"]))
    # The shortest pairs of each label, so that a judge who always says the same agrees on half.
    gold = {
        f"p{label}-{n}": row
        for label in (1, 2)
        for n, row in enumerate([row for row in rows if row["label"] == label][:15])
    }
    criterion = 'The "first" output follows the instruction better than the "second" does.'
    version = project.version(
        [{"key": key, "content": {"input": row["input"]}} for key, row in gold.items()],
        [{"key": "first", "criterion": criterion}],
        [{"key": "quality", "statement": "An output does precisely what the input asks."}],
        judge=MODEL | {"temperature": 0},
    )
    pairs = {key: {"first": r["output_1"], "second": r["output_2"]} for key, r in gold.items()}
    trial = f"/v1/trials/{version.submit(pairs, complete=True)['trial']['id']}"
    when(project.api, trial, lambda t: t["evaluation"]["state"] not in ("queued", "running"))
    labels = [
        {"case": key, "rubric": "first", "outcome": ["pass", "fail"][row["label"] - 1]}
        for key, row in gold.items()
    ]
    source = {"made_by": "human", "name": "LLMBar authors"}
    project.api.post(f"{trial}/labels", {"source": source, "labels": labels})

    overall = project.api.get(f"{trial}/agreement")["overall"]
    print(overall)
    assert overall["compared"] >= 0.8 * len(gold)


def test_an_interview_asks_and_proposes(project):
    project.api.put(f"{project.path}/brief", {"text": BRIEF})
    questions = [{"prompt": "What must an answer on returns say?"}]
    tasks = [{"type": "interview", "questions": questions}]
    asked = Contribution(project, tasks, interviewer=MODEL)

    def reply():
        screen = when(
            asked.expert, asked.task(1), lambda s: s["conversation"]["state"] != "replying"
        )
        print(screen["conversation"]["fault"] or screen["conversation"]["messages"][-1]["text"])
        return screen["conversation"]["state"]

    asked.expert.post(f"{asked.task(1)}/reply")
    states = [reply()]
    for text in (
        "An answer must always say that a return is possible within 30 days.",
        "It must never promise a refund in cash. We refund to the card that paid.",
    ):
        asked.expert.post(f"{asked.task(1)}/messages", {"text": text})
        states.append(reply())

    artifacts = asked.screen(1)["artifacts"]
    print(*(artifact["proposal"] for artifact in artifacts), sep="\n")
    assert states == ["idle"] * 3
    assert artifacts


def test_a_drafting_gives_cases_to_adopt(project):
    api = project.api
    api.put(f"{project.path}/brief", {"text": BRIEF})
    terms = b"Returns: a kettle can be returned within 30 days. Return postage is free."
    api.post(f"{project.path}/reference-materials", files={"file": ("terms.txt", terms)})
    pattern = {
        "key": "false-premise",
        "instructions": "A customer's question that takes something untrue for granted.",
        "examples": ["Why do you charge for gift wrapping?"],
    }
    project.publish("patterns", [pattern])
    request = {"gap": {"topics": ["returns"]}, "pattern": "false-premise", "count": 4}
    started = api.post(f"{project.path}/case-draftings", request | {"drafter": MODEL})
    path = f"/v1/case-draftings/{started['id']}"
    eventually(lambda: time.sleep(2) or api.get(path)["outcome"], 3600)

    drafts = api.get(path)["drafts"]
    print(api.get(path)["outcome"], *(d["fault"] or d["content"] for d in drafts), sep="\n")
    usable = [draft for draft in drafts if draft["status"] == "proposed"]
    assert usable
    assert all(isinstance(draft["content"]["content"]["input"], str) for draft in usable)
    api.post(f"{path}/adopt", {"drafts": [{"id": draft["id"]} for draft in usable]})


def test_a_goal_on_banking77_evaluates_a_proposal_and_ends_in_a_held_out_claim(project):
    with (public_data("banking77") / "test.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    cases = [
        {"key": f"{index}-{n}", "content": {"input": row["text"]}, "reference": INTENTS[intent]}
        for index, intent in enumerate(INTENTS)
        for n, row in enumerate([row for row in rows if row["category"] == intent][:14])
    ]
    check = {"type": "equals", "value_from": "reference", "ignore_case": True}
    criterion = "The response is the right label and nothing else: card, exchange or pin."
    version = project.version(cases, [{"key": "intent", "criterion": criterion, "check": check}])
    harness = {
        "key": "intents",
        "model": MODEL,
        "prompts": {"system": "Say in one word what the message is about.", "user": "{{input}}"},
        "configuration": {"temperature": 0, "max_tokens": 30},
    }
    project.publish("harnesses", [harness])
    terms = {
        "harness": "intents@1",
        "criteria": [{"at_least": 0.9}],
        "proposer": MODEL,
        "settings": {"held_out": 0.5, "examples": 3},
        "budget": {"proposals": 4, "evaluations": 150},
    }
    api = project.api
    path = f"/v1/goals/{api.post(f'{version.path}/goals', terms)['id']}"
    while (goal := api.get(path, wait=60))["session"]["state"] in ("running", "waiting"):
        if goal["session"]["state"] == "waiting":
            api.post(f"{path}/messages", {"text": "Use your own judgment."})

    print(*(f"{event['kind']}: {event['text']}" for event in goal["events"]), sep="\n")
    print(goal["session"])
    assert goal["session"]["state"] == "completed"
    assert goal["session"]["evaluations"] <= 150
    (measured,) = goal["claim"]["measurements"]
    assert measured["cases"] == 21
    assert (goal["outcome"] == "achieved") == (measured["value"] >= 0.9)
    _, *proposed = api.get(f"{path}/evolution")["candidates"]
    assert {"kept", "discarded"} & {candidate["status"] for candidate in proposed}
