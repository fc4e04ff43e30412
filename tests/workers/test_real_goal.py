"""Opt-in: a Goal with a real model as both Harness and proposer. It asserts honesty, not gain.

The Cases are from Banking77 (Casanueva et al. 2020, CC BY 4.0).
"""

import csv
import os

import pytest

from tests.support.api import Project
from tests.support.data import public_data

URL, MODEL = os.environ.get("REAL_MODEL_URL"), os.environ.get("REAL_MODEL", "default")
LABELS = {"card_arrival": "card", "exchange_rate": "exchange", "pin_blocked": "pin"}


@pytest.mark.skipif(not URL, reason="REAL_MODEL_URL names no model server")
def test_a_goal_on_a_slice_of_banking77_ends_in_a_held_out_claim(start, new_store):
    with (public_data("banking77") / "test.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    cases = [
        {"key": f"{index}-{n}", "content": {"input": row["text"]}, "reference": LABELS[intent]}
        for index, intent in enumerate(LABELS)
        for n, row in enumerate([row for row in rows if row["category"] == intent][:14])
    ]
    providers = {"real": {"kind": "openai", "base_url": URL, "concurrency": 1, "timeout": 300}}
    api = start("serve", providers=providers, **new_store()).ready().admin
    project, model = Project(api), {"provider": "real", "model": MODEL}
    first_label = rf"(?i)\b({'|'.join(LABELS.values())})"
    check = {
        "type": "equals",
        "value_from": "reference",
        "extract": first_label,
        "ignore_case": True,
    }
    rubric = {"key": "intent", "criterion": "The first label that it names is right."}
    version = project.version(cases, [rubric | {"check": check}])
    harness = {
        "key": "intents",
        "model": model,
        "prompts": {
            "system": "Give a two-word title for the message.",
            "user": "Message: {{input}}\nTitle:",
        },
        "configuration": {"temperature": 0, "max_tokens": 40},
    }
    project.publish("harnesses", [harness])
    terms = {
        "harness": "intents@1",
        "criteria": [{"at_least": 0.9}],
        "instructions": "Make one change, of one short sentence.",
        "proposer": model | {"max_tokens": 350, "temperature": 0.7},
        "settings": {"held_out": 0.5, "examples": 3},
        "budget": {"proposals": 3, "evaluations": 130},
    }
    path = f"/v1/goals/{api.post(f'{version.path}/goals', terms)['id']}"
    while (goal := api.get(path, wait=60))["session"]["state"] in ("running", "waiting"):
        if goal["session"]["state"] == "waiting":
            api.post(f"{path}/messages", {"text": "Use your own judgment."})

    for event in goal["events"]:
        print(event["kind"], repr(event["text"]))
    print(goal["session"])
    assert goal["session"]["state"] == "completed"
    assert goal["session"]["evaluations"] <= 130
    (measured,) = goal["claim"]["measurements"]
    assert measured["cases"] == 21
    assert (goal["outcome"] == "achieved") == (measured["value"] >= 0.9)
