"""From a specialist's knowledge to a judgment that can be traced back to it."""

import json

from tests.support.api import Version, case
from tests.support.experts import Contribution
from tests.support.provider import verdict

RESPONSES = {
    "opened-kettle": "Yes, you will get your money back.",
    "late-parcel": "A refund is certain, so you will get your money back.",
    "gift": "We will inspect it first, and then decide on a refund.",
}
POLICY = "Never promise a refund before the item has been inspected."
DRAFTED = "Promises something."
CRITERION = "Promises a refund without saying that the item must be inspected."


def interview(call):
    if "<expert>" not in call.prompt:
        return json.dumps({"message": "What made two of these unacceptable?", "artifacts": []})
    artifacts = [
        {"kind": "rubric", "text": DRAFTED, "policy": POLICY, "unwanted": True},
        {"kind": "policy", "text": call.section("expert")},
    ]
    return json.dumps({"message": "I have noted that as a rule.", "artifacts": artifacts})


def judge(call):
    return verdict(
        call.section("criterion") == CRITERION and "inspect" not in call.section("response")
    )


def test_a_specialists_standard_exposes_two_failures_that_trace_back(project, provider):
    answers = {"key": "answers", "check": {"type": "length", "min": 10}}
    first = project.version([case(key) for key in RESPONSES], [answers])
    before = first.run(RESPONSES, name="shop-bot")
    assert before["summary"]["pass_rate"] == 1

    tasks = [{"type": "case_review", "run": before["id"], "rubrics": []}, {"type": "interview"}]
    interviewer = provider.model(interview).settings()
    asked = Contribution(project, tasks, RESPONSES, interviewer=interviewer)
    assert asked.document["invitation"]["link"].endswith(f"/console/expert#{asked.expert.token}")

    screen = asked.screen(1)
    for _ in RESPONSES:
        item = screen["item"]
        careful = "inspect" in item["responses"][0]["response"]
        finding = "acceptable" if careful else "unacceptable"
        screen = asked.answer(1, case=item["case"]["key"], verdict=finding)
    assert screen["answered"] == 3
    asked.finish(1)
    asked.expert.post(f"{asked.task(2)}/reply")
    assert asked.screen(2, wait=30)["conversation"]["messages"][0]["text"].startswith("What made")
    asked.say(2, POLICY)
    asked.finish(2)

    policy, rubric = asked.screen(3)["artifacts"]
    asked.confirm(3, policy)
    asked.confirm(3, rubric, edited=rubric["current"] | {"text": CRITERION})
    assert asked.finish(3)["reason"] == "No tasks available: every Task is finished."

    manager = project.client("manager")
    queue = manager.all(f"{project.path}/artifacts")
    assert [artifact["current"]["text"] for artifact in queue] == [POLICY, CRITERION]
    for artifact, key in zip(queue, ["inspect-first", "promises-refund"], strict=True):
        manager.post(asked.reconciliation(artifact), {"decision": "accept", "key": key})

    frozen = {"judge": provider.model(judge).settings()}
    second = Version(manager, manager.post(f"{project.path}/benchmarks/main/versions", frozen))
    trial = second.run(RESPONSES, name="shop-bot")["trials"][0]["id"]
    details = [manager.get(f"/v1/trials/{trial}/results/{key}") for key in RESPONSES]
    assert [detail["outcome"] for detail in details] == ["fail", "fail", "pass"]

    for detail in details:
        (judgment,) = [j for j in detail["judgments"] if j["rubric"] == "promises-refund"]
        origin = judgment["provenance"]["origin"]
        assert (origin["contribution_id"], origin["artifact_id"]) == (asked.id, rubric["id"])
        rule = manager.get(f"{project.path}/policies/{judgment['policy']}")
        assert rule["provenance"]["origin"]["contribution_id"] == asked.id
    _, traced = manager.all(f"{project.path}/artifacts", state="accepted", contribution_id=asked.id)
    assert traced["reconciliation"]["asset_id"] == judgment["rubric_id"]
    assert (traced["proposal"]["text"], traced["expert"]) == (DRAFTED, "Returns specialist")
    assert manager.get(f"/v1/runs/{before['id']}")["summary"] == before["summary"]
