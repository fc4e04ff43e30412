"""What a released Trialbook stored opens, whole, in this one."""

import gzip
import json
import re
import subprocess
from html import unescape
from urllib.parse import parse_qs, urlsplit

import pytest

from app.adapters.embedded.programs import find_postgres
from app.storage.access.owners import path_tables
from tests.support.api import Version, results
from tests.support.cli import Cli
from tests.support.console import Visitor
from tests.support.contract import routes
from tests.support.everything import MODEL
from tests.support.mid_flight import CASES, JUDGED_BEFORE
from tests.support.processes import eventually, new_database, sql
from tests.support.provider import FakeProvider, verdict
from tests.support.release import RELEASED, parsed

pytestmark = pytest.mark.faults

DUMPS = sorted(RELEASED.glob("*.dump"))
# Fields that answers no longer have.
REMOVED = (".configuration.fresh_process",)


def differences(then, now, path=""):
    """Where `now` departs from `then`. It may have more fields."""
    if isinstance(then, dict) and isinstance(now, dict):
        kept = [k for k in then if not f"{path}.{k}".endswith(REMOVED)]
        return [d for k in kept for d in differences(then[k], now.get(k, "absent"), f"{path}.{k}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [d for pair in zip(then, now, strict=True) for d in differences(*pair, f"{path}[]")]
    return [] if now == (pytest.approx(then) if isinstance(then, float) else then) else [path]


def require_whole(api, dump):
    recorded = json.loads(gzip.decompress(dump.with_suffix(".json.gz").read_bytes()))
    assert len(recorded) > 50
    assert [
        d for p in recorded for d in differences(recorded[p], parsed(api.send("GET", p)), p)
    ] == []
    runs = [
        run for path, page in recorded.items() if path.endswith("/runs") for run in page["items"]
    ]
    (trial,) = [t["id"] for run in runs for t in run["trials"] if t["state"] == "open"]
    batch = {"results": results({"c001": "yes"}), "complete": True, "allow_partial": True}
    api.post(f"/v1/trials/{trial}/results", batch)
    assert api.wait(trial)["evaluation"]["progress"]["judged"] == 2


@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_a_released_backup_restores_upgrades_and_reads_in_full(dump, start, tmp_path):
    assert start("restore", dump, "--data-dir", tmp_path / "store").popen.wait() == 0
    require_whole(start("serve", "--data-dir", tmp_path / "store").ready().admin, dump)


def test_a_backup_moves_to_an_operators_own_postgresql(servers, start):
    server = start("serve", **restored(servers, DUMPS[-1]))
    require_whole(server.ready().admin, DUMPS[-1])


def test_every_read_and_every_linked_page_opens_on_released_data(servers, start):
    server = start("serve", **restored(servers, DUMPS[-1])).ready()
    (project,) = server.admin.all("/v1/projects")
    keys = {"project": project["key"], "benchmark": "main", "case_id": "c000", "task": "1"}
    keys |= {"key": "says-yes", "rubric": "says-yes", "number": "1", "user": "editor"}
    places = [
        keys | {name: row["id"]}
        for name, (table, _) in path_tables().items()
        for row in server.sql(f"SELECT id FROM {table}")
    ]
    paths = {route.at(place) for route in routes() if route.method == "GET" for place in places}
    for path in sorted(path for path in paths if "/absent" not in path):
        query = {"wait": 0} if path.endswith("/progress") else None
        assert server.admin.send("GET", path, params=query).status_code < 500, path

    visitor, waiting, seen = Visitor(server.url, server.admin.token), ["/console"], set()
    while waiting:
        # A link is followed if it leads to a new page, or gives a page a new parameter.
        link = urlsplit(waiting.pop())
        page = re.sub(r"case_\w+|c0\d\d", "", link.path)
        if news := {(page, name) for name in ("", *parse_qs(link.query))} - seen:
            seen |= news
            html = visitor.html(link.geturl())
            waiting += map(unescape, re.findall(r'<a [^>]*href="(/console[^"#]*)', html))
    assert len({page for page, _ in seen}) > 50


def restored(servers, dump):
    url = new_database(servers.database_url)
    options = ["--no-owner", "--no-privileges", "--single-transaction", "--dbname", url]
    subprocess.run([find_postgres() / "pg_restore", *options, dump], check=True)
    return {"database_url": url, "redis_url": f"{servers.redis_url}?db=14"}


def test_a_releases_jobs_in_mid_flight_run_to_their_end(servers, start):
    provider = FakeProvider()
    model = provider.model(lambda call: verdict(), MODEL["model"])
    store = restored(servers, RELEASED.with_name("mid_flight") / "0007.dump")
    left = sql(store["database_url"], "SELECT id, subject, claimed FROM jobs ORDER BY id")
    assert [job["claimed"] for job in left] == [True] + [False] * 5
    # The lease has ended, whatever this machine's clock says.
    sql(store["database_url"], "UPDATE jobs SET due_at = now()")
    server = start("serve", providers={"local": provider.settings()}, **store).ready()
    eventually(lambda: not server.sql("SELECT FROM jobs"), 120)

    succeeded = server.sql("SELECT job_id FROM job_attempts WHERE outcome = 'succeeded'")
    assert {job["id"] for job in left} <= {row[0] for row in succeeded}
    for job in left[:2]:
        evaluation = server.admin.wait(job["subject"])["evaluation"]
        assert (evaluation["state"], evaluation["progress"]["judged"]) == ("completed", CASES)
    assert server.admin.get(f"/v1/run-groups/{left[2]['subject']}")["state"] == "completed"
    judged = [call for call in model.calls if "Meets kind." in call.prompt]
    assert len(judged) == CASES - JUDGED_BEFORE


def test_a_released_baseline_is_judged_again_and_its_corrections_carry(servers, start, tmp_path):
    provider = FakeProvider()
    provider.model(lambda call: verdict(), MODEL["model"])
    store = restored(servers, RELEASED / "0007.dump")
    server = start("serve", providers={"local": provider.settings()}, **store).ready()
    ((old_id, version_id),) = server.sql(
        "SELECT run_id, version_id FROM trials WHERE id IN (SELECT trial_id FROM corrections)"
    )
    api, cli = server.admin, Cli(tmp_path, server.url, server.admin.token)
    version = Version(api, api.get(f"/v1/benchmark-versions/{version_id}"))
    new = version.run([{"z": 10**30, "a": "yes\0"}])
    rude = api.get(f"/v1/trials/{new['trials'][0]['id']}/results/c000")["judgments"][0]
    assert (rude["outcome"], rude["original"]["outcome"]) == ("pass", "fail")

    found = api.get(f"{version.path}/comparison", baseline=old_id, candidate=new["id"])
    assert found["verdict"] == "inconclusive"
    assert f"trialbook reevaluate {old_id}" in found["reason"]
    gate = cli.json("gate", new["id"], "--baseline", old_id, code=3)
    again = api.get(f"/v1/runs/{gate['baseline']['run_id']}")
    assert (again["original_id"], again["used_for_score"]) == (old_id, True)
    assert "check rules" not in str(gate["reasons"])
