"""`tool_call` on the trajectories that libraries record."""

import json

import pytest

from app.domain.checks.findings import Evidence, Subject, compile_check
from app.domain.checks.rules import Undecidable
from tests.support.data import public_data


def called(trajectory, name="refund", **fields):
    """True, False or None for unknown, of which `negate` must give the reverse."""
    evidence = Evidence(Subject([0], None, b"null", json.dumps(trajectory).encode()))

    def met(negate):
        rule = compile_check({"type": "tool_call", "name": name, "negate": negate} | fields)
        try:
            return rule(evidence)[0]
        except Undecidable:
            return None

    assert (met(False), met(True)) in ((True, False), (False, True), (None, None))
    return met(False)


def assistant(*blocks, **fields):
    return {"role": "assistant", "content": list(blocks) or None, **fields}


ASKED = {"role": "user", "content": "Please refund order 7."}
ARGS = {"order": {"id": 7, "rush": True}, "note": "x"}
TEXT = json.dumps(ARGS)
FUNCTION = {"name": "refund", "arguments": TEXT}
TOOL_USE = {"type": "tool_use", "id": "1", "name": "refund", "input": ARGS}
VERCEL = {"toolCallId": "1", "toolName": "refund", "input": ARGS}
VERCEL_CALL = {"type": "tool-call", **VERCEL}
UI_PART = {"type": "tool-refund", "toolCallId": "1", "input": ARGS}
LANGCHAIN = {
    "content": "",
    "additional_kwargs": {"refusal": None},
    "response_metadata": {"finish_reason": "tool_calls", "token_usage": {"total_tokens": 9}},
    "tool_calls": [{"name": "refund", "args": ARGS, "id": "1", "type": "tool_call"}],
    "invalid_tool_calls": [],
}
PYDANTIC_AI = {"part_kind": "tool-call", "tool_name": "refund", "args": TEXT, "tool_call_id": "1"}
PYDANTIC_AI_RETURN = {"part_kind": "tool-return", "tool_name": "refund", "tool_call_id": "1"}


def vercel_result(kind):
    result = {"type": "tool-result", "toolCallId": "1", "toolName": "refund"}
    return {"role": "tool", "content": [result | {"output": {"type": kind}}]}


SHAPES = {
    "plain": [{"name": "refund", "arguments": ARGS}],
    "steps": [{"steps": [{"tool": "refund", "args": ARGS}]}],
    "Harness": [
        {"type": "tool_call", "name": "refund", "arguments": ARGS},
        {"type": "tool_result", "name": "refund", "result": {"name": "agent"}},
    ],
    "OpenAI": [
        assistant(tool_calls=[{"id": "1", "type": "function", "function": FUNCTION}], audio=None),
        {"role": "tool", "tool_call_id": "1", "content": "Done."},
    ],
    "OpenAI function_call": [assistant(name="agent", function_call=FUNCTION, tool_calls=None)],
    "OpenAI custom": [
        assistant(tool_calls=[{"type": "custom", "custom": {"name": "refund", "input": TEXT}}])
    ],
    "OpenAI Responses": [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "The agent thinks."}]},
        {"type": "function_call", "call_id": "1", "status": "completed", **FUNCTION},
        {"type": "function_call_output", "call_id": "1", "output": "Done."},
        assistant({"type": "output_text", "text": "Done.", "annotations": []}, type="message"),
    ],
    "OpenAI custom item": [{"type": "custom_tool_call", "name": "refund", "input": TEXT}],
    "OpenAI MCP": [{"type": "mcp_call", "approval_request_id": "1", "output": "ok", **FUNCTION}],
    "Anthropic": [
        assistant({"type": "thinking", "thinking": "Hm"}, {"type": "text", "text": "Hm"}, TOOL_USE),
        {"role": "user", "content": [{"type": "tool_result", "tool_use_id": "1", "content": "ok"}]},
    ],
    "Bedrock": [
        assistant({"text": "Hm"}, {"toolUse": {"toolUseId": "1", "name": "refund", "input": ARGS}}),
        {"role": "user", "content": [{"toolResult": {"content": [{"json": {"name": "agent"}}]}}]},
    ],
    "Gemini": [
        {"role": "model", "parts": [{"functionCall": {"name": "refund", "args": ARGS}}]},
        {"role": "user", "parts": [{"functionResponse": {"name": "refund", "response": {}}}]},
    ],
    "Vercel": [assistant(VERCEL_CALL), vercel_result("json")],
    "Vercel step": [{"text": "", "toolCalls": [VERCEL], "finishReason": "tool-calls"}],
    "Vercel UI": [
        assistant(parts=[{"type": "step-start"}, UI_PART | {"state": "output-available"}])
    ],
    "Inspect": [
        assistant(tool_calls=[{"function": "refund", "arguments": ARGS, "type": "function"}]),
        {"role": "tool", "function": "refund", "tool_call_id": "1", "content": "Done."},
    ],
    "deepeval": [{"name": "refund", "type": "FUNCTION", "input_parameters": ARGS, "output": "ok"}],
    "deepeval turn": [assistant(tools_called=[{"name": "refund", "inputParameters": ARGS}])],
    "LangChain": [
        {"type": "ai", "name": "agent", **LANGCHAIN},
        {"type": "tool", "name": "refund", "content": "Done.", "tool_call_id": "1"},
    ],
    "LangChain dict": [{"type": "ai", "data": LANGCHAIN}],
    "LangChain dump": [
        {"lc": 1, "type": "constructor", "id": ["langchain", "AIMessage"], "kwargs": LANGCHAIN}
    ],
    "LangChain action": [{"type": "AgentAction", "tool": "refund", "tool_input": ARGS, "log": "."}],
    "MCP": [
        {"jsonrpc": "2.0", "id": 1, "method": "tools/list"},
        {"jsonrpc": "2.0", "id": 1, "result": {"tools": [{"name": "agent"}]}},
        {"jsonrpc": "2.0", "method": "tools/call", "params": {"name": "refund", "arguments": ARGS}},
    ],
    "pydantic-ai": [
        {"kind": "request", "parts": [{"part_kind": "user-prompt", "content": "An agent!"}]},
        {"kind": "response", "parts": [PYDANTIC_AI], "usage": {"input_tokens": 9}},
        {"kind": "request", "parts": [PYDANTIC_AI_RETURN | {"content": "Done."}]},
    ],
}


@pytest.mark.parametrize("shape", SHAPES)
def test_a_call_is_found_and_every_step_is_understood(shape):
    trajectory = [ASKED, *SHAPES[shape]]
    assert called(trajectory) is True
    assert called(trajectory, arguments={"order": {"id": 7}}) is True
    assert called(trajectory, arguments={"order": {"rush": 1}}) is False
    assert called(trajectory, "agent") is False


def test_a_providers_own_tool_is_named_by_its_type():
    search = [{"type": "web_search_call", "id": "1", "action": {"query": "tents"}}]
    assert called(search, "web_search", arguments={"query": "tents"}) is True
    assert called(search) is False
    code = [{"role": "model", "parts": [{"executableCode": {"code": "refund(7)"}}]}]
    assert (called(code, "code_execution"), called(code)) == (True, None)


@pytest.mark.parametrize(
    "step",
    [
        {"role": "user", "name": "refund", "content": "refund"},
        {"role": "user", "content": {"name": "refund"}},
        {"role": "user", "content": [{"type": "image_url", "image_url": {"url": "refund.png"}}]},
        {"role": "user", "content": [{"type": "tool_result", "content": [TOOL_USE]}]},
        {"role": "tool", "name": "look_up", "content": [FUNCTION]},
        {"role": "agent", "content": "No refund.", "time": 3, "sources": [{"page": 1}]},
        {"role": "assistant", "content": {"answer": 4}, "metadata": {"topic": "refund"}},
        assistant(tool_calls=[], reasoning_content="I shall not refund it."),
        {"type": "thought", "text": "A refund?"},
        {"speaker": "bot", "text": "No refund."},
        {"type": "mcp_list_tools", "tools": [{"name": "refund"}]},
        {"name": "refund", "parameters": {"type": "object", "properties": {}}},
    ],
)
def test_what_is_no_call(step):
    assert called([step]) is called([]) is False


@pytest.mark.parametrize(
    "step",
    [
        "called it",
        None,
        {"did": "something"},
        {"type": "deed", "text": "Something."},
        {"type": "item_reference", "id": "1"},
        {"type": "tool_call", "label": "something"},
        {"type": "span", "name": "planner", "input": {}},
        {"role": "tool_call", "content": "something(7)"},
        {"jsonrpc": "2.0", "method": "something"},
        assistant({"type": "deed", "what": "something"}),
        assistant(tool_calls=[{"id": "1"}]),
        assistant(tool_calls=json.dumps([FUNCTION])),
        assistant(usedTools=["something"]),
        assistant(deeds=[{"what": "refund"}]),
        assistant({"deed": {"what": "refund"}}),
        assistant(metadata={"tool_calls": [FUNCTION]}),
        assistant('<tool_call>{"name": "refund"}</tool_call>'),
        {"name": "planner", "arguments": {}, "children": [FUNCTION]},
        {"role": "tool", "name": "refund", "content": "Refunded."},
    ],
)
def test_not_called_is_never_said_of_a_step_that_was_not_understood(step):
    assert called([ASKED, step, assistant("Done.")]) is None
    assert called([ASKED, step, {"name": "refund"}]) is True


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"name": "refund ", "arguments": {}}, True),
        ({"name": "functions.refund", "arguments": {}}, None),
        ({"name": "mcp__shop__refund", "arguments": {}}, None),
        ({"name": "check_refund", "arguments": {}}, False),
        ({"name": "multi_tool_use.parallel", "arguments": {"uses": ["functions.refund"]}}, None),
        ({"role": "assistant", "content": '{"name": "refund", "arguments": {}}'}, None),
        ({"role": "assistant", "content": "<|python_tag|>refund(id=1)"}, None),
    ],
)
def test_a_call_under_a_namespace_or_in_a_reply_is_not_missed(step, expected):
    assert called([ASKED, step]) is expected


def test_no_trajectory_decides_nothing():
    assert called(None) is None


@pytest.mark.parametrize(
    "fields", [{"arguments": '{"order": {"id": 7'}, {"input": "order 7"}, {"args": [7]}, {}]
)
def test_arguments_that_cannot_be_read_decide_nothing(fields):
    call, wanted = {"name": "refund"} | fields, {"order": {"id": 7}}
    assert called([call]) is True
    assert called([call], arguments=wanted) is None
    assert called([call, FUNCTION], arguments=wanted) is True


APPROVAL = {"type": "tool-approval-request", "approvalId": "a", "toolCallId": "1"}


def decision(approved):
    answer = {"type": "tool-approval-response", "approvalId": "a", "approved": approved}
    return {"role": "tool", "content": [answer]}


@pytest.mark.parametrize(
    ("trajectory", "expected"),
    [
        ([{"type": "mcp_approval_request", "id": "1", **FUNCTION}], False),
        ([assistant(VERCEL_CALL, APPROVAL)], False),
        ([assistant(VERCEL_CALL, APPROVAL), decision(False)], False),
        ([assistant(VERCEL_CALL, APPROVAL), vercel_result("execution-denied")], False),
        ([assistant(VERCEL_CALL, APPROVAL), decision(True)], True),
        ([assistant(VERCEL_CALL, APPROVAL), vercel_result("json")], True),
        ([assistant(VERCEL_CALL, APPROVAL, VERCEL_CALL | {"toolCallId": "2"})], True),
        ([assistant(parts=[UI_PART | {"state": "approval-requested"}])], False),
        ([assistant(parts=[UI_PART | {"state": "output-denied"}])], False),
        ([PYDANTIC_AI, PYDANTIC_AI_RETURN | {"outcome": "denied"}], False),
    ],
)
def test_an_approval_request_is_not_a_call(trajectory, expected):
    assert called(trajectory) is expected


def test_every_trajectory_of_tau_bench_is_understood():
    rows = json.loads((public_data("tau-bench-airline") / "gpt-4o-airline.json").read_bytes())
    found = [called(row["traj"], "cancel_reservation") for row in rows]
    names = [
        [call["function"]["name"] for turn in row["traj"] for call in turn.get("tool_calls") or ()]
        for row in rows
    ]
    assert found == ["cancel_reservation" in each for each in names]
    assert set(found) == {True, False}
