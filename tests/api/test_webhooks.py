"""Managing webhooks, and what becomes of a delivery."""

from datetime import datetime, timedelta

import pytest
from standardwebhooks import WebhookVerificationError

from app.domain.jobs import JOBS_PER_SUBJECT
from tests.support.api import Project, cases, new_key
from tests.support.processes import eventually
from tests.support.receiver import Receiver


def test_a_secret_is_shown_once_and_kept_nowhere_else(api, project, server):
    receiver, key, path = Receiver(), new_key(), f"{project.path}/webhooks"
    request = {"url": receiver.url, "events": ["goal.finished"]}
    created = api.post(path, request, key=key)
    assert api.post(path, request, key=key) == created | {"secret": None}
    own = f"/v1/webhooks/{created['id']}"
    rotated = api.post(f"{own}/rotate-secret")
    api.post(f"{own}/test")
    eventually(lambda: api.all(f"{own}/deliveries", state="delivered"))
    audit = api.all(f"{project.path}/audit-events", action="webhook")
    kept = server.sql("SELECT * FROM idempotency_keys WHERE project = $1", project.key)
    later = [api.all(path), api.get(own), api.all(f"{own}/deliveries"), audit, [*map(dict, kept)]]
    assert len(audit) == 3
    assert receiver.url not in str(audit)
    for secret in (created["secret"], rotated["secret"]):
        assert secret.removeprefix("whsec_") not in str(later) + server.log.read_text()


def test_the_old_secret_signs_too_until_the_overlap_ends(api, project):
    receiver = Receiver().subscribe(project)

    def rotate_and_test(**rotation):
        secret = api.post(f"{receiver.path}/rotate-secret", rotation)["secret"]
        api.post(f"{receiver.path}/test")
        receiver.attempted()
        assert receiver.requests[-1].verified(secret)["type"] == "webhook.test"
        return secret

    second = rotate_and_test()
    assert receiver.requests[-1].verified(receiver.secret)
    rotate_and_test(overlap_hours=0)
    with pytest.raises(WebhookVerificationError):
        receiver.requests[-1].verified(second)


def test_a_failed_attempt_is_repeated_when_due_and_can_be_redelivered(api, project, server):
    receiver = Receiver(503, {"retry-after": "7200"}).subscribe(project)
    api.post(f"{receiver.path}/test")
    first = receiver.attempted()
    due, tried = map(datetime.fromisoformat, (first["next_attempt_at"], first["attempts"][0]["at"]))
    assert (first["state"], due - tried) == ("pending", timedelta(hours=2))

    receiver.status = 200
    server.sql("UPDATE webhook_deliveries SET next_attempt_at = now() WHERE id = $1", first["id"])
    assert [attempt["status"] for attempt in receiver.attempted(2)["attempts"]] == [503, 200]
    api.post(f"{receiver.path}/deliveries/{first['id']}/redeliver")
    receiver.attempted()
    assert [found["state"] for found in receiver.deliveries()] == ["delivered"] * 2
    sent = [(request.headers["webhook-id"], request.body) for request in receiver.requests]
    assert sent == [(first["event_id"], sent[0][1])] * 3

    other = Receiver().subscribe(Project(api))
    api.refused(404, "POST", f"{other.path}/deliveries/{first['id']}/redeliver")


def test_a_410_disables_the_webhook_until_a_manager_enables_it(api, project):
    receiver = Receiver(410).subscribe(project)
    api.post(f"{receiver.path}/test")
    assert receiver.attempted()["state"] == "failed"
    assert api.refused(409, "POST", f"{receiver.path}/test")["code"] == "webhook_disabled"
    version = project.version(cases(1))
    version.run(["yes"])
    assert len(receiver.deliveries()) == 1
    receiver.status = 200
    api.patch(receiver.path, {"enabled": True})
    version.run(["yes"])
    assert len(receiver.events("evaluation.finished")) == 1


def test_a_slow_receiver_delays_nothing_else_and_its_removal_ends_its_jobs(api, project, server):
    slow, quick = Receiver().subscribe(project), Receiver().subscribe(project)
    slow.may_answer.clear()
    for _ in range(8):
        api.post(f"{slow.path}/test")
    eventually(lambda: len(slow.requests) >= JOBS_PER_SUBJECT)
    project.version(cases(1)).run(["yes"])
    assert len(quick.events("evaluation.finished")) == 1
    assert len(slow.requests) == JOBS_PER_SUBJECT

    api.delete(slow.path)
    slow.may_answer.set()
    assert not server.sql("SELECT 1 FROM jobs WHERE subject = $1", slow.id)
    assert [webhook["id"] for webhook in api.all(f"{project.path}/webhooks")] == [quick.id]


def test_bad_settings_are_refused(api, project):
    path, receiver = f"{project.path}/webhooks", Receiver().subscribe(project, enabled=False)
    good = {"url": receiver.url, "events": ["goal.finished"], "enabled": False}
    for field, value in (("url", "ftp://x"), ("events", []), ("events", ["goal.done"])):
        problem = api.refused(422, "POST", path, good | {field: value})
        assert problem["errors"][0]["location"].startswith(field)
    # The suite's server allows 127.0.0.1 alone.
    unlisted = good | {"url": receiver.url.replace("127.0.0.1", "127.0.0.2")}
    assert api.refused(422, "POST", path, unlisted)["code"] == "address_refused"
    assert api.refused(422, "PATCH", receiver.path, unlisted)["code"] == "address_refused"
    for _ in range(19):
        api.post(path, good)
    assert api.refused(409, "POST", path, good)["code"] == "too_many_webhooks"
