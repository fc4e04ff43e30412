"""A Contribution as its manager and its recipient use it."""

from tests.support.api import Api


def request(tasks, cases=(), **more):
    return {
        "title": "Returns",
        "objective": "Settle what a good answer about returns must say.",
        "recipient": {"name": "Returns specialist"},
        "cases": list(cases),
        "tasks": tasks,
        **more,
    }


class Contribution:
    def __init__(self, project, tasks, cases=(), **more):
        self.project, self.manager = project, project.api
        path = f"{project.path}/benchmarks/main/contributions"
        self.document = self.manager.post(path, request(tasks, cases, **more))
        self.id, self.path = self.document["id"], f"/v1/contributions/{self.document['id']}"
        self.expert = Api(project.api.url, self.document["invitation"]["token"])

    def task(self, number):
        return f"{self.path}/tasks/{number}"

    def screen(self, number, **params):
        return self.expert.get(self.task(number), **params)

    def answer(self, number, **answer):
        return self.expert.post(f"{self.task(number)}/answers", answer)

    def say(self, number, text):
        """The screen once the model has replied."""
        self.expert.post(f"{self.task(number)}/messages", {"text": text})
        return self.screen(number, wait=30)

    def propose(self, number, kind, text, **more):
        draft = {"kind": kind, "text": text, **more}
        return self.expert.post(f"{self.task(number)}/artifacts", draft)

    def confirm(self, number, artifact, decision="confirm", **more):
        path = f"{self.task(number)}/artifacts/{artifact['id']}/confirmations"
        return self.expert.post(path, {"decision": decision, **more})

    def finish(self, number):
        return self.expert.post(f"{self.task(number)}/finish")

    def reconciliation(self, artifact):
        return f"{self.path}/artifacts/{artifact['id']}/reconciliation"

    def reconcile(self, artifact, decision="accept", **more):
        return self.manager.post(self.reconciliation(artifact), {"decision": decision, **more})
