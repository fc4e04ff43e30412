from concurrent.futures import ThreadPoolExecutor

from app.storage.schema import metadata
from tests.support.api import SAYS_YES, Project, cases, new_key, results
from tests.support.console import Visitor
from tests.support.everything import MODEL, one_of_everything
from tests.support.harnesses import draft, ended
from tests.support.processes import eventually

INSTANCE_TABLES = {"users", "groups", "group_members", "ip_allowlist", "provider_shares"}


def rows_naming(server, *names):
    """For each table, how many rows hold one of these keys or ids as a column's value."""
    counts = [
        f"""SELECT '{name}', count(*) FROM {name} t WHERE EXISTS (
                SELECT FROM (VALUES {", ".join(f'(t."{c}")' for c in texts)}) AS v (text)
                WHERE text = ANY($1))"""
        for name, table in metadata.tables.items()
        if (texts := [c.name for c in table.c if str(c.type).startswith("TEXT")])
    ]
    return {name: n for name, n in server.sql(" UNION ALL ".join(counts), list(names)) if n}


def filled(api, provider):
    project = Project(api)
    version = project.version(
        cases(2), [SAYS_YES, {"key": "kind"}], judge=provider.model().settings()
    )
    run = version.run(["yes", "no"])
    project.client("viewer")
    retired = api.post(f"{project.path}/rubrics/kind/retire")
    return project, [project.key, version.id, run["id"], run["trials"][0]["id"], retired["id"]]


def test_a_purge_can_reach_every_table():
    def reached(table):
        followed = [key.column.table for key in table.foreign_keys if key.ondelete == "CASCADE"]
        direct = table.name == "projects" or "project" in table.c or "trial_id" in table.c
        return direct or any(reached(parent) for parent in followed if parent is not table)

    assert {t.name for t in metadata.tables.values() if not reached(t)} == INSTANCE_TABLES


def test_a_purge_leaves_one_audit_event_and_other_projects_whole(api, server, provider):
    (doomed, names), (_, others) = filled(api, provider), filled(api, provider)
    before = rows_naming(server, *others)
    assert {"results", "assets", "idempotency_keys", "asset_decisions"} <= before.keys()
    assert api.refused(422, "DELETE", f"{doomed.path}?confirm=yes")["code"] == "not_confirmed"

    api.delete(doomed.path, confirm=doomed.key)
    assert rows_naming(server, *names) == {"audit_events": 1}
    assert api.all("/v1/audit-events", subject=doomed.key)[0]["action"] == "project.purged"
    assert rows_naming(server, *others) == before
    api.post("/v1/projects", {"key": doomed.key})
    api.refused(404, "GET", f"/v1/runs/{names[2]}")


def test_a_purge_takes_drafts_run_groups_goals_contributions_and_sessions(api, server):
    project, ids = one_of_everything(api)
    draft(project, {"model": MODEL, "prompts": {"system": "Help."}})
    ended(api, {"id": ids["run_group"]})
    viewer = project.client("viewer")
    Visitor(api.url, viewer.token)
    names = [name for parameter, name in ids.items() if parameter not in ("key", "benchmark")]
    names.append(viewer.get("/v1/me")["token_id"])
    filled_tables = {"harness_drafts", "run_groups", "goal_events", "contributions"}
    assert filled_tables | {"goals", "console_sessions"} <= rows_naming(server, *names).keys()

    api.delete(project.path, confirm=project.key)
    assert rows_naming(server, *names) == {"audit_events": 1}


def test_the_answer_that_created_a_project_is_not_replayed_after_its_purge(api):
    doomed, kept = ({"body": {"key": new_key()}, "key": new_key()} for _ in range(2))
    first = [api.post("/v1/projects", **request) for request in (doomed, kept)]
    api.delete(path := f"/v1/projects/{first[0]['key']}", confirm=first[0]["key"])
    assert api.post("/v1/projects", **doomed) == api.get(path) != first[0]
    assert api.post("/v1/projects", **kept) == first[1]


def test_a_purge_is_safe_against_submissions_and_jobs_under_way(api, server, project):
    version, statuses, trials = project.version(cases(300)), [], []
    batch = {"results": results(["yes"] * 300), "complete": True}
    open_trial = version.submit(["yes"])

    def keep_sending(path, body):
        for turn in range(1, 300):
            response = api.send("POST", path, body(turn))
            statuses.append(response.status_code)
            if not response.is_success:
                return
            trials.append(response.json().get("trial", open_trial["trial"])["id"])

    writers = {
        f"{version.path}/runs": lambda n: batch | {"candidate": {"name": f"app-{n}"}},
        open_trial["links"]["results"]: lambda n: {"results": results({f"c{n:03}": "yes"})},
        f"{project.path}/cases": lambda n: {"cases": [{"key": "k", "content": {"input": n}}]},
    }
    with ThreadPoolExecutor() as pool:
        sending = [pool.submit(keep_sending, *writer) for writer in writers.items()]
        eventually(lambda: len(set(trials)) > 3)
        api.delete(project.path, confirm=project.key)
    assert [future.result() for future in sending] == [None] * 3
    assert set(statuses) <= {200, 201, 404}
    assert rows_naming(server, project.key, version.id, *trials) == {"audit_events": 1}
