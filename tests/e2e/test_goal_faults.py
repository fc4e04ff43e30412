"""What a Goal claims when Runs crash or are cancelled, judges fail, or Cases have been seen."""

import pytest

from tests.support.goals import ALL_RULES, Routing, memorizer, proposal
from tests.support.provider import error, verdict

pytestmark = pytest.mark.faults


def refuses_every_case(call):
    return "{}" if call.is_probe else error(400, message="No.")


def test_cases_that_an_earlier_goal_fitted_to_are_never_held_out(api, provider):
    task = Routing(api, provider, memorizer)
    first = task.complete(settings={"examples": 30})
    fitted = {"harness": first["claim"]["harness"], "criteria": [{"at_least": 0.5}]}
    second = task.complete(**fitted, settings={"seed": 1}, budget={"proposals": 0})
    assert (second["outcome"], second["claim"]["measurements"][0]["value"]) == ("not_achieved", 0)

    seen = task.proposer.calls[0].section("failures")
    request = task.request(**fitted, target={"case": [failure["case"] for failure in seen]})
    problem = api.refused(422, "POST", f"{task.version.path}/goals", request)
    assert problem["errors"][0]["code"] == "no_unseen_cases"


def test_crashing_quickly_does_not_achieve_a_latency_goal(api, provider):
    task = Routing(api, provider)
    task.model.answer = refuses_every_case
    quick = [{"measure": "latency_ms", "at_most": 60_000}]
    assert task.complete(criteria=quick, budget={"proposals": 0})["outcome"] == "inconclusive"


def test_cancelling_a_goals_run_stops_it_with_no_claim(api, provider):
    task = Routing(api, provider)
    group, release = task.start_held(20)
    api.post(f"/v1/run-groups/{group}/cancel")
    release.set()
    goal = task.until("stopped")
    assert goal["claim"] is None
    assert "its Run Group was cancelled" in goal["events"][-1]["text"]
    assert task.candidates()[1]["receipts"] == []
    assert len(task.proposer.calls) == 1


def test_a_failing_judge_pauses_the_goal_before_it_is_taken_for_failures(api, provider):
    judge = provider.model(refuses_every_case)
    task = Routing(
        *(api, provider),
        rubrics=[{"key": "polite"}],
        judge=judge.settings(),
        prompts={"system": ALL_RULES},
    )
    task.start()
    assert task.until("paused")["session"]["cause"]["code"] == "judge_errors"
    judge.answer = lambda call: verdict()
    api.post(f"{task.path}/resume")
    assert task.until("completed")["outcome"] == "achieved"
    assert task.proposer.calls == []


def test_one_case_that_cannot_be_judged_does_not_pause_the_goal(api, provider):
    def judge(call):
        if call.is_probe:
            return "{}"
        is_first = call.section("input") == model.calls[0].section("input")
        return (
            error(400, message="The maximum context length is exceeded.") if is_first else verdict()
        )

    model = provider.model(judge)
    rubrics = [{"key": f"polite-{number}", "criterion": f"Rule {number}."} for number in range(10)]
    task = Routing(api, provider, rubrics=rubrics, judge=model.settings())
    task.start(budget={"proposals": 0}, settings={"max_cases": 30})
    assert "1 failed to execute or to be judged" in str(task.until("completed")["events"])


def test_a_criterion_with_too_few_held_out_cases_is_pointed_out_at_once(api, provider):
    check = {"type": "contains", "value": "queue"}
    few = {"cases": [f"t{number:04}" for number in range(20)]}
    rubric = {"key": "names-a-queue", "check": check, "applies_to": few}
    task = Routing(api, provider, lambda call: proposal(question="Why?"), rubrics=[rubric])
    goal = task.start(criteria=[{"rubric": "names-a-queue", "at_least": 1}])
    api.post(f"{task.path}/stop")
    assert "cannot be achieved" in goal["events"][0]["text"]
