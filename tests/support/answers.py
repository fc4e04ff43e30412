"""Record what a server answers to each read: `python -m tests.support.answers`.

`make contract` turns the answers into the contract's examples. Recording them again is optional.
"""

import json
import tempfile
from pathlib import Path

from tests.support.api import Api, Project
from tests.support.contract import routes, send_example
from tests.support.data import ROOT
from tests.support.goals import Routing
from tests.support.processes import Process, eventually
from tests.support.provider import FakeProvider, verdict
from tests.support.receiver import LOOPBACK, Receiver

SHOP = "/v1/projects/tarnwell"
DESK = f"{SHOP}/benchmarks/support-desk"
MODEL = {"provider": "local", "model": "qwen3"}
TERMS = b"# Returns\n\nUnworn items can be returned within 60 days of delivery."
DRAFT = {"input": "Returns are free for a year, so where do I send this?", "reference": "60 days"}
# The contract's own example of each of these requests is sent.
EXAMPLES = """publish_dimensions publish_topics publish_scenarios publish_patterns publish_brief
    publish_coverage_stories publish_review_screens publish_comparison_directions save_memo
    publish_worlds publish_tools publish_weights set_budget create_user create_group
    issue_own_token issue_project_token"""


class Shop(Project):
    """The Project that `serve --demo` loads."""

    def __init__(self, api):
        self.api, self.key, self.path = api, "tarnwell", SHOP


def fill_shop(api):
    """Return a value for each parameter that a read may require."""
    shop, version = Shop(api), api.get(f"{DESK}/versions/1")
    runs = api.get(f"/v1/benchmark-versions/{version['id']}/runs")["items"]
    baseline, run = sorted(runs, key=lambda run: run["candidate"]["revision"])
    values = {"project": shop.key, "benchmark": "support-desk"}
    made = {name: send_example(api, name, values) for name in EXAMPLES.split()}
    user, group = made["create_user"]["key"], made["create_group"]["key"]
    api.post(f"{SHOP}/members", {"user": user, "role": "editor"})
    api.put(f"/v1/groups/{group}/users/{user}", None)
    api.post(f"/v1/users/{user}/tokens", {"name": "laptop"})
    shop.publish("topic_groups", [{"key": "after-sales", "topics": ["returns", "refunds"]}])
    api.post(f"{SHOP}/reference-materials", files={"file": ("terms.md", TERMS)})
    block = api.get(f"{SHOP}/reference-blocks", material="terms")["items"][0]["id"]
    brief = {"key": "stays-brief", "policy": "voice", "check": {"type": "length", "max": 280}}
    shop.publish("rubrics", [brief])
    boots = api.get(f"{SHOP}/cases/return-worn-boots")
    edited = {name: boots[name] for name in ("key", "content", "reference", "facets")}
    shop.publish("cases", [edited | {"metadata": {"checked": "terms of sale"}}])
    second = api.post(f"{DESK}/versions")["id"]
    shop.publish("cases", [edited | {"key": "return-worn-sandals"}])
    cited = {"key": "states-window", "criterion": "States the return window.", "cites": [block]}
    shop.client("editor").post(f"{SHOP}/rubrics", {"rubrics": [cited]})
    asking = {"gap": {"topics": ["returns"]}, "pattern": "false-premise", "count": 1}
    drafting = api.post(f"{SHOP}/case-draftings", asking | {"drafter": MODEL})["id"]
    eventually(lambda: api.get(f"/v1/case-draftings/{drafting}")["outcome"])
    request = {
        "title": "Returns",
        "objective": "Settle what a good answer about returns must say.",
        "recipient": {"name": "Returns specialist"},
        "cases": ["return-window"],
        "tasks": [{"type": "case_review", "run": run["id"]}],
    }
    contribution = api.post(f"{DESK}/contributions", request)
    expert, tasks = (
        Api(api.url, contribution["invitation"]["token"]),
        f"/v1/contributions/{contribution['id']}/tasks",
    )
    expert.post(f"{tasks}/1/artifacts", {"kind": "policy", "text": "Say when the 60 days begin."})
    send_example(api, "publish_input_schemas", values)
    return values | {
        "version": version["id"],
        "second": second,
        "number": "latest",
        "snapshot": version["snapshot_id"],
        "run": run["id"],
        "trial": run["trials"][0]["id"],
        "baseline": baseline["id"],
        "candidate": run["id"],
        "name": "assistant",
        "case_id": "return-window",
        "material": "terms",
        "block": block,
        "q": "return",
        "drafting": drafting,
        "contribution": contribution["id"],
        "task": "1",
        "user": user,
        "group": group,
    }


def fill_triage(api, receiver):
    """A Version with a judge, a classification, labels, an audit and a webhook."""
    project, queues = Project(api), ["billing", "returns", "shipping"] * 10
    receiver.subscribe(project, ["evaluation.finished"])
    tickets = [
        {"key": f"ticket-{n:02}", "content": {"input": f"About {queue}."}, "reference": queue}
        for n, queue in enumerate(queues)
    ]
    rubrics = [
        {"key": "queue", "check": {"type": "label", "value_from": "reference"}},
        {"key": "spelling", "check": {"type": "edit_similarity", "value_from": "reference"}},
        {"key": "fits", "criterion": "The queue can settle the ticket."},
    ]
    version = project.version(tickets, rubrics, judge=MODEL)
    keys = [ticket["key"] for ticket in tickets]
    run = version.run(dict(zip(keys, [*queues[:26], *["billing"] * 4], strict=True)), name="triage")
    trial = f"/v1/trials/{run['trials'][0]['id']}"
    audit = api.post(f"{trial}/audits", {"size": 20})["id"]
    labels = [
        {"case": key, "rubric": "fits", "outcome": "fail" if n % 7 == 0 else "pass"}
        for n, key in enumerate(keys)
    ]
    api.post(f"{trial}/labels", {"source": {"made_by": "model", "name": "qwen3"}, "labels": labels})
    trying = {"contenders": [{"judge": MODEL | {"temperature": 0}}], "labels": "model"}
    comparison = api.post(f"{version.path}/judge-comparisons", trying)["id"]
    api.get(f"/v1/judge-comparisons/{comparison}", wait=60)
    receiver.attempted()
    values = {"project": project.key, "version": version.id, "run": run["id"], "rubric": "queue"}
    values |= {"trial": run["trials"][0]["id"], "audit": audit, "labels": "model"}
    values |= {"judge_comparison": comparison, "contender": "present", "webhook": receiver.id}
    return values, {project.key: "triage", receiver.url: "https://example.com/hooks"}


def fill_routing(api, provider):
    task = Routing(api, provider, name="qwen3-small")
    goal = task.complete()
    api.put(f"{task.project.path}/harness-drafts/router", {"model": task.model.settings()})
    groups = api.get(f"{task.version.path}/run-groups", from_goal=True)["items"]
    values = {"project": task.project.key, "version": task.version.id, "goal": goal["id"]}
    values |= {"run_group": groups[0]["id"], "before": "router@1", "after": "router@2"}
    return values, {task.project.key: "routing", task.proposer.name: "qwen3"}


def read(api, route, values):
    """Return the route's answers by their media types, or none if it refuses or lists nothing."""
    if "key" in route.parameters:
        listed = api.send("GET", route.at(values).partition("/absent")[0]).json().get("items")
        values = values | {"key": listed[0].get("key", "") if listed else "absent"}
    if route.name in ("diff_versions", "list_version_changes", "plan_reevaluations"):
        values = values | {"version": values.get("second", "absent")}
    if route.name == "list_graded_results":
        values = values | {"rubric": "spelling"}
    if route.name == "preview_run":
        values = values | {"candidate": "assistant"}
    declared = [p for p in route.described["parameters"] if p["in"] == "query"]
    query = {p["name"]: values.get(p["name"]) for p in declared if p["required"]}
    if "labels" in values and "labels" in (p["name"] for p in declared):
        query["labels"] = values["labels"]
    query |= {"state": "proposed"} if route.name == "list_artifacts" else {}
    query |= {"from_goal": True} if route.name == "list_run_groups" else {}
    query |= {p["name"]: 2 for p in declared if p["name"] == "limit"}
    found = {}
    for more in [{}, *([{"format": "csv"}] if route.name == "export_run" else [])]:
        answer = api.send("GET", route.at(values), params=query | more)
        if answer.is_success and '{"items":[],' not in answer.text[:20]:
            found |= excerpt(answer)
    return found


def excerpt(answer):
    media = answer.headers["content-type"].partition(";")[0]
    if media == "application/json":
        return {media: shortened(answer.json())}
    if media == "text/event-stream":
        return {media: answer.text.split("\n\n")[-2] + "\n\n"}
    return {media: "".join(answer.text.lstrip("\ufeff").splitlines(keepends=True)[:3])}


def shortened(value):
    if isinstance(value, list):
        return [
            shortened(item) for item in value[: 2 if value and isinstance(value[0], dict) else 5]
        ]
    if isinstance(value, dict):
        is_long_map = len(value) > 20 and len({type(part) for part in value.values()}) == 1
        return {
            name: shortened(part) for name, part in [*value.items()][: 3 if is_long_map else None]
        }
    return value


def reply(call):
    if "<pattern>" in call.prompt:
        return json.dumps(DRAFT)
    fits = not ("About shipping" in call.prompt and "billing" in call.prompt)
    return verdict(fits, "That queue handles this." if fits else "Billing cannot trace a parcel.")


def main():
    provider = FakeProvider()
    provider.model(reply, MODEL["model"])
    with tempfile.TemporaryDirectory() as folder:
        home, providers = Path(folder), {"local": provider.settings()}
        command = ["serve", "--demo", "--data-dir", home / "store"]
        server = Process(home, *command, providers=providers, webhook_networks=LOOPBACK)
        try:
            api = server.ready().admin
            eventually(lambda: "Try these" in server.log.read_text())
            shop, (routing, names) = fill_shop(api), fill_routing(api, provider)
            triage, more_names = fill_triage(api, Receiver())
            answers = {
                route.name: next(
                    filter(None, (read(api, route, v) for v in (shop, triage, routing))), {}
                )
                for route in routes()
                if route.method == "GET"
            }
            answers["get_metrics"] = excerpt(api.send("GET", "/metrics"))
        finally:
            server.stop()
    text = json.dumps({name: a for name, a in answers.items() if a}, indent=1, ensure_ascii=False)
    for random, steady in (names | more_names | {api.url: "http://localhost:8000"}).items():
        text = text.replace(random, steady)
    (ROOT / "openapi" / "answers.json").write_text(f"{text}\n")
    print("Nothing was recorded for:", *(name for name, answer in answers.items() if not answer))


if __name__ == "__main__":
    main()
