"""A labelled Run, and judges that are wrong on chosen Cases."""

import numpy as np

from app.domain.experts.held_out import are_held_out
from tests.support.api import cases
from tests.support.provider import verdict


def truthful(call):
    return verdict(call.section("response") == "good")


def key_of(call):
    return call.section("input").removeprefix("Question ")


def wrong_on(keys):
    return lambda call: verdict((call.section("response") == "good") != (key_of(call) in keys))


class Labelled:
    """Every `bad`th response is bad, and each label says so. The present judge starts truthful."""

    def __init__(self, project, provider, count=80, rubrics=({"key": "kind"},), bad=2):
        self.api, self.present = project.api, provider.model(truthful)
        self.keys = [each["key"] for each in cases(count)]
        flags = are_held_out(self.keys, np.arange(count))
        self.held_out = [key for key, is_held in zip(self.keys, flags, strict=True) if is_held]
        self.tuning = [key for key in self.keys if key not in self.held_out]
        self.version = project.version(cases(count), rubrics, judge=self.present.settings())
        self.path = f"{self.version.path}/judge-comparisons"
        self.responses = {key: "good" if n % bad else "bad" for n, key in enumerate(self.keys)}
        self.run = self.version.run(self.responses)
        self.trial = self.run["trials"][0]["id"]
        self.label(
            {
                "case": key,
                "rubric": rubric["key"],
                "outcome": "pass" if (said == "good") == (rubric.get("points", 1) > 0) else "fail",
            }
            for key, said in self.responses.items()
            for rubric in rubrics
        )
        self.present.calls.clear()

    def label(self, labels, trial=None):
        batch = {"source": {"made_by": "human", "name": "Test"}, "labels": list(labels)}
        self.api.post(f"/v1/trials/{trial or self.trial}/labels", batch)

    def start(self, *contenders, **more):
        return self.api.post(self.path, {"contenders": list(contenders), **more})

    def compare(self, *contenders, **more):
        return self.ended(self.start(*contenders, **more))

    def ended(self, comparison):
        report = self.api.get(path_of(comparison), wait=60)
        assert report["state"] != "running"
        return report


def path_of(comparison):
    return f"/v1/judge-comparisons/{comparison['id']}"


def contender(name, model, provider="local"):
    return {"name": name, "judge": model.settings(provider)}


def standings(report):
    return {standing["name"]: standing for standing in report["ranking"]}
