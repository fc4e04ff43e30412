"""Record a small database and what it reads as: `python -m tests.support.release`.

Run it for each release that adds a migration, and keep what earlier releases recorded.
"""

import gzip
import json
import tempfile
from pathlib import Path

from app.adapters.embedded import backup
from app.storage.migrate import MIGRATIONS
from tests.support.api import SAYS_YES, Api, case
from tests.support.contract import routes, send_example
from tests.support.data import ROOT
from tests.support.everything import MODEL, one_of_everything
from tests.support.experts import Contribution
from tests.support.processes import Process, eventually
from tests.support.provider import FakeProvider, verdict

RELEASED = ROOT / "tests" / "storage" / "released"

# Their answers depend on the date, the address or the settings, and not on the data alone.
_UNSTEADY = {"get_budget", "get_instructions", "list_providers", "estimate_run", "estimate_trial"}

_EXAMPLES = """dimensions topics scenarios review_screens comparison_directions worlds tools weights
    input_schemas"""


def consult(project, run):
    """A Contribution with an answer, a conversation, and artifacts in each state."""
    tasks = [{"type": "case_review", "run": run["id"]}, {"type": "chat"}]
    interviewer = MODEL | {"model": "interviewer"}
    asked = Contribution(project, tasks, ["c000"], interviewer=interviewer)
    asked.answer(1, case="c000", criteria={"says-yes": "met", "rude": "met"}, comment="It agrees.")
    asked.finish(1)
    asked.say(2, "Sale items count too.")
    kept, _, dropped = (asked.propose(2, "policy", f"Rule {n}.") for n in range(3))
    asked.finish(2)
    for artifact in asked.screen(3)["artifacts"]:
        asked.confirm(3, artifact, "reject" if artifact["id"] == dropped["id"] else "confirm")
    asked.finish(3)
    asked.reconcile(kept)
    return asked.id


def furnish(api, project):
    """Add members, and the kinds of asset that nothing else needs. Return the assets' keys."""
    api.put("/v1/groups/team/users/editor", None)
    api.post(f"{project.path}/members", {"group": "team", "role": "viewer"})
    api.post(f"{project.path}/members", {"user": "editor", "role": "editor"})
    api.put("/v1/ip-allowlist", {"networks": [{"network": "127.0.0.0/8", "note": "Here"}]})
    proposal = {"key": "brief", "statement": "Be brief."}
    project.client("editor").post(f"{project.path}/policies", {"policies": [proposal]})
    made = [project.publish("topic_groups", [{"key": "after-sales", "topics": ["returns"]}])]
    made += [send_example(api, f"publish_{k}", {"project": project.key}) for k in _EXAMPLES.split()]
    return [published["items"][0]["key"] for published in made]


def fill(api):
    project, values = one_of_everything(api)
    api.get(f"/v1/goals/{values['goal']}", wait=60)
    api.get(f"/v1/run-groups/{values['run_group']}", wait=60)
    eventually(
        lambda: (
            api.get(f"/v1/case-draftings/{values['drafting']}")["state"]
            not in ("queued", "running")
        )
    )
    api.post("/v1/users", {"key": "editor"})
    api.post("/v1/groups", {"key": "team"})
    api.put(f"{project.path}/memo", {"text": "Renew in May."})
    api.put(f"{project.path}/budget", {"calls": 10_000})
    api.put(f"{project.path}/harness-drafts/app", {"model": MODEL, "prompts": {"system": "Try."}})
    upload = {
        "data": {"key": "terms"},
        "files": {"file": ("terms.md", b"# Returns\n\nFor 30 days.")},
    }
    api.post(f"{project.path}/reference-materials", **upload)
    faceted = case("c000", reference="a\0b", facets={"dimensions": {"language": ["de"]}})
    rubrics = [SAYS_YES | {"gate": True}, {"key": "rude", "points": -2}]
    version = project.version([faceted], rubrics, judge=MODEL)
    run = version.run(
        [{"z": 10**30, "a": "yes\0"}, OSError("crashed"), "garble"], ["no", "yes", None]
    )
    trial = run["trials"][0]["id"]
    correction = {"outcome": "pass", "reason": "It is not rude."}
    api.post(f"/v1/trials/{trial}/results/c000/judgments/rude/corrections", correction)
    version.submit(["still open"])
    labels = [{"case": "c000", "rubric": "rude", "outcome": "pass"}]
    source = {"made_by": "model", "name": "A model"}
    api.post(f"/v1/trials/{trial}/labels", {"source": source, "labels": labels})
    later = {"version": version.id, "run": run["id"], "trial": trial, "task": "2"}
    later |= {"contribution": consult(project, run), "number": "2"}
    values |= {"case_id": "c000", "task": "1", "user": "editor", "group": "team", "number": "1"}
    keys = ["c000", "says-yes", "app", "terms", "launch", "brief", *furnish(api, project)]
    return [place | {"key": key} for place in (values, values | later) for key in keys]


def read_everything(api, places):
    reads = [route for route in routes() if route.method == "GET" and route.name not in _UNSTEADY]
    paths = dict.fromkeys(route.at(values) for values in places for route in reads)
    answers = {path: api.send("GET", path) for path in paths if not path.endswith("/progress")}
    return {path: parsed(answer) for path, answer in answers.items() if answer.is_success}


def parsed(answer):
    if answer.headers["content-type"] == "application/json":
        return answer.json()
    return [json.loads(line) for line in answer.content.splitlines()]


def main():
    revision = max(path.name[:4] for path in MIGRATIONS.glob("versions/*.py"))
    provider = FakeProvider()
    provider.model(lambda call: "…" if '"garble"' in call.prompt else verdict(), MODEL["model"])
    provider.model(lambda call: json.dumps({"message": "Go on.", "artifacts": []}), "interviewer")
    with tempfile.TemporaryDirectory() as folder:
        home, providers = Path(folder), {"local": provider.settings()}
        server = Process(home, "serve", "--data-dir", home / "store", providers=providers)
        try:
            api = Api(server.ready().url, server.admin.token)
            answers = read_everything(api, fill(api))
        finally:
            server.stop()
        backup(home / "store", RELEASED / f"{revision}.dump")
    (RELEASED / f"{revision}.json.gz").write_bytes(gzip.compress(json.dumps(answers).encode()))
    print(f"Recorded {len(answers)} answers at schema {revision}")


if __name__ == "__main__":
    main()
