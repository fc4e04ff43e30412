"""Two recorded judges against the gold labels of LLMBar Natural (Zeng et al., MIT licence)."""

import json

import pytest

from tests.support.data import public_data
from tests.support.provider import verdict

PUBLISHED = [("GPT-4", 95, 0.897709), ("ChatGPT", 80, 0.602544)]


def replaying(provider, judge):
    recorded = json.loads((public_data("llmbar") / "evaluators" / f"{judge}.json").read_text())
    winners = {
        (row["input"], row["output_1"], row["output_2"]): row["results"][-1]["swap = False"][
            "winner"
        ]
        for row in recorded
    }
    return provider.model(
        lambda call: verdict(winners[call.section("input"), *call.section("response")] == "1")
    )


def labelled_trial(project, model):
    """The Version, and the path of its Trial."""
    rows = json.loads((public_data("llmbar") / "dataset.json").read_text())
    gold = {f"p{n:03}": row for n, row in enumerate(rows)}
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
    return version, trial


@pytest.mark.parametrize(("judge", "agreed", "kappa"), PUBLISHED)
def test_replaying_a_recorded_judge_gives_its_published_agreement(
    project, provider, judge, agreed, kappa
):
    _, trial = labelled_trial(project, replaying(provider, judge))
    overall = project.api.get(f"{trial}/agreement")["overall"]
    assert (overall["compared"], overall["agreed"]) == (100, agreed)
    assert round(overall["kappa"], 6) == kappa
    assert len(project.api.all(f"{trial}/disagreements", limit=3)) == 100 - agreed


def test_the_recorded_judges_rank_as_published(api, project, provider):
    version, _ = labelled_trial(project, replaying(provider, "ChatGPT"))
    contender = {"name": "GPT-4", "judge": replaying(provider, "GPT-4").settings()}
    started = api.post(f"{version.path}/judge-comparisons", {"contenders": [contender]})
    report = api.get(f"/v1/judge-comparisons/{started['id']}", wait=60)
    assert [(each["rank"], each["name"]) for each in report["ranking"]] == [
        (1, "GPT-4"),
        (2, "present"),
    ]
    overall = [each["overall"] for each in report["ranking"]]
    assert [(o["agreed"], round(o["kappa"], 6)) for o in overall] == [p[1:] for p in PUBLISHED]
    assert report["winner"] == "GPT-4"
