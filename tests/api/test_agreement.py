from tests.support.api import SAYS_YES, cases
from tests.support.cli import Cli
from tests.support.console import Visitor
from tests.support.experts import Contribution
from tests.support.provider import verdict


def judged(project, provider, responses, rubrics=({"key": "good"},)):
    """The path of a Trial whose judge finds `yes` met, and cannot answer on `error`."""

    def judge(call):
        response = call.section("response")
        return "Hmm." if response == "error" else verdict(response == "yes")

    version = project.version(
        cases(len(responses)), rubrics, judge=provider.model(judge).settings()
    )
    return f"/v1/trials/{version.run(responses)['trials'][0]['id']}"


def label(api, trial, outcomes, name="Support", made_by="human", rubric="good"):
    labels = [
        {"case": f"c{n:03}", "rubric": rubric, "outcome": outcome}
        for n, outcome in enumerate(outcomes)
        if outcome
    ]
    api.post(f"{trial}/labels", {"source": {"made_by": made_by, "name": name}, "labels": labels})


def test_an_import_in_an_experts_name_does_not_replace_their_blind_label(api, project, provider):
    trial = judged(project, provider, ["yes"])
    asked = Contribution(project, [{"type": "case_review", "run": trial.split("/")[-1]}], ["c000"])
    asked.answer(1, case="c000", criteria={"good": "not_met"})
    label(api, trial, ["pass"], name=asked.document["recipient"]["name"])
    report = api.get(f"{trial}/agreement")
    assert (report["overall"]["contested"], report["overall"]["not_compared"]["tied"]) == (1, 1)
    assert [source["blind"] for source in report["sources"]] == [True, False]


def test_unknowns_and_corrections_stand_apart(api, project, provider):
    trial = judged(project, provider, ["yes", "yes", "no", "no", "no", "error", OSError(), "yes"])
    label(api, trial, ["pass", "fail", "pass", "fail", "fail", "pass", "pass", "unsure"])
    before = api.get(f"{trial}/agreement")["overall"]
    assert before["confusion"] == {"both_pass": 1, "false_pass": 1, "false_fail": 1, "both_fail": 2}
    apart = {"tied": 0, "unsure": 1, "judge_error": 1, "pending": 0, "no_response": 1}
    assert before["not_compared"] == apart
    assert (before["agreement"], round(before["kappa"], 4)) == (0.6, 0.1667)

    for key, outcome in [("c001", "fail"), ("c005", "pass"), ("c000", "pass")]:
        path = f"{trial}/results/{key}/judgments/good/corrections"
        api.post(path, {"outcome": outcome, "reason": "Read again."})
    after = api.get(f"{trial}/agreement")
    assert after["overall"] == before
    assert after["corrections"] == {
        "pass_to_fail": 1,
        "fail_to_pass": 0,
        "upheld": 1,
        "supplied": 1,
    }
    listed = api.all(f"{trial}/disagreements", limit=1)
    assert [(d["key"], d["judged"], d["labelled"]) for d in listed] == [
        ("c001", "pass", "fail"),
        ("c002", "fail", "pass"),
    ]
    assert api.get(listed[0]["link"])["response"] == "yes"


def test_a_pair_counts_once_however_many_label_it(api, project, provider):
    trial = judged(project, provider, ["yes", "yes", "yes"])
    assert api.get(f"{trial}/agreement")["overall"]["agreement"] is None
    label(api, trial, ["pass", "pass", "fail"], "first")
    label(api, trial, ["pass", "fail", None], "second")
    label(api, trial, ["fail", None, None], "third")
    label(api, trial, [None, None, "pass"], "first")
    overall = api.get(f"{trial}/agreement")["overall"]
    assert (overall["compared"], overall["agreed"], overall["kappa"]) == (2, 2, None)
    assert (overall["contested"], overall["not_compared"]["tied"]) == (2, 1)


def test_model_labels_and_checks_never_count_as_people_agreeing_with_the_judge(
    api, project, provider
):
    trial = judged(project, provider, ["yes", "no"], [{"key": "good"}, SAYS_YES])
    label(api, trial, ["pass", "fail"], "another-model", "model")
    label(api, trial, ["pass", "pass"], rubric="says-yes")
    report = api.get(f"{trial}/agreement")
    assert report["overall"]["compared"] == 0
    assert [(r["rubric"], r["decided_by"], r["agreed"]) for r in report["items"]] == [
        ("says-yes", "check", 1)
    ]
    assert len(api.all(f"{trial}/disagreements", rubric="says-yes")) == 1
    assert api.get(f"{trial}/agreement", labels="model")["overall"]["kappa"] == 1
    assert api.get(f"{trial}/agreement", labels="expert")["sources"] == []


def test_a_bad_import_is_refused_whole(api, project, provider):
    trial = judged(project, provider, ["yes"])
    good = {"case": "c000", "rubric": "good", "outcome": "pass"}
    labels = [good, good, good | {"case": "x"}, good | {"rubric": "x"}]
    body = {"source": {"made_by": "human", "name": "Support"}, "labels": labels}
    errors = api.refused(422, "POST", f"{trial}/labels", body)["errors"]
    assert [e["location"] for e in errors] == ["labels[1]", "labels[2].case", "labels[3].rubric"]
    posing = {"source": {"made_by": "expert", "name": "Support"}, "labels": [good]}
    api.refused(422, "POST", f"{trial}/labels", posing)
    assert api.get(f"{trial}/agreement")["sources"] == []


def test_a_case_review_labels_by_the_sign_of_each_rubric(api, project, provider):
    rubrics = [{"key": "good"}, {"key": "rude", "points": -1}]
    trial = judged(project, provider, ["yes"], rubrics)
    asked = Contribution(project, [{"type": "case_review", "run": trial.split("/")[-1]}], ["c000"])
    partial = {"case": "c000", "criteria": {"good": "met"}}
    asked.expert.refused(422, "POST", f"{asked.task(1)}/answers", partial)
    asked.answer(1, case="c000", criteria={"good": "not_met", "rude": "not_met"})
    asked.answer(1, case="c000", criteria={"good": "met", "rude": "not_met"}, comment="Polite.")
    report = api.get(f"{trial}/agreement", labels="expert")
    assert [(row["rubric"], row["agreed"]) for row in report["items"]] == [("good", 1), ("rude", 0)]
    origin = {"made_by": "expert", "source": asked.id, "blind": True, "labellers": 1, "labels": 2}
    assert report["sources"] == [origin]
    (differs,) = api.all(f"{trial}/disagreements")
    assert (differs["labelled"], differs["labels"][0]["comment"]) == ("pass", "Polite.")


def test_cancelling_a_contribution_withdraws_its_labels(api, project, provider):
    trial = judged(project, provider, ["yes"])
    review = [{"type": "case_review", "run": trial.split("/")[-1]}]
    first, second = (Contribution(project, review, ["c000"]) for _ in range(2))
    first.answer(1, case="c000", criteria={"good": "met"})
    second.answer(1, case="c000", criteria={"good": "not_met"})
    assert len(api.all(f"{trial}/disagreements")) == 1

    api.post(f"{second.path}/cancel")
    report = api.get(f"{trial}/agreement")
    assert (report["overall"]["agreed"], [s["source"] for s in report["sources"]]) == (
        1,
        [first.id],
    )
    assert api.all(f"{trial}/disagreements") == []
    api.post(f"{first.path}/cancel")
    label(api, trial, ["fail"], name=first.id)
    assert api.get(f"{trial}/agreement")["overall"]["confusion"]["false_pass"] == 1
    assert len(api.get(f"{second.task(1)}/record")["answers"]) == 1


def test_the_page_shows_the_figures_and_the_cases_that_differ(api, project, provider):
    trial = judged(project, provider, ["yes", "yes", "no", "error"], [{"key": "good"}, SAYS_YES])
    visitor = Visitor(api.url, project.client("viewer").token)
    path = f"/console/versions/{api.get(trial)['version_id']}/agreement"
    assert "No Run of this Version has labels" in visitor.html(path)
    label(api, trial, ["pass", "fail", "fail", "pass"], "<b id=planted>")
    label(api, trial, ["fail"], rubric="says-yes")

    page = visitor.html(path)
    for shown in ("66.7%", "2 of 3 judgments", "0.40", "1 with a judge error", ">c001<"):
        assert shown in page
    assert ">c000<" not in page
    assert "<b id=planted>" not in page
    assert ">c000<" in visitor.html(path, rubric="says-yes")
    assert "no such labels" in visitor.html(path, labels="model")
    elsewhere = judged(project, provider, ["yes"]).split("/")[-1]
    assert visitor.get(path, trial=elsewhere).status_code == 404


def test_the_command_shows_the_figures_and_the_cases_that_differ(api, project, provider, tmp_path):
    trial = judged(project, provider, ["yes", "yes", "no", "no"])
    cli, run = Cli(tmp_path, api.url, api.token), api.get(trial)["run_id"]
    assert "no human labels" in cli.within("agreement", run).stderr
    label(api, trial, ["pass", "fail", "pass", "unsure"])

    done = cli.within("agreement", run, "--limit", 1)
    assert done.stdout.splitlines()[1] == "good\tjudge\t3\t0.333\t-0.500\t1\t1"
    for said in ("1 of 3 labels", "1 labelled unsure", "c001  good: judged pass", "--limit shows"):
        assert said in done.stderr
    assert [item["key"] for item in cli.json("agreement", run)["disagreements"]] == ["c001", "c002"]
    assert "no Rubric 'kind'" in cli.refused("agreement", run, "--rubric", "kind")
