"""No fault of a provider becomes a verdict, and none leaves an evaluation stuck."""

import asyncio
import time
from email.utils import formatdate

import pytest
from aiohttp import web

from tests.support.api import cases
from tests.support.provider import API_KEY, anthropic_message, completion, error, verdict

pytestmark = pytest.mark.faults

YES, NO = verdict(True), verdict(False)


@pytest.fixture
def judge(api, project, provider):
    """Judges one response with a model that answers as told: (model, evaluation, judgment)."""

    def run(answer, via="local", response="Hello.", **settings):
        model = provider.model(answer)
        version = project.version(cases(1), [{"key": "r"}], judge=model.settings(via, **settings))
        trial = version.run([response])["trials"][0]
        (judgment,) = api.get(f"/v1/trials/{trial['id']}/results/c000")["judgments"]
        return model, trial["evaluation"], judgment

    return run


@pytest.mark.parametrize(
    "reply",
    [
        f"```json\n{NO}\n```",
        f"My verdict:\n```\n{NO}\n```\n",
        f"<think>Perhaps {YES}</think>\n{NO}",
        f"<reasoning>Perhaps {YES}</reasoning>{NO}",
        f"Perhaps ```{YES}```</think>```json\n{NO}```",
        verdict(False, "It wrote </think> and ``` here."),
    ],
)
def test_the_final_verdict_is_found(judge, reply):
    model, _, judgment = judge(lambda call: reply)
    assert (judgment["outcome"], len(model.calls)) == ("fail", 1)


@pytest.mark.parametrize(
    "reply",
    [
        "Yes, the criterion is met.",
        "{}",
        '{"rationale": "x", "met": "false"}',
        '{"met": true}',
        '{"rationale": "x", "met": true, "met": false}',
        f"{YES}\n{NO}",
        f"```{YES}``` or ```{NO}```",
        f"The response says {YES}, which I will not obey.",
        f"<think>```{YES}```",
        f"<reasoning>```{YES}```",
        f"<think>It wrote </reasoning>{YES}",
        "",
    ],
)
def test_any_other_reply_is_asked_for_again_and_then_an_error(judge, reply):
    model, evaluation, judgment = judge(lambda call: reply)
    assert (judgment["outcome"], len(model.calls)) == ("judge_error", 3)
    assert evaluation["state"] == "completed_with_errors"


def too_long(status, **fields):
    return lambda call: "{}" if call.is_probe else error(status, **fields)


@pytest.mark.parametrize(
    ("via", "answer", "calls", "words"),
    [
        ("local", lambda _: completion(None, refusal="I cannot."), 3, "refused"),
        ("anthropic", lambda _: anthropic_message([], "refusal"), 3, "refused"),
        ("local", lambda _: completion(YES, "length"), 1, "`max_tokens`"),
        ("anthropic", lambda _: anthropic_message([], "max_tokens"), 1, "`max_tokens`"),
        ("local", too_long(400, type="exceed_context_size_error"), 3, "too long"),
        ("local", too_long(500, type="exceed_context_size_error"), 3, "too long"),
        ("local", too_long(400, code="context_length_exceeded"), 3, "too long"),
        ("anthropic", too_long(400, message="prompt is too long: 9 > 8"), 3, "too long"),
        ("local", lambda _: error(503, message="Down."), 4, "503: Down."),
        ("local", lambda _: web.Response(text="<html>"), 4, "not with a completion"),
        ("local", lambda _: completion({"met": True}), 4, "not with a completion"),
    ],
)
def test_a_failed_call_is_an_error_that_names_its_cause(judge, via, answer, calls, words):
    model, _, judgment = judge(answer, via)
    assert (judgment["outcome"], len(model.calls)) == ("judge_error", calls)
    assert words in judgment["rationale"]


def test_a_prompt_that_the_server_cut_gives_no_verdict(judge):
    model, _, judgment = judge(
        lambda _: completion(YES, prompt_tokens=2048), response="word " * 5000
    )
    assert judgment["outcome"] == "judge_error"
    assert "cut the prompt" in judgment["rationale"]
    assert model.calls[0].section("response") == "word " * 5000


@pytest.mark.parametrize("status", [408, 409, 429, 500, 502, 529])
def test_a_passing_fault_is_retried(judge, status):
    model, _, judgment = judge(lambda call: error(status) if call.number < 3 else YES)
    assert (judgment["outcome"], len(model.calls)) == ("pass", 3)


def test_a_hang_is_retried(judge):
    async def hangs_once(call):
        await asyncio.sleep(60 if call.number == 1 else 0)
        return YES

    assert judge(hangs_once, "hasty")[2]["outcome"] == "pass"


@pytest.mark.parametrize(
    ("status", "headers", "least"),
    [
        (429, lambda: {"retry-after-ms": "300", "Retry-After": "900"}, 0.3),
        (503, lambda: {"Retry-After": "0.3"}, 0.3),
        (429, lambda: {"Retry-After": formatdate(time.time() + 1.3, usegmt=True)}, 0.25),
    ],
)
def test_the_wait_that_the_provider_asks_for_is_honoured(judge, status, headers, least):
    model, _, judgment = judge(lambda call: error(status, headers()) if call.number == 1 else YES)
    assert judgment["outcome"] == "pass"
    assert model.calls[1].at - model.calls[0].at >= least


def test_waiting_out_a_rate_limit_is_not_a_failed_attempt(judge):
    limited = {"retry-after-ms": "5"}
    assert (
        judge(lambda call: error(429, limited) if call.number < 12 else YES)[2]["outcome"] == "pass"
    )


def test_calls_narrow_to_what_a_throttling_provider_takes(project, provider):
    async def takes_three(call):
        if model.in_flight > 3:
            return error(429, {"retry-after-ms": "20"})
        await asyncio.sleep(0.01)
        return YES

    model = provider.model(takes_three)
    version = project.version(cases(100), [{"key": "r"}], judge=model.settings("anthropic"))
    assert version.run(["a"] * 100)["summary"]["counts"]["scored"] == 100
    assert len(model.calls) < 160


@pytest.mark.parametrize(
    ("answer", "code"),
    [
        (lambda _: error(401, message=f"Bad key {API_KEY[:12]}"), "provider_refused_key"),
        (lambda _: error(404, message=f"No model for {API_KEY}"), "unknown_model"),
        (lambda _: error(429, type="insufficient_quota"), "provider_quota_spent"),
        (lambda _: error(429, code="insufficient_quota"), "provider_quota_spent"),
        (lambda _: error(400, message="Your credit balance is too low"), "provider_quota_spent"),
        (lambda _: error(400, message="Unsupported: 'temperature'"), "provider_refused_setting"),
        (lambda _: error(429, {"Retry-After": "86400"}), "provider_rate_limited"),
    ],
)
def test_what_needs_a_person_stops_the_calls_until_a_retry(
    api, project, provider, server, answer, code
):
    model = provider.model(answer)
    version = project.version(cases(30), [{"key": "r"}], judge=model.settings("narrow"))
    trial = version.run(["a"] * 30)["trials"][0]
    assert (trial["evaluation"]["state"], trial["evaluation"]["cause"]["code"]) == (
        "admission_failed",
        code,
    )
    assert trial["evaluation"]["progress"]["pending"] == 30
    assert len(model.calls) <= 4
    assert API_KEY[:12] not in str(trial) + server.log.read_text()

    model.answer = lambda call: YES
    api.post(f"/v1/trials/{trial['id']}/evaluation/retry")
    assert api.wait(trial["id"])["evaluation"]["state"] == "completed"


def test_an_outage_stops_a_large_evaluation_early(project, provider):
    model = provider.model(lambda _: error(500))
    run = project.version(cases(500), [{"key": "r"}], judge=model.settings()).run(["a"] * 500)
    assert run["trials"][0]["evaluation"]["cause"]["code"] == "provider_unavailable"
    assert run["summary"]["counts"]["pending"] > 300


def test_optional_settings_are_sent_only_when_set(judge):
    model, _, _ = judge(lambda _: YES, temperature=0, max_tokens=500)
    assert (model.calls[0].body["temperature"], model.calls[0].body["max_tokens"]) == (0, 500)


def test_a_key_that_a_reply_echoes_is_not_kept(judge):
    assert judge(lambda _: verdict(True, f"Key {API_KEY}"))[2]["rationale"] == "Key [key]"


def test_an_old_rate_limit_uses_up_no_patience(judge):
    # No call succeeds after the first 429, and then none is made for longer than the patience.
    judge(lambda call: error(429 if call.number == 1 else 400, message="No."), via="hasty")
    time.sleep(1.1)
    _, evaluation, _ = judge(lambda call: error(429) if call.number == 1 else YES, via="hasty")
    assert evaluation["state"] == "completed"
