"""The writes that a Project sees in its life, made on one that already holds Cases and Runs."""

from benchmarks.data import verify
from benchmarks.mock_judge import MODEL
from benchmarks.tour import Tour
from benchmarks.trialbook import PROVIDER
from benchmarks.web import encode

_MODEL = {"provider": PROVIDER, "model": MODEL}
# Kinds whose example in the contract stands on its own.
_KINDS = {
    "dimensions": "dimension",
    "topics": "topic",
    "scenarios": "scenario",
    "patterns": "pattern",
    "coverage_stories": "coverage_story",
    "review_screens": "review_screen",
    "comparison_directions": "comparison_direction",
    "input_schemas": "input_schema",
    "worlds": "world",
    "tools": "tool",
    "weights": "weights",
    "rubrics": "rubric",
    "policies": "policy",
    "cases": "case",
}


async def judge_runs(tour: Tour) -> None:
    await tour.call("check_gate", {"baseline": tour.names["baseline"], "min_score": 0.5})
    correction = await tour.call("correct_judgment", rubric="confirms")
    verify("source of the judgment", correction["source"], "correction")
    await tour.call("retry_evaluation")
    await tour.call("compose_agent_task", {})
    draft = {
        "key": "long",
        "policy": "p",
        "criterion": "Long.",
        "check": {"type": "length", "min": 1},
    }
    examples = [{"case_key": "k1", "response": "One."}]
    await tour.call("preview_rubric", {"rubric": draft, "examples": examples})

    rows = b"\n".join(encode({"case_key": f"k{n}", "response": "confirmed"}) for n in range(2))
    await tour.upload("preview_import", rows)
    await tour.upload("import_results", rows, candidate="file", allow_partial="true")
    first, second = ({"results": [{"case_key": f"k{n}", "response": n}]} for n in range(2))
    run = (await tour.call("create_run", first | {"candidate": {"name": "few"}}))["run"]["id"]
    trial = (await tour.call("add_trial", first, run=run))["trial"]["id"]
    await tour.call("add_results", second, trial=trial)
    await tour.call("complete_trial", trial=trial)


async def edit_standard(tour: Tour) -> None:
    await tour.call("publish_policies")
    for plural, noun in _KINDS.items():
        key = (await tour.call(f"publish_{plural}"))["items"][0]["key"]
        await tour.call(f"get_{noun}", key=key)
        await tour.call(f"list_{noun}_history", key=key)
        await tour.call(f"retire_{noun}", key=key)
    for name in ("publish_brief", "save_memo", "set_budget", "amend_project", "amend_benchmark"):
        await tour.call(name)
    await tour.call("create_benchmark")
    row = encode({"key": "k0", "input": "Count again."})
    await tour.upload("preview_case_import", row)
    verify("Cases edited", (await tour.upload("import_cases", row))["updated"], 1)
    await tour.call("create_snapshot")
    await tour.call("create_version")


async def run_harness(tour: Tour) -> None:
    """The Run Group and the Goal are ended at once: their speed has workloads of its own."""
    for number in (1, 2):
        draft = {"model": _MODEL, "prompts": {"system": f"Count to {number}."}}
        await tour.call("save_harness_draft", draft, key="app")
        await tour.call("publish_harness_draft", key="app")
    await tour.call("validate_harness_draft", key="app")
    await tour.call("debug_harness_draft", {}, key="app")
    for name in ("get_harness_draft", "discard_harness_draft", "get_harness", "activate_harness"):
        await tour.call(name, key="app")
    group = await tour.call("launch_run_group", {"harnesses": ["app@2"]})
    tour.names |= {"run_group": group["id"], "before": "app@1", "after": "app@2"}
    await tour.call("resume_run_group")
    await tour.call("cancel_run_group")
    goal = {"harness": "app@2", "criteria": [{"at_least": 0.9}], "proposer": _MODEL}
    tour.names["goal"] = (await tour.call("create_goal", goal))["id"]
    await tour.call("send_goal_message")
    await tour.call("stop_goal")
    await tour.call("deactivate_harness", key="app")


async def manage_access(tour: Tour) -> None:
    key = tour.names["project"]
    tour.names |= {"user": key, "group": key}
    await tour.call("create_user", {"key": key})
    await tour.call("create_group", {"key": key})
    for name in ("amend_user", "add_group_user", "remove_group_user", "set_ip_allowlist"):
        await tour.call(name)
    member = await tour.call("set_member", {"group": key, "role": "viewer"})
    await tour.call("remove_member", member_id=member["id"])
    for owner in ("own", "user", "project"):
        token = await tour.call(f"issue_{owner}_token")
        await tour.call(f"revoke_{owner}_token", token_id=token["id"])
