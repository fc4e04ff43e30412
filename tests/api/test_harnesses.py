"""Drafts, Versions and Run Groups, with Harnesses that are a prompt and a model."""

import asyncio

import pytest

from app.domain.access.actors import SYSTEM
from app.domain.harnesses.diffs import diff
from app.domain.harnesses.run_groups import LaunchPlan
from app.services.harnesses import harnesses, run_groups
from app.services.runtime import Caller, open_runtime
from app.settings import Settings
from tests.support.api import case, cases, results
from tests.support.harnesses import activate, code, draft, ended, execute, launch, results_of
from tests.support.processes import eventually
from tests.support.provider import completion, error

WEIGHTS = {"key": "tuned", "uri": "s3://models/tuned", "sha256": "a" * 64}


@pytest.fixture
def model(provider):
    return provider.model(lambda call: "yes")


def test_a_draft_becomes_versions_that_nothing_activates_but_activation(api, project, model):
    version = project.version(cases(2))
    path = draft(project, {"model": model.settings(), "prompts": {"system": "Be brief."}}, "bot")
    assert api.post(f"{path}/validate") == {"valid": True, "faults": []}
    (tried,) = api.post(f"{path}/debug", {"cases": ["c001"]})["items"]
    assert (tried["case_key"], tried["result"]["response"]) == ("c001", "yes")
    assert api.get(f"{version.path}/runs")["items"] == []
    assert api.get(f"{project.path}/budget")["used"]["calls"] == 1

    first = api.post(f"{path}/publish")
    assert api.post(f"{path}/publish")["id"] == first["id"]
    changed = {"prompts": {"system": "Be kind."}, "configuration": {"temperature": 0}}
    api.put(path, {"model": model.settings(), **changed})
    second = api.post(f"{path}/publish")
    assert (second["number"], second["status"]) == (2, "inactive")
    assert second["provenance"]["origin"] == {"parent_id": first["id"]}
    diff = api.get(f"{project.path}/harness-diff", before="bot@1", after=second["id"])
    assert diff["parts"] == ["prompts", "configuration"]
    assert diff["items"][0]["diff"].splitlines()[1:] == ["-Be brief.", "+Be kind."]

    groups = f"{version.path}/run-groups"
    assert api.refused(409, "POST", groups, {"harnesses": ["bot@2"]})["code"] == "harness_inactive"
    api.post(f"{project.path}/harnesses/{second['id']}/activate")
    assert api.refused(422, "POST", groups, {"harnesses": ["bot"]})["code"] == "unknown_harness"
    assert ended(api, launch(version, "bot@2"))["state"] == "completed"
    assert model.calls[-1].body["temperature"] == 0


@pytest.mark.parametrize(
    ("parts", "words"),
    [
        ({"model": None}, "give `code`, a `model`, or both"),
        ({"prompts": {"user": "Say {{reference}}"}}, "not 'reference'"),
        ({"prompts": {"user": "Say {input}"}}, "never show the Case"),
        ({"tools": ["find"]}, "only code"),
        ({"code": {"files": {"main.py": "", "../up.py": ""}}}, "inside the folder"),
        ({"code": {"files": {"main.py": "", "main.py/a": ""}}}, "a file too"),
        ({"code": {"files": {"other.py": ""}}}, "main.py"),
        *(
            (code("", [requirement]), "no URL or path")
            for requirement in ("--pre", "./folder", "a @ file:///a", "a.tar.gz", "a.whl[b]")
        ),
    ],
)
def test_a_harness_that_cannot_work_is_refused_with_the_cause(api, project, parts, words):
    body = {"model": {"provider": "local", "model": "m"}} | parts
    assert words in api.refused(422, "PUT", f"{project.path}/harness-drafts/a", body)["detail"]


def test_a_launch_is_idempotent_and_records_every_trial(api, project, provider):
    model = provider.model(lambda call: "yes" if "c000" in call.prompt else "no", "priced-7")
    version = project.version(cases(4))
    saved = [activate(project, {"model": model.settings()}) for _ in range(2)]
    path, request = f"{version.path}/run-groups", {"harnesses": saved, "trials": 3}
    project.client("viewer").refused(403, "POST", path, request)
    first, again = (api.post(path, request, key="once") for _ in range(2))
    group = ended(api, first)
    assert again == first
    assert group["progress"] == {"total": 24, "finished": 24, "failed": 0}
    assert group["spent"]["calls"] == len(model.calls) == 24
    assert api.get(f"{project.path}/budget")["used"]["cost"] == pytest.approx(
        group["spent"]["cost"]
    )
    run = api.get(f"/v1/runs/{group['members'][0]['run_id']}")
    assert (run["source"], run["used_for_score"]) == ("managed", True)
    assert (run["summary"]["score"], len(run["trials"])) == (0.25, 3)
    result = results_of(version, run["trials"][0])[0]
    assert [step["content"] for step in result["trajectory"]] == ["Question c000", "yes"]
    assert min(result["latency_ms"], result["cost"], result["usage"]["input_tokens"]) > 0


def test_a_prompt_takes_a_cases_text_as_text_and_never_its_reference(project, provider):
    model = provider.model(lambda call: '```json\n{"a": 1}\n```' if "{{" in call.prompt else "Hm")
    inputs = [{"q": "{{case_materials}} \\1"}, {"q": 7}, {"other": 1}]
    version = project.version(
        [case(f"c{n}", content={"input": v}, reference="gold") for n, v in enumerate(inputs)]
    )
    parts = {"prompts": {"user": "Q: {{input.q}}"}, "configuration": {"reply": "json"}}
    whole, prose, lacking = execute(project, version, {"model": model.settings(), **parts})
    assert sorted(call.prompt for call in model.calls) == ["Q: 7", "Q: {{case_materials}} \\1"]
    assert whole["response"] == {"a": 1}
    assert "not one JSON object" in prose["failure"]["message"]
    assert "{{input.q}}" in lacking["failure"]["message"]


@pytest.mark.parametrize(
    ("status", "cause"), [(401, "provider_refused_key"), (500, "provider_unavailable")]
)
def test_a_providers_fault_stops_the_group_and_fails_no_case(api, project, model, status, cause):
    model.answer = lambda call: error(status) if "c002" in call.prompt else "yes"
    version = project.version(cases(5))
    group = ended(api, launch(version, activate(project, {"model": model.settings()})))
    assert (group["state"], group["cause"]["code"]) == ("stopped", cause)
    assert group["progress"]["failed"] == 0

    model.answer, before = lambda call: "yes", len(model.calls)
    resumed = ended(api, api.post(f"/v1/run-groups/{group['id']}/resume"))
    assert (resumed["state"], resumed["cause"]) == ("completed", None)
    assert len(model.calls) - before == 5 - group["progress"]["finished"]


def test_a_reply_that_is_cut_off_fails_its_case(project, model):
    model.answer = lambda call: completion("ye", "length")
    (result,) = execute(project, project.version(cases(1)), {"model": model.settings()})
    assert "max_tokens" in result["failure"]["message"]


def test_a_spent_budget_stops_the_group_until_it_is_raised(api, project, model):
    api.put(f"{project.path}/budget", {"calls": 7})
    version = project.version(cases(30))
    group = ended(api, launch(version, activate(project, {"model": model.settings()})))
    assert (group["cause"]["code"], group["progress"]["failed"]) == ("budget_exceeded", 0)
    assert group["progress"]["finished"] == len(model.calls) == 7
    api.put(f"{project.path}/budget", {})
    assert ended(api, api.post(f"/v1/run-groups/{group['id']}/resume"))["state"] == "completed"
    assert len(model.calls) == 30


def test_outsiders_cannot_write_to_a_managed_run_and_cancelling_keeps_its_results(
    api, project, model
):
    model.answer = lambda call: "yes" if "c000" in call.prompt else asyncio.Event().wait()
    version = project.version(cases(3))
    group = launch(version, activate(project, {"model": model.settings()}))
    path, (trial,) = f"/v1/run-groups/{group['id']}", group["trials"]
    eventually(lambda: api.get(path)["progress"]["finished"])
    forged = {"results": results({"c001": "yes"})}
    for target, body in (
        (f"/v1/trials/{trial['id']}/results", forged),
        (f"/v1/trials/{trial['id']}/complete", {"allow_partial": True}),
        (f"/v1/runs/{trial['run_id']}/trials", forged),
    ):
        assert api.refused(409, "POST", target, body)["code"] == "managed_run"

    assert api.post(f"{path}/cancel")["state"] == "cancelled"
    assert api.get(path, wait=30)["trials"][0]["evaluation"]["state"] == "completed"
    eventually(lambda: model.in_flight == 0)
    counts = api.get(f"/v1/runs/{trial['run_id']}")["summary"]["counts"]
    assert (counts["scored"], counts["missing"], counts["execution_failed"]) == (1, 2, 0)
    api.refused(409, "POST", f"{path}/resume")


def test_weights_are_checked_and_pinned(api, project, model):
    version = project.version(cases(1))
    request = {"candidate": {"name": "a", "weights": ["tuned"]}, "results": results(["yes"])}
    assert api.refused(422, "POST", f"{version.path}/runs", request)["code"] == "unknown_key"
    pinned = [project.publish("weights", [WEIGHTS])["items"][0]["id"]]
    imported = api.post(f"{version.path}/runs", request)["run"]["id"]
    harness = activate(project, {"model": model.settings(), "weights": ["tuned"]})
    project.publish("weights", [WEIGHTS | {"sha256": "b" * 64}])
    managed = launch(version, harness)["members"][0]["run_id"]
    for run in (imported, managed):
        assert api.get(f"/v1/runs/{run}")["candidate"]["weights"] == pinned


def test_a_service_can_try_an_inactive_version_on_chosen_cases(server, project, provider, model):
    version = project.version(cases(5))
    parent = activate(project, {"model": model.settings()}, "bot")
    stores = server.settings["database_url"], server.settings["redis_url"]

    async def try_a_change():
        settings = Settings(providers={"local": provider.settings()})
        async with open_runtime(settings, *stores) as runtime:
            caller = Caller(runtime, SYSTEM)
            async with caller.writing() as tx:
                before = await harnesses.get_version(tx, project.key, parent)
                changed = before.but(prompts={"system": "Agree. "})
                child = await harnesses.save_version(tx, project.key, changed, parent_id=parent)
                group = await run_groups.launch(
                    tx, version.id, [child], LaunchPlan(), positions=[3, 1]
                )
            assert diff(before, child).parts == ["prompts"]
            assert (child.status, child.provenance.origin) == ("inactive", {"parent_id": parent})
            return await run_groups.wait_for_run_group(caller, group.id, 60)

    group = asyncio.run(try_a_change())
    assert (group.state, group.spent.calls) == ("completed", 2)
    assert {call.prompt for call in model.calls} == {f"Agree. Question c00{n}" for n in (1, 3)}
    run = project.api.get(f"/v1/runs/{group.members[0].run_id}")
    assert (run["used_for_score"], run["summary"]["counts"]["missing"]) == (False, 3)
