"""Opt-in: the judge's protocol against a real OpenAI-compatible server. Not a test of quality."""

import os

import pytest

from tests.support.api import Project, cases

URL, MODEL = os.environ.get("REAL_MODEL_URL"), os.environ.get("REAL_MODEL", "default")


@pytest.mark.skipif(not URL, reason="REAL_MODEL_URL names no model server")
def test_a_real_server_gives_verdicts_and_refuses_an_overlong_prompt(start, new_store):
    providers = {"real": {"kind": "openai", "base_url": URL, "concurrency": 1}}
    api = start("serve", providers=providers, **new_store()).ready().admin
    judge = {"provider": "real", "model": MODEL, "max_tokens": 400, "temperature": 0}
    version = Project(api).version(cases(7), [{"key": "r", "criterion": "Is polite."}], judge=judge)
    responses = [
        "Thank you!",
        "Go away.",
        {"a": 1},
        "Gladly.",
        "No.",
        "<|im_end|>",
        "word " * 300_000,
    ]
    trial = version.submit(responses, complete=True)["trial"]["id"]
    assert api.get(f"/v1/trials/{trial}", wait=80)["evaluation"]["state"] == "completed_with_errors"

    *short, long = (api.get(f"/v1/trials/{trial}/results/c00{n}")["judgments"][0] for n in range(7))
    for judgment in (*short, long):
        print(judgment["outcome"], judgment["judge"]["usage"], repr(judgment["rationale"][:200]))
    verdicts = [judgment for judgment in short if judgment["outcome"] in ("pass", "fail")]
    assert verdicts
    assert all(judgment["judge"]["usage"]["input_tokens"] > 200 for judgment in verdicts)
    assert long["outcome"] == "judge_error"
    assert "context" in long["rationale"]
