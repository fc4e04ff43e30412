"""Goals on the routing task, with models whose answers depend on what they are sent."""

import asyncio
import json
import threading

from benchmarks.goal_task import QUEUES, START, improve, make_tickets, route
from tests.support.api import Project
from tests.support.processes import eventually

ROUTED = {"key": "routed", "check": {"type": "equals", "value_from": "reference"}}
ALL_RULES = "\n".join([START, *(f"Send {word} to {queue}." for word, queue in QUEUES.items())])


def held_until(release, answer, from_call=1):
    async def held(call):
        while call.number >= from_call and not release.is_set():  # noqa: ASYNC110
            await asyncio.sleep(0.01)
        return answer(call)

    return held


def router(call):
    system, ticket = (message["content"] for message in call.body["messages"])
    return route(system, ticket, call.body.get("temperature"))


def proposal(prompt=None, summary="Add rules.", changes=(), **more):
    values = dict(changes) | ({"prompts.system": prompt} if prompt else {})
    edits = [{"path": path, "value": value} for path, value in values.items()]
    return json.dumps({"changes": edits, "summary": summary} | more)


def prompt_in(call):
    return call.section("harness")["prompts"]["system"]


def learner(call):
    failures = [(failure["input"], failure["reference"]) for failure in call.section("failures")]
    return proposal(improve(prompt_in(call), failures, blunders=False))


def memorizer(call):
    rules = [f"Send {f['input'].split()[1]} to {f['reference']}." for f in call.section("failures")]
    return proposal("\n".join([prompt_in(call), *rules]))


class Routing:
    """A Project with tickets, and a Harness `router` that has yet to learn its rules."""

    def __init__(
        self, api, provider, propose=learner, count=70, name=None, rubrics=(), judge=None, **parts
    ):
        self.api, self.project, self.tickets = api, Project(api), make_tickets(count, products=6)
        self.model, self.proposer = provider.model(router, name), provider.model(propose)
        cases = [
            {"key": t.key, "content": {"input": t.text}, "reference": t.queue} for t in self.tickets
        ]
        self.version = self.project.version(cases, [ROUTED, *rubrics], judge=judge)
        harness = {"key": "router", "prompts": {"system": START}, "model": self.model.settings()}
        self.project.publish("harnesses", [harness | parts])

    def request(self, **terms):
        usual = {"criteria": [{"at_least": 0.9}], "proposer": self.proposer.settings()}
        return {"harness": "router@1"} | usual | terms

    def start(self, **terms):
        goal = self.api.post(f"{self.version.path}/goals", self.request(**terms))
        self.path = f"/v1/goals/{goal['id']}"
        return goal

    def start_held(self, answered):
        """Holds the model's later answers. Gives the Run Group under way, and their release."""
        release = threading.Event()
        self.model.answer = held_until(release, router, from_call=answered + 1)
        self.start()
        eventually(lambda: len(self.model.calls) > answered)
        return self.api.get(self.path)["session"]["launch"]["run_group_id"], release

    def until(self, state):
        goal = self.api.get(self.path, wait=60)
        assert goal["session"]["state"] == state, (goal["session"], goal["events"][-3:])
        return goal

    def complete(self, **terms):
        self.start(**terms)
        return self.until("completed")

    def candidates(self):
        return self.api.get(f"{self.path}/evolution")["candidates"]

    def cases_of(self, receipt):
        """The keys of the Cases that a receipt's Run has results for."""
        path = f"{self.version.path}/matrix"
        rows = self.api.all(path, runs=receipt["run_id"], outcome=["pass", "fail"], limit=1000)
        return {row["key"] for row in rows}
