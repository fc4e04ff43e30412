"""Which replies are answers, and whose fault an error is."""

import asyncio
import json

import httpx
import pytest
from aiohttp import web

from app.adapters.providers.secrets import Secrets
from app.domain.models.providers import ProviderSettings
from benchmarks.prompt_cache import PromptCache
from tests.support.api import case, cases
from tests.support.experts import request
from tests.support.goals import Routing
from tests.support.harnesses import activate, ended, execute, launch
from tests.support.provider import API_KEY, PROTOCOLS, completion, error, verdict

pytestmark = pytest.mark.faults

YES = verdict(True)
TWO_RUBRICS = [{"key": "polite"}, {"key": "brief"}]


def evaluate(project, model, responses, via="local", rubrics=({"key": "r"},), **settings):
    version = project.version(cases(len(responses)), rubrics, judge=model.settings(via, **settings))
    return version.run(responses)["trials"][0]


def rationale(api, trial, key="c000"):
    return api.get(f"/v1/trials/{trial['id']}/results/{key}")["judgments"][0]["rationale"]


def run_harness(project, model, via, count=1):
    harness = activate(project, {"model": model.settings(via)})
    return ended(project.api, launch(project.version(cases(count)), harness))


@pytest.mark.parametrize(
    ("via", "reason"),
    [
        *(("local", r) for r in ("error", "abort", "insufficient_system_resource", None, "new")),
        *(("anthropic", r) for r in ("schema_enforcement_failed", "pause_turn", None)),
        *(("ollama", r) for r in ("load", None)),
    ],
)
def test_an_unfinished_reply_is_neither_a_verdict_nor_a_response(
    api, project, provider, via, reason
):
    model = provider.model(lambda call: call.reply(YES, reason=reason))
    group = run_harness(project, model, via)
    assert (group["cause"]["code"], group["progress"]["finished"]) == ("provider_unavailable", 0)
    trial = evaluate(project, model, ["a"], via)
    assert trial["evaluation"]["progress"]["errors"] == 1
    assert f"finish reason is {json.dumps(reason)}" in rationale(api, trial)


@pytest.mark.parametrize("reason", ["eos", "eos_token", "stop_sequence", "STOP"])
def test_other_servers_words_for_a_finished_reply_are_known(project, provider, reason):
    model = provider.model(lambda call: completion(YES, reason))
    assert evaluate(project, model, ["a"])["evaluation"]["state"] == "completed"


OVER_LIMIT = "input length and `max_tokens` exceed context limit: 199000 + 4096 > 200000"
OUTPUT_LIMIT = "Could not finish the message because max_tokens or model output limit was reached."


@pytest.mark.parametrize("via", PROTOCOLS)
@pytest.mark.parametrize(
    ("fault", "words", "probes"),
    [
        (lambda: error(400, message=OVER_LIMIT), "too long", 1),
        (lambda: error(400, message=OUTPUT_LIMIT), "cut off", 0),
        (lambda: error(403, code=403, message="Your input was flagged."), "flagged", 1),
        (lambda: error(200, code=403, message="Your input was flagged."), "flagged", 1),
        (lambda: error(400, message="Bad text: 'unknown model, credit balance'"), "Bad text", 1),
        (lambda: error(422, message="In words that are new."), "are new", 1),
    ],
)
def test_a_fault_of_one_request_affects_one_pair(api, project, provider, via, fault, words, probes):
    model = provider.model(lambda call: fault() if '"odd"' in call.prompt else YES)
    trial = evaluate(project, model, ["odd", "b", "c"], via, temperature=0)
    assert trial["evaluation"]["progress"] == {"total": 3, "judged": 2, "errors": 1, "pending": 0}
    assert words in rationale(api, trial)
    assert sum(call.is_probe for call in model.calls) == probes
    assert api.get(f"{project.path}/budget")["used"]["calls"] == len(model.calls) == 3 + 2 * probes


@pytest.mark.parametrize("via", PROTOCOLS)
def test_a_fault_of_one_request_fails_one_case(project, provider, via):
    model = provider.model(
        lambda call: error(403, message="Flagged.") if "c001" in call.prompt else "yes"
    )
    group = run_harness(project, model, via, 3)
    assert (group["state"], group["progress"]["failed"]) == ("completed", 1)


@pytest.mark.parametrize("status", [200, 400, 403, 404, 424, 498, 499])
def test_an_error_that_passes_fails_no_case(project, provider, status):
    model = provider.model(lambda call: error(status, message="No.") if call.number == 1 else "yes")
    group = run_harness(project, model, "local")
    assert (group["state"], group["progress"]["failed"]) == ("completed", 0)


def test_a_case_that_crashes_the_provider_is_named(project, provider):
    model = provider.model(lambda call: error(500) if "c001" in call.prompt else "yes")
    group = run_harness(project, model, "local", 3)
    assert (group["state"], group["progress"]["finished"]) == ("stopped", 2)
    assert "Case 'c001' has no result" in group["cause"]["message"]


def test_one_result_that_crashes_the_provider_is_no_outage(project, provider):
    model = provider.model(lambda call: error(500) if '"odd"' in call.prompt else YES)
    rubrics = [{"key": f"r{number}", "criterion": f"Says {number}."} for number in range(70)]
    progress = evaluate(project, model, ["odd", "b"], rubrics=rubrics)["evaluation"]["progress"]
    assert progress == {"total": 140, "judged": 70, "errors": 70, "pending": 0}


def test_a_backends_cut_is_seen_through_a_gateway(api, project, provider):
    choice = {"finish_reason": "stop", "native_finish_reason": "MAX_TOKENS"}
    body = {"choices": [choice | {"message": {"content": YES}}]}
    trial = evaluate(project, provider.model(lambda call: web.json_response(body)), ["a"])
    assert "cut off" in rationale(api, trial)


def test_a_forbidden_account_is_told_what_the_provider_said(project, provider):
    model = provider.model(lambda call: error(403, message="Country not supported."))
    cause = evaluate(project, model, ["a"])["evaluation"]["cause"]
    assert "Country not supported." in cause["message"]


def test_a_credential_is_hidden_in_each_form_that_a_server_may_quote():
    headers = {"X-Gateway": "Bearer gateway-token-1"}
    settings = ProviderSettings(kind="openai", api_key="abc/def+ghi=jkl", headers=headers)
    secrets = Secrets(settings, httpx.URL("http://localhost/v1?api-version=2025-01-01"))
    said = "gateway-token-1 abc%2Fdef%2Bghi%3Djkl abc/def%2Bghi%3Djkl 2025-01-01"
    assert secrets.hide_in_error(said) == "[key] [key] [key] 2025-01-01"
    assert secrets.hide_in_reply(said) == "[key] [key] [key] 2025-01-01"


GEMINI_BAD_KEY = [{"error": {"code": 400, "message": f"API key not valid: {API_KEY[:12]}"}}]


@pytest.mark.parametrize("via", PROTOCOLS)
@pytest.mark.parametrize(
    ("fault", "code"),
    [
        (lambda: web.json_response(GEMINI_BAD_KEY, status=400), "provider_refused_key"),
        (lambda: error(403, type="permission_error"), "provider_refused_key"),
        (lambda: error(200, type="authentication_error"), "provider_refused_key"),
        (lambda: error(400, message="The model `m` has been decommissioned."), "unknown_model"),
        (lambda: web.json_response({"error": "model 'm' not found"}, status=404), "unknown_model"),
        (lambda: error(429, message="You have reached your spend limit."), "provider_quota_spent"),
        (lambda: error(200, code=402, message="No credit."), "provider_quota_spent"),
        (lambda: error(400, message="In words that are new."), "provider_refused_calls"),
        (lambda: error(400, message=OVER_LIMIT), "provider_refused_setting"),
        (lambda: error(429, message="Request too large: Limit 0"), "provider_refused_calls"),
    ],
)
def test_a_fault_of_the_account_stops_the_work_and_blames_nobody(
    project, provider, via, fault, code
):
    model = provider.model(lambda call: fault())
    group = run_harness(project, model, via, 5)
    assert (group["cause"]["code"], group["progress"]["finished"]) == (code, 0)
    assert sum(call.is_probe for call in model.calls) <= 1
    evaluation = evaluate(project, model, [*"abcde"], via)["evaluation"]
    assert (evaluation["cause"]["code"], evaluation["progress"]["pending"]) == (code, 5)
    assert API_KEY[:12] not in f"{group} {evaluation}"


def test_a_good_probe_does_not_vouch_for_later_errors(project, provider):
    def runs_dry_after_a_probe(call):
        is_first_probe = call.is_probe and sum(each.is_probe for each in model.calls) == 1
        return "{}" if is_first_probe else error(400, message="No.")

    model = provider.model(runs_dry_after_a_probe)
    evaluation = evaluate(project, model, [*"abcdefgh"], "narrow")["evaluation"]
    assert evaluation["cause"]["code"] == "provider_refused_calls"
    assert evaluation["progress"]["errors"] <= 2


def test_a_probe_has_the_calls_settings_and_keeps_to_the_budget(api, project, provider):
    model = provider.model(lambda call: error(400, message="No."))
    evaluate(project, model, ["a"], temperature=0.5)
    asked, probe = (call.body for call in model.calls)
    assert probe == asked | {"messages": probe["messages"]}

    api.put(f"{project.path}/budget", {"calls": 3})
    evaluation = evaluate(project, model, ["b"])["evaluation"]
    assert (evaluation["cause"]["code"], len(model.calls)) == ("budget_exceeded", 3)


@pytest.mark.parametrize(
    ("via", "body"),
    [
        ("local", {"error": {"code": 502, "message": "Upstream died."}}),
        ("local", {"error": {"code": "429", "message": "Slow down."}}),
        (
            "local",
            {
                "choices": [
                    {"error": {"code": 502}, "finish_reason": "stop", "message": {"content": YES}}
                ]
            },
        ),
        ("anthropic", {"type": "error", "error": {"type": "overloaded_error"}}),
    ],
)
def test_a_passing_error_inside_a_200_is_retried(api, project, provider, via, body):
    model = provider.model(
        lambda call: web.json_response(body) if call.number == 1 else verdict(True, "Second.")
    )
    assert rationale(api, evaluate(project, model, ["a"], via)) == "Second."


def test_ollama_is_told_not_to_cut_and_its_refusal_is_one_pairs_error(api, project, provider):
    def ollama(call):
        if len(call.prompt) > 3000 and call.body.get("truncate") is False:
            too_long = {"error": "the input length exceeds the context length"}
            return web.json_response(too_long, status=500)
        return YES

    model = provider.model(ollama)
    trial = evaluate(project, model, ["a" * 2000, "a"], "ollama", temperature=0, max_tokens=50)
    assert (trial["evaluation"]["progress"]["errors"], len(model.calls)) == (1, 4)
    assert "too long" in rationale(api, trial)
    body = model.calls[0].body
    assert (body["stream"], body["shift"], body["format"]["type"]) == (False, False, "object")
    assert body["options"] == {"temperature": 0, "num_predict": 50}


@pytest.mark.parametrize("via", PROTOCOLS)
def test_neighbouring_turns_stay_apart(project, provider, via):
    model = provider.model(lambda call: "yes")
    turns = [{"role": "user", "content": text} for text in ("order 12", "34 items")]
    version = project.version([case("c000", content={"input": turns})])
    execute(project, version, {"model": model.settings(via)})
    assert model.calls[0].prompt == "order 12\n\n34 items"


@pytest.mark.parametrize("via", PROTOCOLS)
def test_the_judges_parts_are_joined_as_they_are(project, provider, via):
    model = provider.model()
    evaluate(project, model, ["a"], via, TWO_RUBRICS)
    assert all("</response>\n<policy>" in call.prompt for call in model.calls)


@pytest.mark.parametrize("via", ["local", "anthropic"])
def test_a_long_result_is_cached_once_for_all_its_rubrics(project, provider, via):
    async def caching(call):
        lookups.append(lookup := cache.look_up(call.body))
        await asyncio.sleep(0.05)
        cache.store(lookup)
        return YES

    cache, lookups, rubrics = PromptCache(), [], [{"key": f"r{n}"} for n in range(10)]
    evaluate(project, provider.model(caching), ["a" * 8000], via, rubrics)
    assert [bool(lookup.read) for lookup in lookups] == [False] + [True] * 9
    assert cache.tokens / cache.cost > 4


@pytest.mark.parametrize("via", ["local", "anthropic"])
@pytest.mark.parametrize(("status", "refusals"), [(400, 1), (422, 1), (500, 4)])
def test_a_server_that_refuses_breakpoints_is_asked_without(
    project, provider, via, status, refusals
):
    model = provider.model(
        lambda call: error(status, message="No.") if "cache" in str(call.body) else YES
    )
    for response in ("a" * 8000, "b" * 8000):
        trial = evaluate(project, model, [response], via, TWO_RUBRICS)
        assert trial["evaluation"]["state"] == "completed"
    assert len(model.calls) == 4 + refusals


def test_an_unknown_provider_is_refused_when_a_contribution_or_goal_is_made(api, project, provider):
    unknown, task = {"provider": "nowhere", "model": "m"}, Routing(api, provider)
    project.version(cases(1))
    contributions = f"{project.path}/benchmarks/main/contributions"
    for path, body, location in [
        (contributions, request([{"type": "chat"}], interviewer=unknown), "interviewer.provider"),
        (f"{task.version.path}/goals", task.request(proposer=unknown), "proposer.provider"),
    ]:
        (cause,) = api.refused(422, "POST", path, body)["errors"]
        assert (cause["code"], cause["location"]) == ("provider_not_configured", location)
