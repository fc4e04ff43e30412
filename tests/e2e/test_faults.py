"""Nothing acknowledged is lost or doubled, whatever is killed. `make soak` runs this at length."""

import asyncio
import json
import os
import random
import time
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import ExitStack

import numpy as np
import pytest
import sqlalchemy as sa

from app.domain.benchmarks.pair_index import PairIndex, Pairs, RubricTable
from app.domain.benchmarks.snapshots import CaseIndex
from app.domain.evaluation.outcomes import FAIL, PASS
from app.services.evaluation.outcomes import rebuild_snapshot
from app.storage.benchmarks import snapshots, versions
from app.storage.database import Database
from app.storage.evaluation import result_snapshots
from app.storage.runs import trials
from tests.support.api import SAYS_YES, Project, case, cases, results
from tests.support.cluster import Cluster
from tests.support.processes import eventually, sql
from tests.support.provider import verdict
from tests.support.receiver import LOOPBACK, Receiver
from trialbook import Trialbook, UnknownRun

pytestmark = pytest.mark.faults

SEED = int(os.environ.get("SOAK_SEED", 7))
KILLS = int(os.environ.get("SOAK_KILLS", 6))
RESULTS = int(os.environ.get("SOAK_RESULTS", 12_000))
CASES, JUDGED = 1000, 10
KEYS = [f"k{index:04}" for index in range(CASES)]
SCALE = ["Poor.", "Fair.", "Good."]
# They are in the order of their keys, as a Case's pairs are.
RUBRICS = [
    {"key": "graded", "check": {"type": "reported"}, "pass_at": 0.5},
    {"key": "judged", "applies_to": {"cases": KEYS[:JUDGED]}},
    {"key": "rated", "applies_to": {"cases": KEYS[:JUDGED]}, "scale": SCALE, "pass_at": 0.5},
    SAYS_YES,
]


@pytest.fixture(scope="module")
def cluster(provider, tmp_path_factory):
    with ExitStack() as stack:
        providers = {"local": provider.settings()}
        home = tmp_path_factory.mktemp("cluster")
        yield Cluster(home, stack, providers=providers, lease_seconds=3, webhook_networks=LOOPBACK)
    assert not [log.name for log in home.glob("*.log") if '"request failed"' in log.read_text()]


def responses_of(run):
    """Each ends with its level on the scale, and its reported score."""
    chance = random.Random(f"{SEED} {run}")
    return {
        key: f"{chance.choice(['yes', 'no'])} {run} {key} {chance.randint(1, 3)} {chance.random()}"
        for key in KEYS
    }


def graded(case, result):
    return float(result.response.split()[-1])


def judge(call):
    response = call.section("response")
    if SCALE[0] in call.prompt:
        return json.dumps({"rationale": "So it says.", "level": int(response.split()[-2])})
    return verdict("yes" in response)


def values_of(run):
    """For each Case, the true value of each of its pairs."""
    for position, response in enumerate(responses_of(run).values()):
        said, _, _, level, score = response.split()
        judged = [said == "yes", (int(level) - 1) / 2] if position < JUDGED else []
        yield [float(score), *judged, said == "yes"]


def score_of(run):
    return pytest.approx(np.mean([np.mean(values) for values in values_of(run)]))


def evaluate(book, name, run):
    """Nothing here retries: the SDK must outlast every kill by itself."""
    responses, asked = responses_of(run), []

    async def answer(case):
        asked.append(case.key)
        await asyncio.sleep(0.015)
        return responses[case.key]

    options = {"candidate": f"run-{run}", "revision": "", "concurrency": 16, "wait": 600}
    scored = book.evaluate(name, answer, scorers=[graded], **options)
    assert sorted(asked) == KEYS
    assert (scored.summary.complete, scored.summary.score) == (True, score_of(run))
    return scored.document["trials"][0]["id"]


class Events:
    """What a receiver has got. A signature is good for five minutes, so call `verify` often."""

    def __init__(self, project):
        self.receiver = Receiver().subscribe(project, ["evaluation.finished"])
        self.by_id, self.arrivals = {}, 0

    def verify(self):
        for request in self.receiver.requests[self.arrivals :]:
            event = request.verified(self.receiver.secret)
            assert self.by_id.setdefault(request.headers["webhook-id"], event) == event
            self.arrivals += 1


async def audit(url, version, trial_ids):
    database = Database(url, 2)
    async with database.transaction(read_only=True) as db:
        standard, pairs = await versions.packed(db, version.id)
        case_index = CaseIndex.unpack(
            await snapshots.packed_case_index(db, version.document["snapshot_id"])
        )
        frozen = await versions.get(db, version.id)
        pair_index = PairIndex(
            frozen, case_index, RubricTable.unpack(standard), Pairs.unpack(pairs)
        )
        count = "SELECT count(*) FROM trials WHERE version_id = :id"
        assert await db.scalar(sa.text(count), {"id": version.id}) == len(trial_ids)
        for run, trial_id in enumerate(trial_ids):
            sent = list(responses_of(run).values())
            query = "SELECT response FROM results WHERE trial_id = :id ORDER BY position"
            assert list(await db.scalars(sa.text(query), {"id": trial_id})) == [
                f'"{r}"'.encode() for r in sent
            ]
            stored = (await result_snapshots.get_many(db, [trial_id]))[trial_id]
            rebuilt = await rebuild_snapshot(db, pair_index, await trials.get(db, trial_id))
            truth = [value for values in values_of(run) for value in values]
            for snapshot in (stored, rebuilt):
                assert snapshot.outcomes.tolist() == [PASS if v >= 0.5 else FAIL for v in truth]
                values = [np.nan if isinstance(v, bool) else v for v in truth]
                np.testing.assert_allclose(snapshot.values, values, atol=1e-9)
    await database.close()


def test_every_acknowledged_result_is_kept_once_evaluated_and_announced(cluster, provider):
    model, project = provider.model(judge), Project(cluster.apis[0])
    version = project.version([case(key) for key in KEYS], RUBRICS, judge=model.settings())
    events, name = Events(project), f"{project.key}/main"
    books = [Trialbook(api.url, api.token, progress=False) for api in cluster.apis]
    for book in books:
        # The SDK is patient only with a server that has answered it.
        with pytest.raises(UnknownRun):
            book.run("absent", name)

    chance, runs, submitted = random.Random(SEED), RESULTS // CASES, []
    members, victims = [cluster.postgres, cluster.redis, *cluster.parts], []
    with ThreadPoolExecutor(8) as clients:
        for kill in range(1, KILLS + 1):
            due = range(len(submitted), runs * kill // KILLS)
            submitted += [clients.submit(evaluate, books[run % 2], name, run) for run in due]
            time.sleep(chance.uniform(0.1, 1))
            # In shuffled rounds, so that even a short run kills every kind of member.
            victims = victims or chance.sample(members, len(members))
            victim = victims.pop()
            if victim is cluster.postgres or victim in cluster.parts:
                cluster.ready()
            cluster.require_running()
            victim.kill()
            time.sleep(chance.uniform(0, 0.3))
            victim.start()
            events.verify()
        for _ in as_completed(submitted):
            events.verify()
    trial_ids = [future.result() for future in submitted]

    unsent = "SELECT FROM jobs UNION ALL SELECT FROM webhook_deliveries WHERE state <> 'delivered'"
    eventually(lambda: not sql(cluster.database_url, unsent), 120)
    events.verify()
    cluster.require_running()
    asyncio.run(audit(cluster.database_url, version, trial_ids))
    # An event from a transaction that was rolled back would have an id that is not stored.
    stored = sql(cluster.database_url, "SELECT event_id FROM webhook_deliveries")
    assert sorted(row["event_id"] for row in stored) == sorted(events.by_id)
    announced = [event["data"] for event in events.by_id.values()]
    assert len(announced) == runs
    assert {data["trial_id"]: (data["state"], data["summary"]["score"]) for data in announced} == {
        trial_id: ("completed", score_of(run)) for run, trial_id in enumerate(trial_ids)
    }
    print(
        f"{runs * CASES:,} results, {KILLS} kills, {len(model.calls):,} judge calls, "
        f"{len(announced):,} events in {events.arrivals:,} deliveries"
    )


def test_without_redis_submissions_are_accepted_and_evaluated_once_it_returns(cluster):
    cluster.ready()
    api = cluster.apis[0]
    version = Project(api).version(cases(2))
    cluster.redis.kill()
    try:
        assert api.get("/readyz")["redis"] == "down"
        receipt = version.submit(["yes", "no"], complete=True)
        trial_id = receipt["trial"]["id"]
        assert api.get(f"/v1/trials/{trial_id}", wait=1)["evaluation"]["state"] == "queued"
    finally:
        cluster.redis.start()
    api.wait(trial_id)
    assert api.get(receipt["links"]["run"])["summary"]["score"] == 0.5


def test_without_postgresql_clients_are_told_to_come_back(cluster):
    cluster.ready()
    api = cluster.apis[0]
    version = Project(api).version(cases(1))
    body = {"candidate": {"name": "app"}, "results": results(["yes"])}
    cluster.postgres.kill()
    try:
        for request in (
            ("POST", f"{version.path}/runs", body),
            ("GET", version.path),
            ("GET", "/readyz"),
        ):
            response = api.send(*request)
            assert (response.status_code, response.headers["Retry-After"]) == (503, "1")
        assert api.get("/healthz") == {"status": "ok"}
    finally:
        cluster.postgres.start()
    assert version.run(["yes"])["summary"]["score"] == 1
