"""A Project that has one of each thing that a path can name."""

from tests.support.api import Project, Version, cases

MODEL = {"provider": "local", "model": "unscripted"}


def contribution(project):
    request = {"title": "T", "objective": "O", "recipient": {"name": "Expert"}, "cases": ["c000"]}
    path = f"{project.path}/benchmarks/main/contributions"
    return project.api.post(path, request | {"tasks": [{"type": "case_review"}]})


def drafting(project):
    project.publish("patterns", [{"key": "plain", "instructions": "Ask plainly."}])
    request = {"gap": {"topics": ["returns"]}, "pattern": "plain", "count": 1, "drafter": MODEL}
    return project.api.post(f"{project.path}/case-draftings", request)


def run_group(project, version):
    project.publish("harnesses", [{"key": "app", "model": MODEL, "prompts": {"system": "Help."}}])
    project.api.post(f"{project.path}/harnesses/app/activate")
    return project.api.post(f"{version.path}/run-groups", {"harnesses": ["app@1"]})


def goal(version):
    request = {"harness": "app@1", "criteria": [{"at_least": 0.9}], "proposer": MODEL}
    return version.api.post(f"{version.path}/goals", request)


def webhook(project):
    """It is disabled, so nothing is ever sent to its URL."""
    request = {"url": "https://receiver.invalid/", "events": ["goal.finished"], "enabled": False}
    return project.api.post(f"{project.path}/webhooks", request)


def judge_comparison(project):
    """It has a Benchmark of its own, so that `main` needs no judge."""
    api = project.api
    project.publish("rubrics", [{"key": "judged", "criterion": "Is kind."}])
    api.post(f"{project.path}/benchmarks", {"key": "judged"})
    request = {"cases": ["c000"], "rubrics": ["judged"], "judge": MODEL}
    version = Version(api, api.post(f"{project.path}/benchmarks/judged/versions", request))
    api.post(f"{project.path}/rubrics/judged/retire")
    trial = version.submit(["yes"])["trial"]["id"]
    labels = [{"case": "c000", "rubric": "judged", "outcome": "pass"}]
    batch = {"source": {"made_by": "model", "name": "A model"}, "labels": labels}
    api.post(f"/v1/trials/{trial}/labels", batch)
    request = {"contenders": [{"judge": MODEL | {"temperature": 0}}], "labels": "model"}
    return api.post(f"{version.path}/judge-comparisons", request)


def one_of_everything(api):
    """A Project, and a real value for each path parameter that can tell a route's Project."""
    project = Project(api)
    version = project.version(cases(20))
    run = version.run(["yes"])
    project.api.put(f"{project.path}/brief", {"text": "A shop's assistant."})
    story = {"key": "launch", "requirements": [{"key": "any", "where": {"topics": ["returns"]}}]}
    stories = f"{project.path}/benchmarks/main/coverage-stories"
    project.api.post(stories, {"coverage_stories": [story]})
    return project, {
        "key": "launch",
        "project": project.key,
        "benchmark": "main",
        "snapshot": version.document["snapshot_id"],
        "version": version.id,
        "run": run["id"],
        "trial": run["trials"][0]["id"],
        "audit": api.post(f"/v1/trials/{run['trials'][0]['id']}/audits", {"size": 1})["id"],
        "contribution": contribution(project)["id"],
        "drafting": drafting(project)["id"],
        "run_group": run_group(project, version)["id"],
        "goal": goal(version)["id"],
        "webhook": webhook(project)["id"],
        "judge_comparison": judge_comparison(project)["id"],
    }
