"""A model provider's whole completion, read as the message and the usage that it holds."""

import re
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from pydantic.alias_generators import to_snake
from pydantic_core import to_json

from app.domain.files.measurements import count, is_measured
from app.domain.files.nested_cells import as_object
from app.domain.files.table import Row, bad_row
from app.domain.limits import Limits

# A reply that ends for another reason, with nothing said, was cut off or withheld.
_USUAL_ENDINGS = {"stop", "end_turn", "stop_sequence", "completed", "finish", "complete"}
_FAILED_ENDINGS = {"error", "failed", "cancelled", "queued", "in_progress"}
_ERROR_FIELDS = ({"message", "type", "param", "code"}, {"code", "message", "status"})
_MARKS = re.compile(
    r'"(request_id|choices|candidates|object|error|outputText|done|usageMetadata'
    r'|finish_reason|stop_?[rR]eason|block_?[rR]eason)"'
)
_PRINTED = re.compile(
    r"(Parsed)?(ChatCompletion\w*|Completion|Response|Message)(\[\w+\])?\(id='"
    r"|GenerateContentResponse\(|\{'id': '(chatcmpl-|msg_|resp_)|\{'status_code': \d+, 'request_id'"
    r"|\[\{('finish_reason': '\w+', )?'index': 0, '(message|logprobs)'"
)


class Reply(NamedTuple):
    text: str = ""
    steps: list[Any] | None = None
    """The message as the provider wrote it, as a trajectory."""
    has_more: bool = False
    """Whether the message has more than text, such as thinking or a tool call."""
    acts: bool = False
    """Whether it calls a tool."""
    ending: str | None = None
    tokens: tuple[Any, Any, Any] = (None, None, None)
    error: Any = None


def result_of(completion: Row, *, is_whole_exchange: bool) -> Row | None:
    """Give a result's fields for a completion, or None if the object is no completion."""
    if (read := _reader(completion)) is None:
        return None
    try:
        reply = read(completion)
        ending = (reply.ending or "").lower()
    except (AttributeError, LookupError, TypeError):
        raise not_understood() from None
    result: Row = {}
    if reply.error or ending in _FAILED_ENDINGS:
        result["failure"] = {"message": error_message(reply.error or f"It ended as {ending}.")}
    elif not (reply.text or reply.acts) and ending not in _USUAL_ENDINGS:
        why = f"It ended as {reply.ending}." if ending else "The completion is empty."
        result["failure"] = {"message": f"The model gave no answer. {why}"}
    else:
        result["response"] = reply.text
    # A lone completion may be an agent's last step, whose text says nothing of earlier calls.
    if reply.steps and (reply.has_more or is_whole_exchange):
        result["trajectory"] = reply.steps
    counts = zip(("input_tokens", "output_tokens", "total_tokens"), reply.tokens, strict=True)
    if usage := {name: count(n, name) for name, n in counts if is_measured(n)}:
        result["usage"] = usage
    model = completion.get("model") or _either(completion, "modelVersion")
    about = {"model": model, "finish_reason": reply.ending}
    if metadata := {name: value for name, value in about.items() if value}:
        result["metadata"] = metadata
    return result


def is_completion(value: Row) -> bool:
    return _reader(value) not in (None, _error, _lone_choice, _batch_response)


def object_in(text: str, limits: Limits) -> Row | None:
    """Parse a text that may be a completion's JSON, as a spreadsheet's cell holds one."""
    if _PRINTED.match(text):
        message = (
            "The response is a completion as Python prints it. Save the message's text, or the "
            "completion's `model_dump_json()`. To judge it as it is, use `raw_responses`."
        )
        raise bad_row("unknown_completion", message)
    return as_object(text, limits) if text[:1] == "{" and _MARKS.search(text) else None


def not_understood() -> Exception:
    message = (
        "The response is wrapped in a form that is not known. Give the path to the answer, such "
        "as response.body.text, with `response_column`."
    )
    return bad_row("unknown_completion", message)


def error_message(error: Any) -> str:
    """Find the message in an error, which providers nest to different depths."""
    match error:
        case {"message": str(message)} | {"errorMessage": str(message)} | str(message):
            return message
        case {"error": inner} if inner:
            return error_message(inner)
    return to_json(error).decode()


def status_error(response: Row) -> str | None:
    status = response.get("status_code")
    has_failed = status is not None and not str(status).startswith("2")
    return f"Status {status}: {error_message(response['body'])}" if has_failed else None


def _reader(value: Row) -> Callable[[Row], Reply] | None:
    match value:
        case (
            {"object": "chat.completion" | "text_completion", "choices": list()}
            | {"choices": [{"message": {"role": _}} | {"finish_reason": _}, *_]}
            | {"choices": [{"message": dict()}, *_], "usage": _}
        ):
            return _chat
        case {"object": "response", "output": list()}:
            return _responses
        case {"role": "assistant", "content": list(), "stop_reason": _}:
            return _anthropic
        case (
            {"candidates": [{"content": {"parts": _}} | {"finishReason": _}, *_]}
            | {"candidates": [{"finish_reason": _, "content": _}, *_]}
            | {"usageMetadata": {"promptTokenCount": _}, "modelVersion": _}
            | {"promptFeedback": {"blockReason": _}}
            | {"prompt_feedback": {"block_reason": _}}
        ):
            return _gemini
        case {"output": {"message": dict()}, "stopReason": _}:
            return _converse
        case (
            {"results": [{"outputText": _}, *_], "inputTextTokenCount": _}
            | {"generation": str(), "stop_reason": _}
            | {"outputs": [{"text": _, "stop_reason": _}, *_]}
        ):
            return _bedrock_text
        case (
            {"message": {"role": "assistant"}, "finish_reason": _}
            | {"content": {"parts": _}, "finishReason": _}
            | {"content": {"parts": _}, "finish_reason": _}
        ):
            return _lone_choice
        case {"model": _, "created_at": _, "done": _} if value.keys() & {"message", "response"}:
            return _ollama
        case {"status_code": _, "request_id": _, "body": _}:
            return _batch_response
        case {"type": "error", "error": {"type": _, "message": _}}:
            return _error
        case {"object": "error", "message": _, "type": _}:
            return _error
        case {"error": dict(error)} if len(value) == 1 and any(
            error.keys() >= fields for fields in _ERROR_FIELDS
        ):
            return _error
    return None


def _only(choices: list[Any], name: str) -> Any:
    if len(choices) > 1:
        message = (
            f"The completion has {len(choices)} {name}. Give the path to one, such as "
            f"response.body.{name}[0], with `response_column`, and make a Trial of each."
        )
        raise bad_row("several_choices", message)
    return choices[0] if choices else {}


def _sum(*counts: Any) -> Any:
    given = [number for number in counts if number is not None]
    return sum(given) if given else None


_snake_case = cache(to_snake)


def _either(fields: Row, name: str) -> Any:
    """Read a field that Google's API spells in camel case, and its SDK in snake case."""
    return fields[name] if name in fields else fields.get(_snake_case(name))


def _error(body: Row) -> Reply:
    return Reply(error=body.get("error") or body)


def _batch_response(response: Row) -> Reply:
    """Read the `response` of OpenAI's batch results, as a table that was made of them has it."""
    if error := status_error(response):
        return Reply(error=error)
    if (read := _reader(response["body"])) is None:
        raise not_understood()
    return read(response["body"])


def _lone_choice(choice: Row) -> Reply:
    return (
        _chat({"choices": [choice]}) if "message" in choice else _gemini({"candidates": [choice]})
    )


def _chat(body: Row) -> Reply:
    """Read OpenAI's chat and text completions, and Mistral's, whose content can be chunks."""
    choice, usage = _only(body["choices"], "choices"), body.get("usage") or {}
    if "delta" in choice or choice.get("messages"):
        raise not_understood()
    message = choice.get("message") or {}
    content = message.get("content") or message.get("refusal") or choice.get("text") or ""
    text = content if isinstance(content, str) else _text_of(content)
    acts = bool(message.get("tool_calls") or message.get("function_call"))
    thinks = text is not content or message.get("reasoning_content") or message.get("reasoning")
    return Reply(
        text or (message.get("audio") or {}).get("transcript", ""),
        [message] if message else None,
        acts or bool(thinks),
        acts,
        choice.get("finish_reason"),
        (usage.get("prompt_tokens"), usage.get("completion_tokens"), usage.get("total_tokens")),
        body.get("error") or choice.get("error"),
    )


def _text_of(blocks: list[Row]) -> str:
    return "".join(block["text"] for block in blocks if block["type"] == "text")


def _responses(body: Row) -> Reply:
    items, usage = body["output"], body.get("usage") or {}
    messages = [item for item in items if item["type"] == "message"]
    answers = [message for message in messages if message.get("phase") != "commentary"]
    parts = (part for message in answers for part in message["content"])
    return Reply(
        "".join(part.get("text") or part.get("refusal") or "" for part in parts),
        items,
        len(answers) < len(items),
        any(item["type"].endswith("_call") for item in items) and body.get("status") == "completed",
        (body.get("incomplete_details") or {}).get("reason") or body.get("status"),
        (usage.get("input_tokens"), usage.get("output_tokens"), usage.get("total_tokens")),
        body.get("error"),
    )


def _anthropic(body: Row) -> Reply:
    blocks, usage = body["content"], body.get("usage") or {}
    kinds = {block["type"] for block in blocks}
    # Its count of input tokens leaves out those of the cache.
    inputs = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")
    return Reply(
        _text_of(blocks),
        [{"role": "assistant", "content": blocks}],
        bool(kinds - {"text"}),
        "tool_use" in kinds,
        body["stop_reason"],
        (_sum(*map(usage.get, inputs)), usage.get("output_tokens"), None),
    )


def _gemini(body: Row) -> Reply:
    candidate = _only(body.get("candidates") or [], "candidates")
    parts = (candidate.get("content") or {}).get("parts") or []
    texts = [part["text"] for part in parts if part.get("text") and not part.get("thought")]
    blocked = _either(_either(body, "promptFeedback") or {}, "blockReason")
    usage = _either(body, "usageMetadata") or {}
    return Reply(
        "".join(texts),
        [candidate["content"]] if parts else None,
        len(texts) < len(parts),
        any(_either(part, "functionCall") for part in parts),
        _either(candidate, "finishReason"),
        (
            _sum(_either(usage, "promptTokenCount"), _either(usage, "toolUsePromptTokenCount")),
            _sum(_either(usage, "candidatesTokenCount"), _either(usage, "thoughtsTokenCount")),
            _either(usage, "totalTokenCount"),
        ),
        blocked and f"The prompt was blocked: {blocked}.",
    )


def _converse(body: Row) -> Reply:
    message, usage = body["output"]["message"], body.get("usage") or {}
    texts = [block["text"] for block in message["content"] if "text" in block]
    # Nova's own body has other names for the cache's counts, and Converse may give both.
    cached = (
        usage.get(f"cache{use}InputTokens", usage.get(f"cache{use}InputTokenCount"))
        for use in ("Read", "Write")
    )
    inputs = _sum(usage.get("inputTokens"), *cached)
    return Reply(
        "".join(texts),
        [message],
        len(texts) < len(message["content"]),
        any("toolUse" in block for block in message["content"]),
        body["stopReason"],
        (inputs, usage.get("outputTokens"), usage.get("totalTokens")),
    )


def _ollama(body: Row) -> Reply:
    if not body["done"]:
        raise not_understood()
    message = body.get("message") or {}
    acts = bool(message.get("tool_calls"))
    return Reply(
        message.get("content") or body.get("response") or "",
        [message] if message else None,
        acts or bool(message.get("thinking")),
        acts,
        body.get("done_reason"),
        (body.get("prompt_eval_count"), body.get("eval_count"), None),
    )


def _bedrock_text(body: Row) -> Reply:
    """Read the forms that Bedrock has for Llama, Mistral and Titan."""
    if "generation" in body:
        tokens = body.get("prompt_token_count"), body.get("generation_token_count"), None
        return Reply(body["generation"], ending=body["stop_reason"], tokens=tokens)
    if "outputs" in body:
        output = _only(body["outputs"], "outputs")
        return Reply(output["text"], ending=output["stop_reason"])
    output = _only(body["results"], "results")
    tokens = body["inputTextTokenCount"], output.get("tokenCount"), None
    return Reply(output["outputText"], ending=output.get("completionReason"), tokens=tokens)
