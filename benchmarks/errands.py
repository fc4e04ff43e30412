"""The writes that a Project sees in its life, made on one that already holds Cases and Runs."""

import asyncio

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
    await tour.call("find_baseline", name="old")
    await tour.call("find_representative", name="old")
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
    await tour.call("try_rubric", {"rubric": draft})
    await tour.call("preview_scope")

    rows = b"\n".join(encode({"case_key": f"k{n}", "response": "confirmed"}) for n in range(2))
    await tour.upload("preview_import", rows)
    await tour.upload("import_results", rows, candidate="file", allow_partial="true")
    first, second = ({"results": [{"case_key": f"k{n}", "response": n}]} for n in range(2))
    run = (await tour.call("create_run", first | {"candidate": {"name": "few"}}))["run"]["id"]
    trial = (await tour.call("add_trial", first, run=run))["trial"]["id"]
    await tour.call("add_results", second, trial=trial)
    await tour.call("complete_trial", trial=trial)


async def classify(tour: Tour) -> None:
    checks = {"intent": "label", "overlap": "token_f1"}
    rubrics = [{"key": k, "check": {"type": t, "value": "confirmed"}} for k, t in checks.items()]
    await tour.call("publish_rubrics", {"rubrics": rubrics})
    request = {"snapshot_id": tour.names["snapshot"], "rubrics": [*checks]}
    version = (await tour.call("create_version", request))["id"]
    for key in checks:
        await tour.call("retire_rubric", key=key)
    results = [{"case_key": "k1", "response": "denied"}]
    run = {"candidate": {"name": "c"}, "results": results, "complete": True, "allow_partial": True}
    made = await tour.call("create_run", run, version=version)
    await tour.trialbook.until_evaluated(made["trial"]["id"])
    await tour.call("list_predictions", run=made["run"]["id"], rubric="intent")
    await tour.call("list_graded_results", run=made["run"]["id"], rubric="overlap")


async def reevaluate(tour: Tour) -> None:
    """Under a Version that only a model can judge, so that there is still something to cancel."""
    rubric = {"key": "judged", "policy": "p", "criterion": "Is right."}
    await tour.call("publish_rubrics", {"rubrics": [rubric]})
    request = {"snapshot_id": tour.names["snapshot"], "rubrics": ["judged"], "judge": _MODEL}
    version = (await tour.call("create_version", request))["id"]
    await tour.call("retire_rubric", key="judged")
    *others, last = (await tour.call("reevaluate_run", {}))["trials"]
    await tour.call("cancel_evaluation", trial=last["id"])
    for trial in others:
        await tour.trialbook.until_evaluated(trial["id"])
    await _compare_judges(tour, version, last["id"])


async def _compare_judges(tour: Tour, version: str, trial: str) -> None:
    outcomes = enumerate(["pass", "fail"] * 10)
    labels = [{"case": f"k{n}", "rubric": "judged", "outcome": said} for n, said in outcomes]
    source = {"made_by": "model", "name": "m"}
    await tour.call("import_labels", {"labels": labels, "source": source}, trial=trial)
    request = {"contenders": [{"judge": _MODEL | {"max_tokens": 500}}], "labels": "model"}
    await tour.call("estimate_judge_comparison", request, version=version)
    started = await tour.call("start_judge_comparison", request, version=version)
    tour.names["judge_comparison"] = started["id"]
    await tour.call("cancel_judge_comparison")
    await tour.call("retry_judge_comparison")
    await tour.trialbook.get(f"/v1/judge-comparisons/{started['id']}?wait=60")


async def edit_standard(tour: Tour) -> None:
    await tour.call("publish_policies")
    for plural, noun in _KINDS.items():
        key = (await tour.call(f"publish_{plural}"))["items"][0]["key"]
        if noun == "coverage_story":
            tour.names["story"] = key
        await tour.call(f"get_{noun}", key=key)
        await tour.call(f"list_{noun}_history", key=key)
        await tour.call(f"retire_{noun}", key=key)
    for name in ("publish_brief", "save_memo", "set_budget", "amend_project", "amend_benchmark"):
        await tour.call(name)
    await tour.call("create_benchmark")
    row = encode({"key": "k0", "input": "Count again."})
    await tour.upload("preview_case_import", row)
    verify("Cases edited", (await tour.upload("import_cases", row))["updated"], 1)
    labelled = await tour.call("label_cases", {"cases": ["k0"], "add": {"topics": ["again"]}})
    verify("Cases labelled", labelled["updated"], 1)
    await tour.upload("read_stored_case_forms", row)
    await tour.call("read_stored_forms")
    for name in ("preview_merge", "apply_merge", "record_pull", "read_revisions"):
        await tour.call(name)
    await tour.call("create_snapshot")
    upcoming, judge = await tour.call("get_next_version"), _MODEL | {"temperature": 0}
    await tour.call("freeze_next_version", {"expected": upcoming["digest"], "judge": judge})
    await tour.call("create_version")
    await tour.call("retire_brief")
    await tour.call("publish_brief")
    await tour.call("publish_topic_groups", {"topic_groups": [{"key": "all", "topics": ["a"]}]})
    for name in ("get_{}", "list_{}_history", "retire_{}"):
        await tour.call(name.format("topic_group"), key="all")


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
    for name in ("send_goal_message", "resume_goal", "conclude_goal"):
        await tour.call(name)
    await tour.call("stop_goal")
    await tour.call("deactivate_harness", key="app")
    await tour.call("list_harness_history", key="app")
    await tour.call("publish_harnesses", {"harnesses": [{"key": "other", "model": _MODEL}]})


async def manage_access(tour: Tour) -> None:
    key = tour.names["project"]
    tour.names |= {"user": key, "group": key}
    await tour.call("create_user", {"key": key})
    await tour.call("create_group", {"key": key})
    for name in ("amend_user", "add_group_user", "remove_group_user", "set_ip_allowlist"):
        await tour.call(name)
    await tour.call("unlink_user")
    member = await tour.call("set_member", {"group": key, "role": "viewer"})
    await tour.call("remove_member", member_id=member["id"])
    await tour.call("create_group", {"key": "spare"})
    await tour.call("delete_group", group="spare")
    await tour.call("create_project", {"key": f"{key}-spare"})
    for owner in ("own", "user", "project"):
        token = await tour.call(f"issue_{owner}_token")
        await tour.call(f"revoke_{owner}_token", token_id=token["id"])


async def manage_webhooks(tour: Tour, receiver_url: str) -> None:
    request = {"url": receiver_url, "events": ["contribution.finished"]}
    spare = await tour.call("create_webhook", request)
    await tour.call("remove_webhook", webhook=spare["id"])
    tour.names["webhook"] = (await tour.call("create_webhook", request))["id"]
    await tour.call("redeliver_event", delivery_id=(await tour.call("send_test_event"))["id"])
    for name in ("rotate_webhook_secret", "amend_webhook"):
        await tour.call(name)


async def review_proposals(tour: Tour) -> None:
    editor = await tour.call("issue_project_token", {"name": "editor", "role": "editor"})
    drafts = {
        ("policies", "policy"): {"statement": "Be brief."},
        ("rubrics", "rubric"): {"policy": "p", "criterion": "Is brief."},
    }
    for (plural, noun), draft in drafts.items():
        items = [draft | {"key": decision} for decision in ("approve", "reject")]
        with tour.acting_as(editor["token"]):
            await tour.call(f"publish_{plural}", {plural: items})
        for decision in ("approve", "reject"):
            await tour.call(f"{decision}_{noun}", key=decision)
    await tour.call("retire_rubric", key="approve")


async def draft_cases(tour: Tour) -> None:
    material = await tour.upload("upload_reference_material", b"Count every crate.", "manual.txt")
    tour.names |= {"material": material["key"], "q": "crate"}
    tour.names["block"] = (await tour.call("list_reference_blocks"))["items"][0]["id"]
    await tour.call("publish_patterns", {"patterns": [{"key": "plain", "instructions": "Ask."}]})
    request = {"gap": {"topics": ["crates"]}, "pattern": "plain", "count": 2, "drafter": _MODEL}
    tour.names["drafting"] = (await tour.call("start_case_drafting", request))["id"]
    drafting = await tour.call("get_case_drafting")
    while not drafting["outcome"]:
        await asyncio.sleep(0.05)
        drafting = await tour.call("get_case_drafting")
    kept, other = (draft["id"] for draft in drafting["drafts"])
    tour.names["draft"] = kept
    await tour.call("adopt_case_drafts", {"drafts": [{"id": kept, "key": "drafted"}]})
    await tour.call("discard_case_drafts", {"drafts": [other]})
    for name in ("get_{}", "list_{}_history", "retire_{}"):
        await tour.call(name.format("reference_material"), key=material["key"])


async def audit(tour: Tour) -> None:
    tour.names["audit"] = (await tour.call("create_audit", {"size": 100}))["id"]
    await tour.call("ask_for_audit_review")


async def consult_expert(tour: Tour) -> None:
    """The mock is no interviewer, so each of its replies ends in a fault."""
    label = {"case": "k1", "rubric": "confirms", "outcome": "pass"}
    await tour.call(
        "import_labels", {"labels": [label], "source": {"made_by": "model", "name": "m"}}
    )
    request = {
        "title": "Counts",
        "objective": "Say whether it is sound.",
        "recipient": {"name": "Benchmark script"},
        "cases": ["k1"],
        "tasks": [{"type": "case_review", "run": tour.names["run"]}, {"type": "chat"}],
        "interviewer": _MODEL,
    }
    for ending in ("cancel_contribution", "get_contribution"):
        tour.names["contribution"] = (await tour.call("create_contribution", request))["id"]
        await tour.call(ending)
    with tour.acting_as((await tour.call("reissue_invitation"))["invitation"]["token"]):
        answer = {"case": "k1", "criteria": {"confirms": "met", "counts": "met"}}
        await tour.call("answer_expert_task", answer, task="1")
        artifact = (await tour.call("propose_artifact", task="1"))["id"]
        await tour.call("finish_expert_task", task="1")
        for name in ("send_expert_message", "request_interviewer_reply"):
            screen = await tour.call(name, task="2")
            while screen["conversation"]["state"] == "replying":
                await asyncio.sleep(0.05)
                screen = await tour.call("get_expert_task", task="2")
        await tour.call("finish_expert_task", task="2")
        await tour.call("confirm_artifact", task="3", artifact=artifact)
        await tour.call("finish_expert_task", task="3")
    await tour.call("reconcile_artifact", artifact=artifact)
    await tour.call("revoke_invitation")
    tour.names["task"] = "1"
