"""The two wire protocols: OpenAI's Chat Completions and Anthropic's Messages."""

from itertools import groupby
from typing import Any, Literal, NamedTuple, Protocol

from app.domain.models.providers import Chat, ProviderSettings


class Completion(NamedTuple):
    text: str
    ending: Literal["done", "cut_short", "refused"]
    input_tokens: int
    """Cached ones included."""
    output_tokens: int
    cache_read: int
    cache_write: int


class Wire(Protocol):
    def url(self, base_url: str | None) -> str: ...

    def headers(self, key: str | None) -> dict[str, str]: ...

    def request(self, chat: Chat, settings: ProviderSettings) -> dict[str, Any]: ...

    def read(self, answer: Any) -> Completion: ...


def _count(usage: Any, name: str) -> int:
    """Servers leave out counts, or send null for them."""
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if type(count) is int and 0 <= count < 10**9 else 0


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


class OpenAI:
    def url(self, base_url: str | None) -> str:
        return f"{base_url or 'https://api.openai.com/v1'}/chat/completions"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"authorization": f"Bearer {key}"} if key else {}

    def request(self, chat: Chat, settings: ProviderSettings) -> dict[str, Any]:
        messages = [{"role": "system", "content": chat.system}] if chat.system else []
        for role, parts in groupby(chat.messages, key=lambda message: message.role):
            messages.append({"role": role, "content": "".join(part.text for part in parts)})
        formats = {
            "json_schema": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": chat.schema},
            },
            "json_object": {"type": "json_object"},
        }
        # OpenAI's reasoning models refuse `max_tokens`, while Ollama knows no other name.
        is_openai = settings.base_url is None or settings.base_url.host == "api.openai.com"
        field = settings.max_tokens_field or (
            "max_completion_tokens" if is_openai else "max_tokens"
        )
        return _given(
            model=chat.model,
            messages=messages,
            response_format=formats.get(settings.structured_output) if chat.schema else None,
            temperature=chat.temperature,
            **{field: chat.max_tokens},
        )

    def read(self, answer: Any) -> Completion:
        choice, usage = answer["choices"][0], answer.get("usage") or {}
        message, reason = choice["message"], choice.get("finish_reason")
        content = message.get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        refused = message.get("refusal") or reason == "content_filter"
        cached = usage.get("prompt_tokens_details")
        return Completion(
            text="" + content,
            ending="cut_short" if reason == "length" else "refused" if refused else "done",
            input_tokens=_count(usage, "prompt_tokens"),
            output_tokens=_count(usage, "completion_tokens"),
            cache_read=_count(cached, "cached_tokens"),
            cache_write=_count(cached, "cache_write_tokens"),
        )


class Anthropic:
    # The API requires a limit.
    DEFAULT_MAX_TOKENS = 4096

    def url(self, base_url: str | None) -> str:
        return f"{(base_url or 'https://api.anthropic.com').removesuffix('/v1')}/v1/messages"

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def request(self, chat: Chat, settings: ProviderSettings) -> dict[str, Any]:
        messages = [
            {
                "role": role,
                "content": [
                    {"type": "text", "text": part.text}
                    | ({"cache_control": {"type": "ephemeral"}} if part.cache else {})
                    for part in parts
                ],
            }
            for role, parts in groupby(chat.messages, key=lambda message: message.role)
        ]
        structured = chat.schema and settings.structured_output == "json_schema"
        output = {"format": {"type": "json_schema", "schema": chat.schema}}
        return _given(
            model=chat.model,
            max_tokens=chat.max_tokens or self.DEFAULT_MAX_TOKENS,
            system=chat.system,
            messages=messages,
            output_config=output if structured else None,
            temperature=chat.temperature,
        )

    def read(self, answer: Any) -> Completion:
        reason, usage = answer.get("stop_reason"), answer.get("usage")
        cut_short = reason in ("max_tokens", "model_context_window_exceeded")
        read = _count(usage, "cache_read_input_tokens")
        written = _count(usage, "cache_creation_input_tokens")
        return Completion(
            # Thinking blocks may come first.
            text="".join(block["text"] for block in answer["content"] if block["type"] == "text"),
            ending="cut_short" if cut_short else "refused" if reason == "refusal" else "done",
            input_tokens=_count(usage, "input_tokens") + read + written,
            output_tokens=_count(usage, "output_tokens"),
            cache_read=read,
            cache_write=written,
        )


WIRES: dict[str, Wire] = {"openai": OpenAI(), "anthropic": Anthropic()}
