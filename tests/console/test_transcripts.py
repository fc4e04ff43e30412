"""Calls are shown with their own results, and nothing that was not understood is dropped."""

import json

import pytest

from app.console.transcripts import transcript_of
from tests.support.data import public_data


def exchanges(trajectory):
    turns = transcript_of(trajectory, 10**6).turns
    return [(e.name, e.call and e.call.arguments, e.result) for t in turns for e in t.exchanges]


def openai(city):
    function = {"name": "weather", "arguments": json.dumps({"city": city})}
    return {"id": city, "type": "function", "function": function}


def anthropic(city):
    return {"type": "tool_use", "id": city, "name": "weather", "input": {"city": city}}


def responses(city):
    return openai(city)["function"] | {"type": "function_call", "id": "item", "call_id": city}


@pytest.mark.parametrize(
    "trajectory",
    [
        [
            {"role": "assistant", "content": None, "tool_calls": [openai("Oslo"), openai("Rome")]},
            {"role": "tool", "tool_call_id": "Rome", "content": "sun"},
            {"role": "tool", "tool_call_id": "Oslo", "content": '{"sky": "snow"}'},
        ],
        [
            {"role": "assistant", "content": [anthropic("Oslo"), anthropic("Rome")]},
            {
                "role": "user",
                "content": [
                    {"type": "tool_result", "tool_use_id": "Rome", "content": "sun"},
                    {"type": "tool_result", "tool_use_id": "Oslo", "content": '{"sky": "snow"}'},
                ],
            },
        ],
        [
            responses("Oslo"),
            responses("Rome"),
            {"type": "function_call_output", "call_id": "Rome", "output": "sun"},
            {"type": "function_call_output", "call_id": "Oslo", "output": {"sky": "snow"}},
        ],
        [
            {"name": "weather", "arguments": {"city": "Oslo"}, "result": {"sky": "snow"}},
            {"name": "weather", "arguments": {"city": "Rome"}, "result": "sun"},
        ],
    ],
)
def test_each_result_goes_to_its_own_call(trajectory):
    assert exchanges(trajectory) == [
        ("weather", {"city": "Oslo"}, {"sky": "snow"}),
        ("weather", {"city": "Rome"}, "sun"),
    ]


def test_a_result_that_could_be_either_calls_is_shown_apart():
    calls = [{"name": "roll", "arguments": {"sides": n}} for n in (6, 20)]
    assert exchanges([*calls, {"role": "tool", "name": "roll", "content": "4"}]) == [
        ("roll", {"sides": 6}, None),
        ("roll", {"sides": 20}, None),
        ("roll", None, "4"),
    ]


def test_a_step_that_is_not_understood_is_shown_whole():
    steps = ["plain", 7, None, [], {"did": "something"}, {"role": "user", "content": {"a": 1}}]
    assert [turn.contents for turn in transcript_of(steps, 10**6).turns] == [[s] for s in steps]


def test_every_call_of_tau_bench_has_the_result_that_follows_it():
    rows = json.loads((public_data("tau-bench-airline") / "gpt-4o-airline.json").read_bytes())
    for row in rows:
        answers = [step for step in row["traj"] if step["role"] == "tool"]
        for (name, arguments, result), step in zip(exchanges(row["traj"]), answers, strict=True):
            assert (name, type(arguments)) == (step["name"], dict)
            assert result == step["content"] or result == json.loads(step["content"])


def setbacks(trajectory):
    turns = transcript_of(trajectory, 10**6).turns
    return [(e.name, e.setback, e.result) for turn in turns for e in turn.exchanges]


def vercel(state, **more):
    part = {"type": "tool-weather", "toolCallId": "1", "state": state, "input": {}} | more
    return {"role": "assistant", "parts": [part]}


def mcp(number, **answer):
    call = {"method": "tools/call", "params": {"name": "weather", "arguments": {}}}
    return {"jsonrpc": "2.0", "id": number} | (answer or call)


DOWN = [{"type": "text", "text": "down"}]
TOOL_RESULT = {"type": "tool_result", "tool_use_id": "Oslo", "content": DOWN, "is_error": True}


@pytest.mark.parametrize(
    "trajectory",
    [
        [
            {"content": [{"toolUse": {"toolUseId": "1", "name": "weather", "input": {}}}]},
            {"content": [{"toolResult": {"toolUseId": "1", "status": "error", "content": DOWN}}]},
        ],
        [anthropic("Oslo"), {"role": "user", "content": [TOOL_RESULT]}],
        [
            {"type": "ai", "tool_calls": [{"name": "weather", "args": {}, "id": "1"}]},
            {"type": "tool", "tool_call_id": "1", "content": "down", "status": "error"},
        ],
        [vercel("output-error", errorText="down")],
        [mcp(0), mcp(0, result={"content": DOWN, "isError": True})],
    ],
)
def test_a_failed_call_is_marked_and_has_its_message(trajectory):
    assert setbacks(trajectory) == [("weather", "failed", "down")]


def test_a_call_that_is_withheld_is_shown_as_that():
    steps = [vercel("output-denied"), vercel("approval-requested")]
    assert setbacks(steps) == [("weather", "denied", None), ("weather", "waiting", None)]


def test_mcp_answers_go_to_the_calls_with_their_ids():
    error = {"code": -32602, "message": "No."}
    answers = [mcp(2, error=error), mcp(1, result={"content": DOWN, "isError": False})]
    assert setbacks([mcp(1), mcp(2), *answers]) == [
        ("weather", None, "down"),
        ("weather", "failed", error),
    ]
