"""Random histories of a Run, held against a model that is too simple to be wrong."""

import pytest
from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

from tests.support.api import cases, new_key, results

pytestmark = pytest.mark.simulations

KEYS = ["c000", "c001", "c002"]
CRASH = OSError("crashed")
batches = st.dictionaries(st.sampled_from(KEYS), st.sampled_from(["yes", "no", CRASH]), min_size=1)


class ModelTrial:
    def __init__(self, receipt, responses, counted):
        self.links, self.id = receipt["links"], receipt["trial"]["id"]
        self.responses, self.counted = dict(responses), counted
        self.completed, self.corrected = False, {}

    def passed(self, key):
        """None while unknown."""
        if not self.completed or self.responses.get(key, CRASH) is CRASH:
            return None
        return self.corrected.get(key, self.responses[key] == "yes")


def test_a_runs_score_follows_from_its_history(api, project):
    version = project.version(cases(len(KEYS)))

    # Those of every history so far, since a correction carries to later identical results.
    newest = {}

    class Machine(RuleBasedStateMachine):
        def some_trial(self, data):
            return self.trials[data.draw(st.integers(0, len(self.trials) - 1))]

        @initialize(batch=batches, planned=st.integers(1, 2))
        def create(self, batch, planned):
            receipt = version.submit(batch, planned_trials=planned)
            self.planned, self.trials, self.sent = planned, [ModelTrial(receipt, batch, True)], []
            self.path = receipt["links"]["run"]

        @rule(batch=batches, corrects=st.booleans())
        def add_trial(self, batch, corrects):
            body = {"results": results(batch), "corrects": self.trials[0].id if corrects else None}
            counted = not corrects and sum(t.counted for t in self.trials) < self.planned
            self.trials.append(ModelTrial(api.post(f"{self.path}/trials", body), batch, counted))

        @rule(data=st.data(), batch=batches)
        def add_results(self, data, batch):
            trial = self.some_trial(data)
            request = ("POST", trial.links["results"], {"results": results(batch)}, new_key())
            clashes = any(trial.responses.get(key, value) != value for key, value in batch.items())
            answer = api.send(*request)
            assert answer.status_code == (409 if trial.completed or clashes else 201)
            if answer.is_success:
                assert answer.json()["unchanged"] == len(batch.keys() & trial.responses)
                trial.responses |= batch
                self.sent.append((request, answer.content))

        @rule()
        def send_again(self):
            for request, first in self.sent[-2:]:
                assert api.send(*request).content == first

        @rule(data=st.data(), partial=st.booleans())
        def complete(self, data, partial):
            trial = self.some_trial(data)
            if not trial.completed and (partial or len(trial.responses) == len(KEYS)):
                trial.completed = True
                given = trial.responses.items()
                trial.corrected = {each[0]: newest[each] for each in given if each in newest}
            answer = api.send("POST", trial.links["complete"], {"allow_partial": partial})
            assert answer.status_code == (200 if trial.completed else 409)
            if trial.completed:
                api.wait(trial.id)

        @rule(data=st.data(), key=st.sampled_from(KEYS), passed=st.booleans())
        def correct(self, data, key, passed):
            trial = self.some_trial(data)
            result = f"{trial.links['results']}/{key}"
            body = {"outcome": "pass" if passed else "fail", "reason": "On reflection."}
            answer = api.send("POST", f"{result}/judgments/says-yes/corrections", body)
            assert answer.status_code == (409 if trial.passed(key) is None else 201)
            if answer.is_success:
                trial.corrected[key] = newest[key, trial.responses[key]] = passed
                original = api.get(result)["judgments"][0]["original"]["outcome"]
                assert (original == "pass") == (trial.responses[key] == "yes")

        @invariant()
        def the_summary_is_the_models(self):
            counted = [trial for trial in self.trials if trial.counted]
            absent = [None] * (self.planned - len(counted))
            by_case = [[trial.passed(key) for trial in counted] + absent for key in KEYS]
            scores = [sum(passes) / self.planned for passes in by_case if None not in passes]
            every = [passed for passes in by_case for passed in passes]
            run = api.get(self.path)
            assert run["summary"]["counts"]["scored"] == len(scores)
            assert run["summary"]["score"] == (
                pytest.approx(sum(scores) / len(scores)) if scores else None
            )
            bounds = [every.count(True) / len(every), 1 - every.count(False) / len(every)]
            assert run["summary"]["bounds"] == pytest.approx(bounds)
            submitted = [trial["counts"]["submitted"] for trial in run["trials"]]
            assert submitted == [len(trial.responses) for trial in self.trials]

    options = settings(
        max_examples=12,
        stateful_step_count=20,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(Machine, settings=options)
