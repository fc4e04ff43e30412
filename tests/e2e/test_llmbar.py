"""Two recorded judges against the gold labels of LLMBar Natural (Zeng et al., MIT licence)."""

import json

import pytest

from tests.support.data import public_data
from tests.support.provider import verdict


@pytest.mark.parametrize(
    ("judge", "agreed", "kappa"), [("GPT-4", 95, 0.897709), ("ChatGPT", 80, 0.602544)]
)
def test_replaying_a_recorded_judge_gives_its_published_agreement(
    project, provider, judge, agreed, kappa
):
    folder = public_data("llmbar")
    gold = {
        f"p{n:03}": row for n, row in enumerate(json.loads((folder / "dataset.json").read_text()))
    }
    winners = {
        (row["input"], row["output_1"], row["output_2"]): row["results"][-1]["swap = False"][
            "winner"
        ]
        for row in json.loads((folder / "evaluators" / f"{judge}.json").read_text())
    }
    model = provider.model(
        lambda call: verdict(winners[call.section("input"), *call.section("response")] == "1")
    )
    version = project.version(
        [{"key": key, "content": {"input": row["input"]}} for key, row in gold.items()],
        [{"key": "first-is-better"}],
        judge=model.settings(),
    )
    run = version.run({key: [row["output_1"], row["output_2"]] for key, row in gold.items()})
    trial = f"/v1/trials/{run['trials'][0]['id']}"
    labels = [
        {"case": key, "rubric": "first-is-better", "outcome": ["pass", "fail"][row["label"] - 1]}
        for key, row in gold.items()
    ]
    source = {"made_by": "human", "name": "LLMBar authors"}
    project.api.post(f"{trial}/labels", {"source": source, "labels": labels})

    overall = project.api.get(f"{trial}/agreement")["overall"]
    assert (overall["compared"], overall["agreed"]) == (100, agreed)
    assert round(overall["kappa"], 6) == kappa
    assert len(project.api.all(f"{trial}/disagreements", limit=3)) == 100 - agreed
