"""Audits: the sample, its labels, the estimate and the gate."""

import hashlib
import json

import pytest

from tests.support.api import SAYS_YES, Api, case, cases
from tests.support.cli import Cli
from tests.support.console import Visitor
from tests.support.provider import verdict

KEYS = [f"c{index:03}" for index in range(60)]
POLITE = {"key": "polite"}


def draw(api, run, size=20, **more):
    return api.post(f"/v1/trials/{run['trials'][0]['id']}/audits", {"size": size, **more})


def read(api, audit, **query):
    return api.get(f"/v1/audits/{audit['id']}", **query)


def keys_of(audit):
    return [each["key"] for each in audit["cases"]]


def label(api, run, keys, said, rubric="says-yes", made_by="human", **more):
    given = {"value": said} if isinstance(said, float) else {"outcome": said}
    labels = [{"case": key, "rubric": rubric, **given, **more} for key in keys]
    request = {"source": {"made_by": made_by, "name": "Script"}, "labels": labels}
    api.post(f"/v1/trials/{run['trials'][0]['id']}/labels", request)


def gate(api, run, minimum):
    return api.post(f"/v1/runs/{run['id']}/gate", {"min_audited_score": minimum})["verdict"]


def why(api, run):
    return " ".join(api.post(f"/v1/runs/{run['id']}/gate", {"min_audited_score": 0.5})["reasons"])


@pytest.fixture
def version(project):
    return project.version(cases(60))


@pytest.fixture
def run(version):
    return version.run(["yes", "no"] * 30)


def test_a_seed_repeats_and_extends_a_sample_and_every_audit_is_listed(api, run):
    seeded, first, second = draw(api, run, seed=7), draw(api, run), draw(api, run)
    ranked = sorted(KEYS, key=lambda key: hashlib.sha256(f"7:{key}".encode()).digest())
    assert keys_of(seeded) == ranked[:20]
    assert keys_of(first) != keys_of(second)
    longer = draw(api, run, 1000, seed=first["seed"])
    assert (keys_of(longer)[:20], longer["size"]) == (keys_of(first), 60)
    listed = api.all(f"/v1/trials/{run['trials'][0]['id']}/audits", limit=3)
    assert [each["gates"] for each in listed] == [False, False, True, False]
    assert (first["judge_score"], first["estimate"], first["interval"]) == (0.5, None, [0, 1])


def test_only_peoples_labels_in_the_sample_count_and_never_corrections(api, run):
    audit = draw(api, run)
    label(api, run, set(KEYS) - set(keys_of(audit)), "fail")
    label(api, run, keys_of(audit), "fail", made_by="model")
    assert read(api, audit) == {k: v for k, v in audit.items() if k != "invitation"}
    label(api, run, keys_of(audit), "pass")
    labelled = read(api, audit)
    assert (labelled["estimate"], labelled["labelled"], labelled["weight"]) == (1, 20, 0)
    assert 0.75 < labelled["interval"][0] < 0.9
    assert labelled["items"][0]["interval"] == labelled["interval"]
    for each in audit["cases"]:
        path = f"/v1/trials/{audit['trial_id']}/results/{each['case_id']}/judgments/says-yes"
        api.post(f"{path}/corrections", {"outcome": "pass", "reason": "The label says so."})
    assert read(api, audit) == labelled
    assert read(api, audit, width=0.5)["more_labels"] == 0
    assert 0 < labelled["more_labels"] < 40


def test_unsure_tied_and_absent_are_unknown(api, version):
    run = version.run([*["yes"] * 54, *[ValueError("down")] * 3])
    audit = draw(api, run, 60)
    assert sorted(keys_of(audit)) == KEYS[:54]
    label(api, run, KEYS[:51], "pass")
    label(api, run, KEYS[51:52], "unsure")
    label(api, run, KEYS[:1], "fail", labeller="Second")
    found = read(api, audit)
    assert (found["estimate"], found["labelled"]) == (1, 50)
    assert found["interval"] == pytest.approx([50 / 60, 1])
    assert read(api, audit, width=0.05)["more_labels"] is None
    review = {"recipient": {"name": "Third"}, "unlabelled_only": True}
    asked = api.post(f"/v1/audits/{audit['id']}/reviews", review)
    shown = api.get(f"/v1/contributions/{asked['id']}/tasks/1")["cases"]
    assert sorted(each["key"] for each in shown) == [KEYS[0], *KEYS[51:54]]


def test_checks_stand_and_a_bare_outcome_is_any_level_that_fits(api, project, provider):
    model = provider.model(lambda call: json.dumps({"rationale": "So.", "level": 5}))
    scaled = POLITE | {"scale": ["Rude", "Curt", "Plain", "Kind", "Warm"]}
    version = project.version(cases(4), [SAYS_YES, scaled], judge=model.settings())
    run = version.run(["yes", "yes", "no", "no"])
    audit = draw(api, run)
    assert (audit["rubrics"], audit["judge_score"]) == (["polite"], 0.75)
    assert audit["interval"] == [0.25, 0.75]
    label(api, run, KEYS[:4], "fail")
    label(api, run, KEYS[:2], "pass", "polite")
    label(api, run, KEYS[2:4], "fail", "polite")
    assert read(api, audit)["items"][0]["interval"] == [0.25, 0.625]
    label(api, run, KEYS[:4], 0.75, "polite")
    assert read(api, audit)["interval"] == [0.625, 0.625]
    assert draw(api, run, checks=["says-yes"])["estimate"] == 0.375


def test_a_blind_review_of_two_runs_gives_their_difference(api, project, provider):
    model = provider.model(lambda call: verdict())
    version = project.version(cases(12), [POLITE], judge=model.settings())
    baseline, run = version.run(["rude"] * 11), version.run(["kind"] * 12)
    review = {"recipient": {"name": "Expert"}}
    path = f"/v1/trials/{run['trials'][0]['id']}/audits"
    project.client("editor").refused(403, "POST", path, {"size": 5, "review": review})
    assert not api.all(path)
    audit = draw(api, run, baseline=baseline["id"], review=review)
    expert = Api(api.url, audit["invitation"]["token"])
    expert.refused(404, "GET", f"/v1/audits/{audit['id']}")
    for task in (f"/v1/contributions/{audit['reviews'][0]}/tasks/{n}" for n in (1, 2)):
        screen = expert.get(task)
        for _ in screen["cases"]:
            item = screen["item"]
            finding = "met" if item["responses"][0]["response"] == "kind" else "not_met"
            answer = {"case": item["case"]["key"], "criteria": {"polite": finding}}
            screen = expert.post(f"{task}/answers", answer)
        expert.post(f"{task}/finish")
    found = read(api, audit)
    change = found["difference"]
    assert (change["judge_score"], change["estimate"], change["verdict"]) == (0, 1, "better")
    assert change["interval"] == pytest.approx([11 / 12, 1])
    assert found["sources"][0]["blind"]
    api.post(f"/v1/contributions/{audit['reviews'][0]}/cancel")
    assert read(api, audit)["estimate"] is None


def test_the_gate_reads_the_first_audit_without_a_seed(api, run):
    label(api, run, keys_of(draw(api, run, 60, seed=1)), "pass")
    assert gate(api, run, 0.1) == "inconclusive"
    first = draw(api, run, 10)
    assert draw(api, run, 60)["interval"] == [1, 1]
    low = read(api, first)["interval"][0]
    assert [gate(api, run, bar) for bar in (low, low + 0.01)] == ["passed", "inconclusive"]
    label(api, run, KEYS, "fail")
    assert gate(api, run, 0.5) == "failed"


def test_the_gate_does_not_let_a_trial_be_chosen(api, version):
    run = version.run(["yes"] * 60, ["yes"] * 60)
    second = {"trials": run["trials"][1:]}
    label(api, second, keys_of(draw(api, second)), "pass")
    assert gate(api, run, 0.5) == "inconclusive"
    label(api, run, keys_of(draw(api, run)), "pass")
    assert gate(api, run, 0.5) == "passed"
    assert "for Trial 2 of 2 alone" in why(api, run)
    label(api, second, KEYS, "fail")
    assert gate(api, run, 0.5) == "failed"


def test_a_larger_audit_holds_back_a_lucky_one(api, run):
    lucky = keys_of(draw(api, run, 10))
    label(api, run, lucky, "pass")
    label(api, run, set(KEYS) - set(lucky), "fail")
    assert gate(api, run, 0.5) == "passed"
    whole = draw(api, run, 60)
    assert gate(api, run, 0.5) == "inconclusive"
    assert f"By {whole['id']}, of the same responses, the score is at most 0.1667" in why(api, run)


def test_a_new_run_of_the_same_responses_does_not_shed_their_audit(api, version, run):
    first = draw(api, run)
    again, changed = version.run(["yes", "no"] * 30), version.run(["yes", "no"] * 29 + ["yes"] * 2)
    for each in (again, changed):
        label(api, each, keys_of(draw(api, each)), "pass")
    assert gate(api, again, 0.5) == "passed"
    assert f"had 1 draw before, such as {first['id']}" in why(api, again)
    label(api, run, KEYS, "fail")
    verdicts = [gate(api, each, 0.5) for each in (run, again, changed)]
    assert verdicts == ["failed", "inconclusive", "passed"]
    assert "draw before" not in why(api, changed)


def test_imports_cannot_outvote_a_review_past_the_gate(api, run):
    audit = draw(api, run, 6, review={"recipient": {"name": "Expert"}})
    expert = Api(api.url, audit["invitation"]["token"])
    task = f"/v1/contributions/{audit['reviews'][0]}/tasks/1"
    for key in keys_of(audit):
        expert.post(f"{task}/answers", {"case": key, "criteria": {"says-yes": "not_met"}})
    assert gate(api, run, 0.5) == "failed"
    for labeller in ("Second", "Third"):
        label(api, run, KEYS, "pass", labeller=labeller)
    assert gate(api, run, 0.5) == "inconclusive"
    assert "without imported labels" in why(api, run)


def test_the_gate_forgets_the_labels_of_a_review_that_is_cancelled(api, run):
    audit = draw(api, run, 7, review={"recipient": {"name": "Expert"}})
    expert, review = Api(api.url, audit["invitation"]["token"]), audit["reviews"][0]
    for key in keys_of(audit)[:6]:
        answer = {"case": key, "criteria": {"says-yes": "met"}}
        expert.post(f"/v1/contributions/{review}/tasks/1/answers", answer)
    assert gate(api, run, 0.3) == "passed"
    api.post(f"/v1/contributions/{review}/cancel")
    assert gate(api, run, 0.3) == "inconclusive"


def test_one_value_does_not_silence_labellers_who_gave_the_other_outcome(api, project, provider):
    model = provider.model(lambda call: json.dumps({"rationale": "So.", "level": 5}))
    scaled = POLITE | {"scale": ["Rude", "Curt", "Plain", "Kind", "Warm"]}
    run = project.version(cases(2), [scaled], judge=model.settings()).run(["yes"] * 2)
    audit, intervals = draw(api, run), []
    for labeller, said in enumerate([1.0, "pass", "fail", "fail", "fail", 0.0]):
        label(api, run, KEYS[:2], said, "polite", labeller=str(labeller))
        intervals.append(read(api, audit)["interval"])
    assert intervals == [[1, 1], [1, 1], [0.5, 1], [0, 1], [0, 0.25], [0.5, 0.5]]


def test_what_cannot_be_audited_is_refused(api, project, version, run):
    def code(status, trial, **request):
        path = f"/v1/trials/{trial['id']}/audits"
        return api.refused(status, "POST", path, {"size": 5} | request)["code"]

    trial, still_open = run["trials"][0], version.submit(["yes"])["trial"]
    other = project.version([case("new")]).run(["yes"])
    assert code(409, still_open) == "trial_open"
    assert code(409, version.run([ValueError("down")])["trials"][0]) == "nothing_to_audit"
    assert code(422, trial, baseline=run["id"]) == "same_run"
    assert code(422, trial, baseline=still_open["id"]) == "trial_open"
    assert code(422, trial, baseline=other["id"]) == "different_versions"
    assert code(422, trial, checks=["absent"]) == "unknown_rubric"


def test_the_command_draws_shows_and_gates(api, run, tmp_path):
    cli = Cli(tmp_path, api.url, api.token)
    assert "--size" in cli.refused("audit", run["id"])
    audit = cli.json("audit", run["id"], "--size", 40)
    assert keys_of(audit)[0] in cli.within("audit", audit["id"]).stdout
    cli.within("gate", run["id"], "--min-audited-score", 0.5, code=3)
    label(api, run, keys_of(audit)[:3], "pass")
    assert "leaves out the other 37" in cli.within("audit", run["id"]).stdout
    label(api, run, keys_of(audit), "pass")
    assert "says 0.500. Your experts would say 1.000" in cli.within("audit", run["id"]).stdout
    cli.within("gate", run["id"], "--min-audited-score", 0.5)


def test_the_console_draws_and_shows_the_estimate_beside_the_score(api, project, version, run):
    root, trial = f"/console/versions/{version.id}", run["trials"][0]["id"]
    manager = Visitor(api.url, project.client("manager").token)
    viewer = Visitor(api.url, project.client("viewer").token)
    assert "Draw the sample" in manager.html(f"{root}/audits")
    assert "Draw the sample" not in viewer.html(f"{root}/audits")
    drawn = manager.post(f"{root}/audits", trial=trial, size=20, reviewer="Expert")
    assert "/console/expert#" in drawn.text
    (audit,) = api.all(f"/v1/trials/{trial}/audits")
    assert "Audit awaits labels" in viewer.html(root)
    label(api, run, keys_of(read(api, audit))[:3], "pass")
    assert "3 of 20 labelled" in viewer.html(root)
    label(api, run, KEYS, "pass")
    for path in (root, f"{root}/runs"):
        assert "Experts: 100%" in viewer.html(path)
    assert "of 20 labelled" not in viewer.html(root)
    assert "Extend the sample" in manager.html(f"{root}/audits/{audit['id']}")
    other = project.version([case("new")])
    assert manager.get(f"/console/versions/{other.id}/audits/{audit['id']}").status_code == 404
