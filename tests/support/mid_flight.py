"""Record a database whose jobs are under way: `python -m tests.support.mid_flight FILE`.

Run it with a release's code, and keep the file in tests/storage/mid_flight.
"""

import sys
import tempfile
import threading
from pathlib import Path

from app.adapters.embedded import backup, embedded_servers
from tests.support import everything
from tests.support.api import SAYS_YES, Project, cases
from tests.support.experts import Contribution
from tests.support.goals import held_until
from tests.support.processes import Process, eventually
from tests.support.provider import FakeProvider, verdict

CASES, JUDGED_BEFORE = 20, 12


def leave_jobs(front, worker):
    """Kill the worker amid a judge's job, and then add a waiting job of each other sort."""
    project = Project(front.admin)
    judged = project.version(cases(CASES), [{"key": "kind"}], judge=everything.MODEL)
    judged.submit(["a"] * CASES, complete=True)
    eventually(lambda: len(front.sql("SELECT FROM judgments")) == JUDGED_BEFORE)
    worker.kill()
    project = Project(front.admin)
    checked = project.version(cases(CASES), [SAYS_YES])
    checked.submit(["yes"] * CASES, complete=True)
    everything.run_group(project, checked)
    everything.goal(checked)
    everything.drafting(project)
    asked = Contribution(project, [{"type": "chat"}], interviewer=everything.MODEL)
    asked.expert.post(f"{asked.task(1)}/messages", {"text": "Hello."})


def main():
    provider, release = FakeProvider(), threading.Event()
    answer = held_until(release, lambda call: verdict(), from_call=JUDGED_BEFORE + 1)
    provider.model(answer, everything.MODEL["model"])
    with tempfile.TemporaryDirectory() as folder, embedded_servers(Path(folder, "store")) as store:
        settings = {"database_url": store.database_url, "redis_url": store.redis_url}
        settings["providers"] = {"local": provider.settings()}
        front, worker = (Process(Path(folder), part, **settings) for part in ("api", "worker"))
        try:
            leave_jobs(front.ready(), worker)
        finally:
            front.stop()
            worker.stop()
        backup(Path(folder, "store"), Path(sys.argv[1]))


if __name__ == "__main__":
    main()
