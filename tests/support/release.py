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
from tests.support.contract import routes
from tests.support.data import ROOT
from tests.support.everything import MODEL, one_of_everything
from tests.support.processes import Process, eventually
from tests.support.provider import FakeProvider, verdict

RELEASED = ROOT / "tests" / "storage" / "released"

# Their answers depend on the date, the address or the settings, and not on the data alone.
_UNSTEADY = {"get_budget", "get_instructions", "list_providers", "estimate_run", "estimate_trial"}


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
    later = {"version": version.id, "run": run["id"], "trial": trial}
    return [values | {"case_id": "c000", "task": "1"}, values | later | {"case_id": "c000"}]


def read_everything(api, places):
    answers = {}
    for values in places:
        for route in routes():
            is_stream = route.path.endswith("/progress")
            if route.method == "GET" and route.name not in _UNSTEADY and not is_stream:
                for key in ("c000", "says-yes", "app", "terms", "launch"):
                    answer = api.send("GET", path := route.at(values | {"key": key}))
                    if answer.is_success:
                        answers[path] = parsed(answer)
    return answers


def parsed(answer):
    if answer.headers["content-type"] == "application/json":
        return answer.json()
    return [json.loads(line) for line in answer.content.splitlines()]


def main():
    revision = max(path.name[:4] for path in MIGRATIONS.glob("versions/*.py"))
    provider = FakeProvider()
    provider.model(lambda call: "…" if '"garble"' in call.prompt else verdict(), MODEL["model"])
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
