import json

import pytest

from tests.support.files import jsonl, refusal, results

CALL = {"id": "c", "type": "function", "function": {"name": "look", "arguments": "{}"}}


def chat(ending="stop", choices=1, **message):
    choice = {"message": {"role": "assistant", "content": None} | message, "finish_reason": ending}
    usage = {"prompt_tokens": 7, "completion_tokens": 3}
    return {
        "id": "chatcmpl-1",
        "object": "chat.completion",
        "choices": [choice] * choices,
        "usage": usage,
    }


def said(text, **more):
    return {"type": "message", "content": [{"type": "output_text", "text": text}]} | more


def responses(*output, status="completed", **more):
    usage = {"input_tokens": 7, "output_tokens": 3}
    return {"object": "response", "status": status, "output": list(output), "usage": usage} | more


def claude(*content, ending="end_turn"):
    usage = {"input_tokens": 2, "cache_read_input_tokens": 5, "output_tokens": 3}
    return {"role": "assistant", "content": list(content), "stop_reason": ending, "usage": usage}


TEXT, THINKING = {"type": "text", "text": "Paris"}, {"type": "thinking", "thinking": "Lyon?"}
PARTS = {"role": "model", "parts": [{"text": "Lyon?", "thought": True}, {"text": "Paris"}]}
OLLAMA = {"model": "m", "created_at": "", "done": True, "prompt_eval_count": 7, "eval_count": 3}
ANSWERS = {
    "chat": chat(content="Paris"),
    "refusal": chat(refusal="Paris"),
    "cut off": chat("length", content="Paris"),
    "mistral": chat(content=[THINKING, TEXT]),
    "responses": responses({"type": "reasoning"}, said("Lyon?", phase="commentary"), said("Paris")),
    "anthropic": claude(THINKING, TEXT),
    "gemini": {
        "candidates": [{"content": PARTS, "finishReason": "STOP"}],
        "usageMetadata": {
            "promptTokenCount": 7,
            "candidatesTokenCount": 1,
            "thoughtsTokenCount": 2,
        },
    },
    "gemini sdk": {
        "candidates": [{"content": PARTS, "finish_reason": "STOP"}],
        "usage_metadata": {"prompt_token_count": 7, "candidates_token_count": 3},
    },
    "converse": {
        "output": {"message": {"content": [{"reasoningContent": {}}, {"text": "Paris"}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 7, "outputTokens": 3},
    },
    "nova": {
        "output": {"message": {"content": [{"text": "Paris"}]}},
        "stopReason": "end_turn",
        "usage": {"inputTokens": 2, "cacheReadInputTokenCount": 5, "outputTokens": 3},
    },
    "ollama chat": OLLAMA | {"message": {"role": "assistant", "content": "Paris"}},
    "ollama": OLLAMA | {"response": "Paris", "thinking": "Lyon?"},
    "titan": {"inputTextTokenCount": 7, "results": [{"outputText": "Paris", "tokenCount": 3}]},
}


def batched(body, status=200):
    response = {"status_code": status, "request_id": "r", "body": body}
    return {"id": "batch_req_1", "custom_id": "a", "response": response, "error": None}


def in_cell(value):
    return 'id,response\na,"' + json.dumps(value).replace('"', '""') + '"'


FORMS = {
    "column": lambda body: jsonl({"id": "a", "response": body}),
    "cell": in_cell,
    "row": lambda body: jsonl(body | {"key": "a"}),
    "openai": lambda body: jsonl(batched(body)),
    "no status": lambda body: jsonl({"id": "r", "custom_id": "a", "response": {"body": body}}),
    "openai cell": lambda body: in_cell(batched(body)["response"]),
    "anthropic": lambda body: jsonl(
        {"custom_id": "a", "result": {"type": "succeeded", "message": body}}
    ),
    "bedrock": lambda body: jsonl({"recordId": "a", "modelInput": {}, "modelOutput": body}),
    "vertex": lambda body: jsonl(
        {"key": "a", "status": "", "request": {"contents": []}, "response": body}
    ),
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("kind", ANSWERS)
def test_the_message_is_the_response_with_its_usage(kind, form):
    (read,) = results(FORMS[form](ANSWERS[kind]))
    assert (read["case_key"], read["response"]) == ("a", "Paris")
    assert read["usage"] == {"input_tokens": 7, "output_tokens": 3}


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        (batched({"error": {"message": "Bad Paris"}}, 400), "Status 400: Bad Paris"),
        (batched(None) | {"response": None, "error": {"message": "Expired"}}, "Expired"),
        ({"custom_id": "a", "result": {"type": "expired"}}, "expired"),
        ({"custom_id": "a", "result": {"type": "canceled"}}, "canceled"),
        (
            {
                "custom_id": "a",
                "result": {"type": "errored", "error": {"error": {"message": "No"}}},
            },
            "No",
        ),
        ({"recordId": "a", "modelInput": {}, "error": {"errorMessage": "Bad"}}, "Bad"),
        ({"key": "a", "request": {"contents": []}, "status": "Bad", "response": {}}, "Bad"),
        ({"key": "a", "response": {"promptFeedback": {"blockReason": "SAFETY"}}}, "SAFETY"),
        ({"key": "a", "response": {"candidates": [{"finishReason": "RECITATION"}]}}, "RECITATION"),
        ({"custom_id": "a", "request": {"anthropic_version": ""}, "status": "Bad"}, "Bad"),
        ({"key": "a", "request": '{"contents": []}', "status": "Bad", "response": "{}"}, "Bad"),
        (
            {
                "key": "a",
                "response": {"usageMetadata": {"promptTokenCount": 3}, "modelVersion": ""},
            },
            "empty",
        ),
        ({"key": "a", "response": {"object": "error", "message": "Long", "type": ""}}, "Long"),
        (
            {
                "key": "a",
                "response": {"error": {"code": 8, "message": "Quota", "status": "", "details": []}},
            },
            "Quota",
        ),
        (batched(chat([])), "empty"),
        (batched(chat("content_filter")), "content_filter"),
        (batched(chat("error", content="Par")), "error"),
        (batched(claude(THINKING, ending="max_tokens")), "max_tokens"),
        (batched(responses(said("Par"), status="cancelled")), "cancelled"),
    ],
)
def test_a_request_with_no_answer_is_a_failure(row, cause):
    (read,) = results(jsonl(row))
    assert cause in read["failure"]["message"]
    assert (read["case_key"], "response" in read) == ("a", False)


def test_a_status_in_a_table_is_a_failure_only_as_vertex_writes_it():
    table = 'key,request,status,response\na,"{""contents"": []}",%s\n'
    assert results(table % "Bad,{}")[0]["failure"] == {"message": "Bad"}
    assert results(table % "ok,Paris")[0]["response"] == "Paris"


def test_a_tool_call_is_in_the_trajectory_and_not_in_the_response():
    (read,) = results(jsonl(batched(chat("tool_calls", tool_calls=[CALL]))))
    assert (read["response"], read["trajectory"][0]["tool_calls"]) == ("", [CALL])


def test_one_of_several_choices_must_be_named():
    data = jsonl(batched(chat(choices=2, content="Paris")), batched({}, 500))
    assert refusal(results, data) == ("line 1", "several_choices")
    answered, failed = results(data, response_column="response.body.choices[1]")
    assert (answered["response"], "failure" in failed) == ("Paris", True)


def test_an_envelope_that_is_not_understood_is_never_the_response():
    printed = "id,response\na,ChatCompletion(id='chatcmpl-1')"
    assert refusal(results, printed) == ("row 2", "unknown_completion")
    for body in ({"text": "Paris"}, chat(content=[7])):
        assert refusal(results, jsonl(batched(body))) == ("line 1", "unknown_completion")


def test_a_programs_own_json_stays_whole_and_so_does_a_completion_on_request():
    for own in ({"choices": ["a", "b"]}, {"error": "none"}, {"candidates": [{"name": "Ann"}]}):
        assert results(jsonl({"id": 1, "response": own}))[0]["response"] == own
    data = FORMS["column"](ANSWERS["chat"])
    assert results(data, raw_responses=True)[0]["response"] == ANSWERS["chat"]


def test_a_named_column_is_read_from_rows_that_resemble_completions():
    data = jsonl({"id": "a", "generation": "Paris", "stop_reason": "stop"})
    assert results(data, response_column="generation")[0]["response"] == "Paris"
