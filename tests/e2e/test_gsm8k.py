"""Four models' real answers get the scores that their makers published."""

import json
from itertools import permutations

from tests.support.data import public_data

PUBLISHED = {
    "6b_finetuning": 286,
    "6b_verification": 515,
    "175b_finetuning": 458,
    "175b_verification": 742,
}
CHECK = {"type": "number", "extract": "(?m)^A: (.*)$", "last": True, "value_from": "reference"}


def test_gsm8k_scores_are_the_published_ones(api, project):
    lines = (public_data("gsm8k") / "example_model_solutions.jsonl").read_bytes().splitlines()
    rows = {f"q{number:04}": json.loads(line) for number, line in enumerate(lines)}
    cases = [
        {
            "key": key,
            "content": {"input": row["question"]},
            "reference": row["ground_truth"].rpartition("A: ")[2],
        }
        for key, row in rows.items()
    ]
    version = project.version(cases, [{"key": "right", "check": CHECK}])
    for model, right in PUBLISHED.items():
        summary = version.run({k: row[model]["solution"] for k, row in rows.items()}, name=model)[
            "summary"
        ]
        assert (summary["counts"]["scored"], summary["score"]) == (1319, right / 1319)
    for row in api.all(f"{version.path}/matrix", limit=1000):
        labels = [rows[row["key"]][model]["is_correct"] for model in PUBLISHED]
        assert [cell["outcome"] == "pass" for cell in row["cells"]] == labels

    def verdict(name, baseline):
        run = api.get(f"{version.path}/representative", name=name)["run_id"]
        return api.post(f"/v1/runs/{run}/gate", {"baseline": baseline})["verdict"]

    # The closest two are 57 Cases apart, which is more than noise.
    for name, baseline in permutations(PUBLISHED, 2):
        worse = PUBLISHED[name] < PUBLISHED[baseline]
        assert verdict(name, baseline) == ("failed" if worse else "passed")
