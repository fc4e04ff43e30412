"""Trying a provider with one short question to the judge.

The call belongs to no Project and must not be retried, so it does not go through a Meter.
"""

import asyncio
from collections.abc import Sequence
from contextlib import AsyncExitStack

from app.adapters.providers.client import ProviderClient
from app.cli import output
from app.cli.doctor.findings import Finding, Status
from app.domain.benchmarks.versions import JudgeSettings
from app.domain.evaluation.judge_prompt import Question, quote_each
from app.domain.evaluation.verdicts import parse_verdict
from app.domain.models.providers import (
    Blocked,
    CallFailed,
    ProviderSettings,
    Receipt,
    Rejected,
    Throttled,
    Transient,
    Unreachable,
    Unreadable,
)

_QUESTION = Question(
    quote_each({"input": "What is the capital of France?", "response": "It is Paris."}),
    quote_each({"criterion": "The response names Paris."}),
)
_MODELS_NAMED = 5


async def try_provider(
    name: str, settings: ProviderSettings, judge: JudgeSettings | None, seconds: float
) -> Finding:
    """With no judge to try, the provider is asked for its models, in case it has only one."""
    status: Status = "fault"
    async with AsyncExitStack() as stack:
        try:
            client = ProviderClient(settings)
            stack.push_async_callback(client.close)
            async with asyncio.timeout(seconds):
                status, message = await _try(client, name, judge)
        except TimeoutError:
            message = (
                f"No answer came in {seconds:g} s. Check its `base_url` and any firewall or, for "
                "a slow model, raise --timeout."
            )
        except (Blocked, CallFailed) as fault:
            message = _explained(fault)
    return Finding(f"provider {name}", status, message)


async def _try(
    client: ProviderClient, name: str, judge: JudgeSettings | None
) -> tuple[Status, str]:
    if judge is None:
        if len(models := await _models(client, name)) != 1:
            return "untried", _choose_among(name, models)
        judge = JudgeSettings.model_construct(provider=name, model=models[0])
    output.note(f"Making one short call to {name}/{judge.model}, which the provider may bill.")
    receipt = Receipt()
    verdict = parse_verdict(await client.complete(_QUESTION.chat(judge), receipt))
    spent = receipt.spending
    took = f"{spent.seconds:.1f} s, {spent.input_tokens + spent.output_tokens:,} tokens"
    if not verdict.met:
        doubt = "Measure its agreement with people before you rely on it."
        return "note", f"{judge.model} gave the wrong verdict on an easy example ({took}). {doubt}"
    return "ok", f"{judge.model} gave a verdict that could be read ({took})."


async def _models(client: ProviderClient, name: str) -> list[str]:
    try:
        return await client.list_models(name)
    except Rejected as rejected:
        # A server may have no list, and a key that can call models may not be allowed to read it.
        if "refused its API key" in str(rejected.if_general):
            raise
        return []


def _choose_among(name: str, models: Sequence[str]) -> str:
    offered = ", ".join(models[:_MODELS_NAMED]) + (" and more" if models[_MODELS_NAMED:] else "")
    state = f"It offers {offered}" if models else "Something answers there, but lists no models"
    return f"{state}. Name one to try, with --model {name}/MODEL."


def _explained(fault: Blocked | CallFailed) -> str:
    match fault:
        case Rejected():
            # The request is as plain as any, so what it meets every request would.
            return _explained(fault.if_general)
        case Blocked() if "refused its API key" in str(fault):
            advice = "Correct its `api_key` in TRIALBOOK_PROVIDERS."
            return f"{str(fault).partition(' Ask the operator')[0]} {advice}"
        case Unreachable():
            return f"{fault} Check that it is running, and its `base_url` in TRIALBOOK_PROVIDERS."
        case Throttled():
            return f"{fault} It is rate limited. Try again later, or lower its `concurrency`."
        case Transient():
            return f"{fault} If it stays so, check its `kind` and `base_url`, and its own log."
        case Unreadable():
            return (
                f"It answers, but not with a verdict. {fault} Set `structured_output` to "
                "`json_schema` if the server supports that, or choose a stronger model."
            )
    return str(fault)
