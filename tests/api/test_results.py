"""Scores, Trials, corrections, the matrix and the other views of results."""

import csv
import io
import json

import pytest

from tests.support.api import SAYS_YES, Project, case, cases, results
from tests.support.data import public_data


def says(word, **fields):
    return {"key": word, "check": {"type": "contains", "value": word}, **fields}


def correct(api, run, key, rubric, outcome):
    path = f"/v1/trials/{run['trials'][0]['id']}/results/{key}/judgments/{rubric}/corrections"
    return api.post(path, {"outcome": outcome, "reason": "Read it again."})


def compare(version, baseline, candidate, **params):
    path = f"{version.path}/comparison"
    return version.api.get(path, baseline=baseline["id"], candidate=candidate["id"], **params)


@pytest.fixture(scope="module")
def shop(server):
    """From `old` to `new`, eight refunds regress in accuracy, and two greetings gain in tone."""
    facets = [{"topics": ["refunds"], "dimensions": {"language": ["de"]}}] * 8
    facets += [{"topics": ["greetings"], "scenarios": ["chat"]}] * 4
    project = Project(server.admin)
    project.publish("topic_groups", [{"key": "money", "topics": ["refunds"]}])
    version = project.version(
        [case(f"c{n:03}", facets=f) for n, f in enumerate(facets)],
        [says("right", policy="accuracy"), says("kind", policy="tone")],
    )
    old = version.run(["right kind"] * 8 + ["right"] * 4, name="old", settings={"top_p": 1})
    answers = ["kind"] * 8 + ["right kind"] * 2 + ["right", TimeoutError("slow")]
    return version, old, version.run(answers, name="new", settings={"top_p": 0.5})


def test_a_case_can_score_below_zero(project):
    rubrics = [says("aa", points=5), says("bb", points=5), says("cc", points=-8)]
    rubrics = [r | {"applies_to": {"cases": ["c000"]}} for r in rubrics]
    rubrics += [says(w, points=p, applies_to={"cases": ["c001"]}) for w, p in [("d", 9), ("e", 1)]]
    version = project.version(cases(2), rubrics)
    run = version.run(["aa cc", "d"])
    scores = [row["cells"][0]["score"] for row in version.matrix(run)["items"]]
    assert [*scores, run["summary"]["score"]] == pytest.approx([-0.3, 0.9, 0.3])


def test_five_trials_with_three_passes(api, project):
    version = project.version(cases(1))
    run = version.run(["yes"], ["no"], ["yes"], ["no"], ["yes"], aggregation="majority")
    summary = run["summary"]
    assert (summary["pass_at_k"]["2"], summary["pass_hat_k"]["2"]) == pytest.approx((0.9, 0.3))
    assert (summary["score"], summary["outcome"]) == (1, "pass")
    (row,) = version.matrix(run, flaky=True)["items"]
    (column,) = api.get(row["link"])["columns"]
    assert [trial["outcome"] for trial in column["trials"]] == ["pass", "fail"] * 2 + ["pass"]
    assert [c["summary"]["score"] for c in version.matrix(*run["trials"][:2])["columns"]] == [1, 0]


def test_tau_bench_gives_the_published_figures(api, project):
    rows = json.loads((public_data("tau-bench-airline") / "gpt-4o-airline.json").read_bytes())
    solved = {"key": "solved", "check": {"type": "number", "value": 1}}
    version = project.version([case(str(task)) for task in range(50)], [solved])
    run = version.run(
        *({str(r["task_id"]): r["reward"] for r in rows if r["trial"] == n} for n in range(4))
    )
    published = {"1": 0.420, "2": 0.273, "3": 0.220, "4": 0.200}
    assert run["summary"]["pass_hat_k"] == pytest.approx(published, abs=5e-4)
    perfect = {"results": results({str(task): 1 for task in range(50)}), "complete": True}
    for more in ({}, {"corrects": run["trials"][0]["id"]}):
        trial = api.wait(api.post(f"/v1/runs/{run['id']}/trials", perfect | more)["trial"]["id"])
        assert version.matrix(trial)["columns"][0]["summary"]["score"] == 1
    assert api.get(f"/v1/runs/{run['id']}")["summary"] == run["summary"]


def test_corrections_move_every_aggregate_and_keep_the_original(api, project):
    version = project.version(cases(2))
    twin, run, right = (version.run([first, "yes"]) for first in ("no", "no", "yes"))
    for outcome, like in (("pass", right), ("pass", right), ("fail", twin), ("pass", right)):
        judgment = correct(api, run, "c000", "says-yes", outcome)
        assert api.get(f"/v1/runs/{run['id']}")["summary"] == like["summary"]
        for row in version.matrix(run, like, group_by="rubric")["items"]:
            assert row["cells"][0] == row["cells"][1]
        ranked = api.get(f"{version.path}/dashboard")["candidates"]
        assert {c["run_id"]: c["summary"] for c in ranked}[run["id"]] == like["summary"]
    assert (judgment["original"]["outcome"], judgment["source"]) == ("fail", "correction")
    assert [c["outcome"] for c in judgment["corrections"]] == ["pass", "pass", "fail", "pass"]
    assert all(c["author"] for c in judgment["corrections"])

    found = compare(version, twin, run)
    assert (found["correction_only"], found["gains"], found["cases"]["items"]) == (1, 0, [])
    found = compare(version, version.run(["never", "yes"]), run)
    assert (found["gains"], found["correction_only"]) == (1, 0)


def test_later_edits_change_no_result_and_versions_do_not_mix(api, project):
    version = project.version(cases(1))
    run = version.run(["yes"])
    before = api.get(f"{version.path}/cases/c000")
    later = project.version([case("c000", reference=1)], [SAYS_YES | {"check": says("x")["check"]}])
    after = api.get(f"{version.path}/cases/c000")
    assert (after["columns"], after["case"]["id"]) == (before["columns"], before["case"]["id"])
    assert api.get(f"/v1/runs/{run['id']}") == run
    both = {"runs": [run["id"], later.run(["yes"])["id"]]}
    refusal = api.refused(422, "GET", f"{version.path}/matrix", params=both)
    assert refusal["code"] == "different_versions"


def test_the_representative_is_the_first_run_until_a_manager_plans_another(api, project):
    version = project.version(cases(1))
    first, retry = version.run(["no"], name="bot"), version.run(["yes"], name="bot")
    assert [c["run_id"] for c in version.matrix()["columns"]] == [first["id"]]
    chosen = version.run(["no"], name="bot", use_for_score=True)
    assert [c["run_id"] for c in version.matrix()["columns"]] == [chosen["id"]]
    history = [(r["run_id"], r["current"]) for r in api.all(f"{version.path}/representatives")]
    assert history == [(chosen["id"], True), (first["id"], False)]
    others = api.all(f"{version.path}/runs", used_for_score=False, limit=1)
    assert [(r["id"], r["summary"]["score"]) for r in others] == [
        (retry["id"], 1),
        (first["id"], 0),
    ]


@pytest.mark.parametrize(
    ("query", "numbers"),
    [
        ({"regressed": True}, range(8)),
        ({"gained": True}, [8, 9]),
        ({"gained": True, "rubric": "right"}, []),
        ({"outcome": "execution_failed"}, [11]),
        ({"topic": "greetings", "sort": "-key"}, [11, 10, 9, 8]),
        ({"topic_group": "money", "dimension": "language=de"}, range(8)),
        ({"sort": "-delta"}, [8, 9, 10, *range(8), 11]),
        ({"sort": "score"}, [*range(8), 10, 8, 9, 11]),
    ],
)
def test_filters_sorts_and_pages(api, shop, query, numbers):
    rows = api.all(f"{shop[0].path}/matrix", limit=3, **query)
    assert [row["key"] for row in rows] == [f"c{n:03}" for n in numbers]


@pytest.mark.parametrize(
    "by", ["policy", "rubric", "dimension", "topic", "topic_group", "scenario"]
)
def test_a_cell_leads_to_its_cases_and_on_to_the_rationale(api, shop, by):
    for row in shop[0].matrix(group_by=by)["items"]:
        behind = api.get(row["link"])
        assert [column["summary"] for column in behind["columns"]] == row["cells"]
    view = api.get(behind["items"][0]["link"])
    assert view["case"]["content"]["input"] == f"Question {behind['items'][0]['key']}"
    detail = view["columns"][0]["trials"][0]
    assert detail["response"].startswith("right")
    assert all(j["criterion"] and j["rationale"] for j in detail["judgments"])


def test_the_comparison_says_where_and_what_is_unknown(api, shop):
    found = compare(*shop, limit=3)
    counts = [found[name] for name in ("paired", "unpaired", "gains", "regressions")]
    assert (counts, found["delta"]) == ([11, 1, 2, 8], pytest.approx(-3 / 11))
    assert [row["key"] for row in api.get(found["unknown"]["link"])["items"]] == ["c011"]
    assert found["differing_conditions"] == [
        {"name": "settings.top_p", "baseline": 1, "candidate": 0.5}
    ]
    assert (found["cases"]["total"], found["cases"]["omitted"]) == (10, 7)
    worse, better = found["rubrics"]["items"]
    assert (worse["key"], worse["adjusted_p_value"], worse["significant"]) == (
        "right",
        1 / 64,
        True,
    )
    assert (better["key"], better["p_value"], better["significant"]) == ("kind", 0.5, False)
    assert api.get(worse["link"])["items"][0]["key"] == "c000"
    assert (found["slices"]["items"][0]["key"], found["slices"]["total"]) == ("accuracy", 7)
    assert compare(*shop, topic="refunds")["verdict"] == "worse"


@pytest.mark.parametrize(
    ("gains", "p", "verdict"), [(5, 0.0625, "no_clear_change"), (6, 0.03125, "better")]
)
def test_five_gains_could_be_chance_and_six_could_not(project, gains, p, verdict):
    version = project.version(cases(10))
    runs = version.run(["no"] * 10), version.run(["yes"] * gains + ["no"] * (10 - gains))
    found = compare(version, *runs)
    assert (found["p_value"], found["verdict"]) == (p, verdict)


def test_the_dashboard_and_the_arena(api, shop):
    version, old, new = shop
    board = api.get(f"{version.path}/dashboard", focus=new["id"])
    assert [(c["rank"], c["run_id"]) for c in board["candidates"]] == [
        (1, old["id"]),
        (2, new["id"]),
    ]
    assert [spot["key"] for spot in board["weakest_policies"]] == ["accuracy", "tone"]
    weakest = board["weakest_slices"][0]
    assert api.get(weakest["link"])["columns"][0]["summary"] == weakest["summary"]
    assert [point["summary"] for point in board["history"]] == [old["summary"], new["summary"]]
    (match,) = api.get(f"{version.path}/arena")["matches"]
    assert [match[name] for name in ("wins", "ties", "losses", "unpaired")] == [2, 1, 8, 1]
    assert api.get(match["link"])["p_value"] == match["p_value"]


def test_crashing_does_not_raise_a_rank(api, project):
    version = project.version(cases(3))
    for view, empty in (("dashboard", "candidates"), ("arena", "matches"), ("matrix", "columns")):
        assert api.get(f"{version.path}/{view}")[empty] == []
    measured = [r | {"latency_ms": 40, "cost": 0.5} for r in results(["yes", "yes", "no"])]
    version.run([], ["yes", "yes", "no"], name="honest", results=measured)
    version.run(["yes", OSError(), OSError()], name="crashes")
    version.run([OSError()], name="dead")
    ranked = api.get(f"{version.path}/dashboard")["candidates"]
    ranks = [(c["candidate"]["name"], c["rank"]) for c in ranked]
    assert ranks == [("honest", 1), ("crashes", 2), ("dead", None)]
    assert [ranked[0]["measurements"][name] for name in ("latency_ms_p95", "cost")] == [40, 1.5]
    assert [m["p_value"] for m in api.get(f"{version.path}/arena")["matches"]] == [1, None, None]


def test_jsonl_is_exact_and_csv_stays_text(api, project):
    formulas = ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", -1]
    answers = [*formulas, 'yes,\r\n"ü"\u2028\0', None, {"b": 10**30, "a": []}, OSError("=crash")]
    run = project.version(cases(11)).run(answers)
    path = f"/v1/runs/{run['id']}/export"
    lines = [json.loads(line) for line in api.send("GET", path).text.splitlines()]
    assert [line["response"] for line in lines[:9]] == answers[:9]
    assert [line["outcome"] for line in lines[-2:]] == ["execution_failed", "missing"]
    assert (lines[9]["failure"], "response" in lines[10]) == ({"message": "=crash"}, False)
    assert (lines[6]["score"], lines[6]["judgments"][0]["outcome"]) == (1, "pass")

    text = api.send("GET", path, params={"format": "csv"}).content.decode("utf-8-sig")
    rows = list(csv.DictReader(io.StringIO(text, newline="")))
    assert [row["response"] for row in rows[:8]] == [
        *(f"'{f}" for f in formulas),
        answers[6],
        "null",
    ]
    assert (rows[9]["failure"], rows[0]["failed_rubrics"]) == ("'=crash", "says-yes")
    assert [json.loads(row["judgments"]) for row in rows] == [line["judgments"] for line in lines]


def test_an_etag_holds_until_the_results_change(api, project):
    version = project.version(cases(1))
    run = version.run(["no"])
    paths = [f"{version.path}/{view}" for view in ("matrix", "dashboard", "arena", "cases/c000")]
    tags = {p: api.send("GET", p).headers["etag"] for p in [*paths, f"/v1/runs/{run['id']}/export"]}

    def statuses():
        return {
            api.send("GET", p, headers={"If-None-Match": t}).status_code for p, t in tags.items()
        }

    assert statuses() == {304}
    correct(api, run, "c000", "says-yes", "pass")
    assert statuses() == {200}


def test_every_view_copes_with_an_open_trial_and_with_no_rubric(api, project):
    idle = project.version(cases(2), [SAYS_YES | {"applies_to": {"cases": []}}])
    for version in (idle, project.version(cases(2))):
        run = version.submit(["yes"], planned_trials=2)["run"]
        assert compare(version, run, run)["verdict"] == "inconclusive"
        assert api.get(f"{version.path}/dashboard")["candidates"][0]["rank"] is None
        assert api.get(f"{version.path}/cases/c001")["columns"][0]["summary"]["score"] is None
        for by in ("case", "policy", "rubric", "topic"):
            assert version.matrix(run, group_by=by, sort="score")["next_cursor"] is None
        assert len(api.send("GET", f"/v1/runs/{run['id']}/export").text.splitlines()) == 2


def test_wrong_in_one_run_and_right_in_another_leaves_out_the_unknown(api, project):
    version = project.version(cases(5))
    first = version.run(["no", "no", "yes", RuntimeError("down"), "no"])
    second = version.run(["yes", "no", "yes", "yes"])
    sides = {"wrong_in": first["id"], "right_in": second["id"]}
    for columns in ((first, second), (second, first)):
        assert [row["key"] for row in version.matrix(*columns, **sides)["items"]] == ["c000"]
    asked = sides | {"runs": first["id"]}
    refusal = api.refused(422, "GET", f"{version.path}/matrix", params=asked)
    assert refusal["errors"][0]["code"] == "unknown_column"


def test_gained_cases_have_a_limit_of_their_own(api, project):
    version = project.version(cases(4))
    before, after = version.run(["yes", "yes", "no", "no"]), version.run(["no", "no", "yes", "yes"])
    sides = {"baseline": before["id"], "candidate": after["id"]}
    found = api.get(f"{version.path}/comparison", **sides, limit=1)
    for name, expected in {"cases": ("c000", 4), "gained_cases": ("c002", 2)}.items():
        assert (*(item["key"] for item in found[name]["items"]), found[name]["total"]) == expected
