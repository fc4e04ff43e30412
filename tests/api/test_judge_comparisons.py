import asyncio
import json

import pytest

from tests.support.api import SAYS_YES, cases
from tests.support.judge_comparisons import (
    Labelled,
    contender,
    key_of,
    path_of,
    standings,
    truthful,
    wrong_on,
)
from tests.support.processes import eventually
from tests.support.provider import error, verdict

REWORDED = {"name": "reworded", "rubrics": {"kind": {"criterion": "Is very kind."}}}


@pytest.fixture
def labelled(project, provider):
    return Labelled(project, provider)


def test_a_better_judge_wins_with_its_cost_and_latency_and_no_run_changes(
    api, project, provider, labelled
):
    async def slowly(call):
        await asyncio.sleep(0.05)
        return truthful(call)

    labelled.present.answer = wrong_on(labelled.keys[::3])
    better = provider.model(slowly, name="priced-7")
    before = [api.get(path) for path in (f"/v1/runs/{labelled.run['id']}", labelled.version.path)]
    request = {"contenders": [{"judge": better.settings()}]}
    forecast = api.post(f"{labelled.path}/estimate", request)
    assert (forecast["estimate"]["calls"], forecast["admissible"], better.calls) == (160, True, [])
    assert forecast["contenders"]["priced-7"]["cost"] > 0
    assert forecast["held_out"]["pairs"] == len(labelled.held_out)

    report = labelled.compare(*request["contenders"])
    first, present = report["ranking"]
    assert (report["state"], report["winner"], report["tried"]) == ("completed", "priced-7", 1)
    assert (first["rank"], present["rank"], present["lead"]) == (1, 2, None)
    assert report["chance"] == 0.5
    assert first["held_out"]["agreed"] == len(labelled.held_out)
    assert first["held_out"]["interval"][0] < first["held_out"]["interval"][1] == 1
    missed = len({*labelled.keys[::3]} & {*labelled.held_out})
    assert present["held_out"]["agreed"] == len(labelled.held_out) - missed
    assert first["lead"]["verdict"] == "better"
    assert first["lead"]["p_value"] == pytest.approx(2 / 2**missed, abs=1e-4)
    assert first["cost_per_pair"] > 0
    assert first["latency_ms_p50"] >= 50
    # The Run's verdicts on these very questions are not reused, so the present judge is measured.
    assert (len(labelled.present.calls), present["cost_per_pair"]) == (80, None)
    assert present["latency_ms_p50"] > 0 < present["tokens_per_pair"]
    assert api.get(f"{project.path}/budget")["used"]["calls"] == 80 + 160
    assert [each["id"] for each in api.all(labelled.path)] == [report["id"]]

    assert before == [api.get(p) for p in (f"/v1/runs/{labelled.run['id']}", labelled.version.path)]
    adopted = project.version(cases(80), [{"key": "kind"}], judge=better.settings())
    adopted.run(labelled.responses)
    assert len(better.calls) == 160


def test_always_saying_met_or_failing_on_hard_pairs_does_not_rank_first(project, provider):
    rubrics = [{"key": "kind"}, {"key": "gushes", "points": -1}]
    labelled = Labelled(project, provider, 100, rubrics, bad=8)
    hard = [key for key in labelled.held_out if labelled.responses[key] == "good"][:10]
    labelled.present.answer = wrong_on(hard[:9])
    evasive = provider.model(
        lambda c: "No." if key_of(c) in [*hard, *labelled.tuning[:1]] else truthful(c)
    )
    report = labelled.compare(contender("yes", provider.model()), contender("evasive", evasive))
    present, evasive_standing, yes = report["ranking"]
    assert [present["name"], yes["name"], report["winner"]] == ["present", "yes", None]
    assert yes["held_out"]["agreement"] > present["held_out"]["agreement"]
    assert yes["held_out"]["balanced"]["value"] == 0.5
    found = evasive_standing["held_out"]
    assert (found["agreement"], found["not_compared"]["judge_error"]) == (1, 20)
    assert found["bounds"] == [1 - 10 / len(labelled.held_out), 1]
    assert evasive_standing["lead"]["verdict"] in ("inconclusive", "no_clear_change")
    assert "not one JSON object" in evasive_standing["error"]

    evasive.answer, asked = truthful, len(evasive.calls)
    report = labelled.ended(project.api.post(f"{path_of(report)}/retry"))
    assert (report["ranking"][0]["name"], len(evasive.calls) - asked) == ("evasive", 22)


def test_a_judge_that_passes_everything_does_not_win_by_knowing_the_rubric(project, provider):
    rubrics = [{"key": "kind"}, {"key": "rude", "points": -1}]
    labelled = Labelled(project, provider, 200, rubrics, bad=8)
    labelled.label(
        {"case": key, "rubric": "rude", "outcome": "pass" if said == "good" else "fail"}
        for key, said in labelled.responses.items()
    )
    lenient = provider.model(lambda call: verdict("kind" in call.section("criterion")))
    report = labelled.compare(contender("lenient", lenient))
    first = report["ranking"][0]
    assert (first["name"], first["lead"]["verdict"]) == ("lenient", "better")
    assert report["chance"] == first["held_out"]["balanced"]["value"] > 0.8
    assert report["winner"] is None
    assert "not shown to be better than chance" in report["conclusion"]


def test_a_wording_tuned_on_what_can_be_read_is_reported_on_the_rest(api, project, provider):
    labelled = Labelled(project, provider, rubrics=[{"key": "kind"}, {"key": "brief"}])
    missed = set(labelled.keys[::3])

    def answer(call):
        is_reworded = call.section("criterion") == "Is very kind."
        return wrong_on(missed - {*labelled.tuning} if is_reworded else missed)(call)

    labelled.present.answer = answer
    report = labelled.compare(REWORDED)
    present, reworded = report["ranking"]
    # The other Rubric's questions are the present judge's, and are not asked twice.
    assert len(labelled.present.calls) == report["estimate"]["calls"] == 160 + 80
    assert reworded["tuning"]["agreement"] > present["tuning"]["agreement"]
    assert (reworded["rank"], reworded["lead"]["value"], report["winner"]) == (1, 0, None)

    path, readable = f"{path_of(report)}/disagreements", sorted(missed & {*labelled.tuning})
    listed = api.all(path, limit=7)
    assert [(d["key"], d["rubric"]) for d in listed] == [
        (key, rubric) for key in readable for rubric in ("brief", "kind")
    ]
    assert (listed[0]["rationale"], listed[0]["labels"][0]["labeller"]) == ("Because.", "Test")
    assert [d["rubric"] for d in api.all(path, contender="reworded")] == ["brief"] * len(readable)
    assert api.refused(422, "GET", f"{path}?contender=other")["code"] == "unknown_contender"
    assert not [key for key in labelled.held_out if f'"{key}"' in json.dumps([report, listed])]


def test_a_trials_disagreements_can_leave_out_the_held_out_cases(api, labelled):
    labelled.label({"case": k, "rubric": "kind", "outcome": "fail"} for k in labelled.keys)
    path, good = f"/v1/trials/{labelled.trial}/disagreements", set(labelled.keys[1::2])
    assert {d["key"] for d in api.all(path)} == good
    for part in ("tuning", "held_out"):
        found = {(d["key"], d["part"]) for d in api.all(path, part=part, limit=9)}
        assert found == {(key, part) for key in good & {*getattr(labelled, part)}}


def test_a_lead_must_survive_every_contender_that_was_tried(api, provider, labelled):
    labelled.present.answer = wrong_on(labelled.held_out[:7])
    lucky = contender("lucky", provider.model(truthful))
    first = labelled.compare(lucky)
    assert first["winner"] == "lucky"
    labelled.compare(lucky, *(contender(f"c{n}", provider.model()) for n in range(3)), size=2)
    again = api.get(path_of(first))
    lead = again["ranking"][0]["lead"]
    assert (again["tried"], again["winner"], lead["verdict"]) == (4, None, "no_clear_change")
    assert lead["adjusted_p_value"] == pytest.approx(4 * 2 / 2**7)
    assert "could be noise" in again["conclusion"]


def test_labels_are_pooled_over_trials_and_pinned(api, project, provider):
    scale = ["Rude.", "Civil.", "Warm."]
    judge = provider.model(lambda call: json.dumps({"rationale": "So.", "level": 2}))
    version = project.version(
        cases(30), [SAYS_YES, {"key": "warm", "scale": scale}], judge=judge.settings()
    )
    path, source = f"{version.path}/judge-comparisons", {"made_by": "human", "name": "Test"}
    request = {"contenders": [{"rubrics": {"warm": {"scale": ["No.", "Yes."]}}}]}
    assert api.refused(409, "POST", path, request)["code"] == "no_labels"

    def label(trial, **said):
        labels = [{"case": each["key"], "rubric": "warm", **said} for each in cases(30)]
        labels.append({"case": "c001", "rubric": "says-yes", "outcome": "pass"})
        api.post(f"/v1/trials/{trial}/labels", {"source": source, "labels": labels})

    trials = [version.run([ValueError("x"), *[said] * 29])["trials"][0]["id"] for said in "abc"]
    for trial, said in zip(
        trials, ({"value": 1}, {"value": 0}, {"outcome": "unsure"}), strict=True
    ):
        label(trial, **said)
    assert api.post(f"{path}/estimate", request | {"size": 20})["omitted"] == 38
    started = api.post(path, request)
    label(trials[0], value=0)
    report = api.get(path_of(started), wait=60)
    assert report["trial_ids"] == trials[:2]
    assert report["held_out"]["pairs"] == 2 * report["held_out"]["cases"]
    present, reworded = (standing["overall"] for standing in report["ranking"])
    assert (present["compared"], present["agreed"]) == (58, 29)
    assert (present["values"]["bias"], reworded["values"]["bias"]) == (0, 0.5)

    alike = api.get(path_of(api.post(path, request | {"trials": trials[1:2]})), wait=60)
    assert [standing["rank"] for standing in alike["ranking"]] == [None, None]
    assert "Nothing can be ranked" in alike["conclusion"]


def test_one_contenders_fault_stops_it_alone_and_a_retry_resumes(api, provider, labelled):
    locked = provider.model(lambda call: error(401, message="Bad key."))
    report = labelled.compare(contender("locked", locked), contender("fine", provider.model()))
    assert (report["state"], [*report["causes"]]) == ("stopped", ["locked"])
    assert [each["rank"] for each in report["ranking"]] == [1, 2, None]
    assert standings(report)["locked"]["held_out"]["bounds"] == [0, 1]

    locked.answer = truthful
    report = labelled.ended(api.post(f"{path_of(report)}/retry"))
    assert (report["state"], report["causes"], report["progress"]["judged"]) == (
        "completed",
        {},
        240,
    )
    assert len(labelled.present.calls) == 80
    assert api.post(f"{path_of(report)}/retry") == report


def test_cancelling_keeps_the_verdicts_so_far(api, provider, labelled):
    async def stalls(call):
        await asyncio.sleep(60 if call.number > 10 else 0)
        return verdict()

    model = provider.model(stalls)
    path = path_of(labelled.start(contender("slow", model, "narrow")))
    eventually(lambda: api.get(path)["progress"]["judged"] == 90)
    cancelled = api.post(f"{path}/cancel")
    assert (cancelled["state"], cancelled["progress"]["pending"]) == ("cancelled", 70)
    assert api.refused(409, "POST", f"{path}/cancel")["code"] == "comparison_ended"
    eventually(lambda: not model.in_flight)

    model.answer, asked = truthful, len(model.calls)
    assert labelled.ended(api.post(f"{path}/retry"))["state"] == "completed"
    assert len(model.calls) - asked == 70


def test_what_cannot_be_done_is_refused_before_any_call(api, project, provider, labelled):
    def refusal(status, *contenders, **more):
        problem = api.refused(status, "POST", labelled.path, {"contenders": contenders, **more})
        return problem["code"], *(cause["location"] for cause in problem.get("errors", ()))

    same = {"rubrics": {"kind": {"criterion": "Meets kind."}}}
    assert refusal(422, same) == ("duplicate_contender", "contenders[0]")
    assert refusal(422, REWORDED, REWORDED | {"name": "b"})[0] == "duplicate_contender"
    assert refusal(422, REWORDED | {"name": "present"})[0] == "duplicate_name"
    assert refusal(422, {"rubrics": {"other": {"criterion": "x"}}})[0] == "unlabelled_rubric"
    assert refusal(422, {"rubrics": {"kind": {"scale": ["a", "b"]}}})[0] == "not_graded"
    absent = {"judge": {"provider": "absent", "model": "m"}}
    assert refusal(422, absent) == ("provider_not_configured", "contenders[0].judge.provider")
    assert refusal(422, REWORDED, trials=["trial_x"]) == ("unknown_trial", "trials[0]")
    assert refusal(422, REWORDED, rubrics=["other"]) == ("unknown_rubric", "rubrics[0]")
    assert refusal(409, REWORDED, labels="model") == ("no_labels",)
    api.put(f"{project.path}/budget", {"calls": 80 + 159})
    assert refusal(409, REWORDED) == ("budget_exceeded",)
    assert not api.post(f"{labelled.path}/estimate", {"contenders": [REWORDED]})["admissible"]
    api.patch(project.path, {"archived": True})
    assert refusal(409, REWORDED) == ("archived",)
    assert labelled.present.calls == api.all(labelled.path) == []
