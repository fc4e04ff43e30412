"""The wire protocols: OpenAI's Chat Completions, Anthropic's Messages and Ollama's own."""

from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

import httpx

from app.domain.media.images import Image
from app.domain.models.providers import Chat, Message, ProviderSettings

_AZURE_HOSTS = (
    *(".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"),
    *(".api.cognitive.microsoft.com", ".openai.azure.us", ".openai.azure.cn"),
)
_OLLAMA_PORT = 11434


class Completion(NamedTuple):
    text: str
    finish_reason: str | None


class Tokens(NamedTuple):
    input: int
    """The number of prompt tokens, including cached ones."""
    output: int
    cache_read: int = 0
    cache_write: int = 0


def _endpoint(settings: ProviderSettings, default: str, path: str, *, drop: str = "") -> httpx.URL:
    """The base URL with `path` in place of any ending `drop`. Its query string stays."""
    base = httpx.URL(str(settings.base_url or default))
    stem = base.raw_path.decode().partition("?")[0].rstrip("/")
    return base.copy_with(path=stem.removesuffix(path).removesuffix(drop) + path)


def beside(url: httpx.URL, ending: str, other: str) -> httpx.URL:
    """The address of another endpoint of the same server. The query string stays."""
    return url.copy_with(path=url.raw_path.decode().partition("?")[0].removesuffix(ending) + other)


def _count(usage: Any, name: str) -> int:
    """Read a token count, or 0, since servers leave counts out or send null for them."""
    count = usage.get(name) if isinstance(usage, dict) else None
    return count if type(count) is int and 0 <= count < 10**9 else 0


def _given(**fields: Any) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _bearer(key: str | None) -> dict[str, str]:
    return {"authorization": f"Bearer {key}"} if key else {}


def _turns(chat: Chat) -> Iterator[tuple[str, list[Message]]]:
    """Join consecutive messages of one role, since some chat templates refuse two in a row."""
    for role, neighbours in groupby(chat.messages, key=lambda message: message.role):
        *leading, last = neighbours
        yield role, [*map(_set_apart, leading), last]


def _set_apart(part: Message) -> Message:
    runs_on = part.text and not part.text.endswith("\n")
    return part._replace(text=f"{part.text}\n\n") if runs_on else part


def _joined(parts: list[Message]) -> str:
    return "".join(part.text for part in parts)


def _blocks(
    parts: list[Message], image_block: Callable[[Image], dict[str, Any]], **mark: Any
) -> Iterator[dict[str, Any]]:
    for part in parts:
        if part.text or not part.image:
            yield {"type": "text", "text": part.text} | (mark if part.cache else {})
        if part.image:
            yield image_block(part.image)


def _openai_image(image: Image) -> dict[str, Any]:
    return {"type": "image_url", "image_url": {"url": image.url}}


def _anthropic_image(image: Image) -> dict[str, Any]:
    source = {"type": "base64", "media_type": image.media_type, "data": image.base64}
    return {"type": "image", "source": source}


def _system_turn(chat: Chat) -> list[dict[str, Any]]:
    return [{"role": "system", "content": chat.system}] if chat.system else []


class OpenAI:
    def __init__(self, settings: ProviderSettings) -> None:
        self._settings = settings
        self.url = _endpoint(settings, "https://api.openai.com/v1", "/chat/completions")
        self._is_azure = self.url.host.endswith(_AZURE_HOSTS) or "api-version" in self.url.params
        # OpenAI's reasoning models refuse `max_tokens`, while some servers know no other name.
        is_openai = self._is_azure or f".{self.url.host}".endswith(".api.openai.com")
        usual = "max_completion_tokens" if is_openai else "max_tokens"
        self._limit_field = settings.max_tokens_field or usual

    def headers(self, key: str | None) -> dict[str, str]:
        return {"api-key": key} if key and self._is_azure else _bearer(key)

    def request(self, chat: Chat) -> dict[str, Any]:
        messages = _system_turn(chat)
        for role, parts in _turns(chat):
            content = (
                [*_blocks(parts, _openai_image, prompt_cache_breakpoint={"mode": "explicit"})]
                if any(part.cache or part.image for part in parts)
                else _joined(parts)
            )
            messages.append({"role": role, "content": content})
        formats = {
            "json_schema": {
                "type": "json_schema",
                "json_schema": {"name": "answer", "strict": True, "schema": chat.schema},
            },
            "json_object": {"type": "json_object"},
        }
        return _given(
            model=chat.model,
            messages=messages,
            response_format=formats.get(self._settings.structured_output) if chat.schema else None,
            temperature=chat.temperature,
            **{self._limit_field: chat.max_tokens},
        )

    def read(self, answer: Any) -> Completion:
        choice = answer["choices"][0]
        # Gemini gives a filter's name after the reason, and no message.
        if str(reason := choice.get("finish_reason")).startswith("content_filter"):
            return Completion("", "content_filter")
        # OpenRouter may call a reply complete that its backend cut off.
        if str(choice.get("native_finish_reason")).lower() in ("length", "max_tokens"):
            reason = "length"
        content = choice["message"].get("content") or ""
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part["type"] == "text")
        return Completion("" + content, "refusal" if choice["message"].get("refusal") else reason)

    def tokens(self, answer: dict[str, Any]) -> Tokens:
        usage = answer.get("usage")
        cached = usage.get("prompt_tokens_details") if isinstance(usage, dict) else None
        prompt = _count(usage, "prompt_tokens")
        return Tokens(
            input=prompt,
            # Gemini's thinking is billed as output, but shows only in the total.
            output=max(_count(usage, "completion_tokens"), _count(usage, "total_tokens") - prompt),
            cache_read=_count(cached, "cached_tokens"),
            cache_write=_count(cached, "cache_write_tokens"),
        )


class Anthropic:
    # The API requires a limit.
    DEFAULT_MAX_TOKENS = 4096

    def __init__(self, settings: ProviderSettings) -> None:
        self._settings = settings
        self.url = _endpoint(settings, "https://api.anthropic.com", "/v1/messages", drop="/v1")

    def headers(self, key: str | None) -> dict[str, str]:
        return {"anthropic-version": "2023-06-01"} | ({"x-api-key": key} if key else {})

    def request(self, chat: Chat) -> dict[str, Any]:
        cached = {"type": "ephemeral"}
        messages = [
            {"role": role, "content": [*_blocks(parts, _anthropic_image, cache_control=cached)]}
            for role, parts in _turns(chat)
        ]
        structured = chat.schema and self._settings.structured_output == "json_schema"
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
        # Thinking blocks may come first.
        text = "".join(block["text"] for block in answer["content"] if block["type"] == "text")
        return Completion(text, answer.get("stop_reason"))

    def tokens(self, answer: dict[str, Any]) -> Tokens:
        usage = answer.get("usage")
        read = _count(usage, "cache_read_input_tokens")
        written = _count(usage, "cache_creation_input_tokens")
        prompt = _count(usage, "input_tokens") + read + written
        return Tokens(prompt, _count(usage, "output_tokens"), read, written)


class Ollama:
    def __init__(self, settings: ProviderSettings) -> None:
        self._settings = settings
        self.url = _endpoint(settings, f"http://127.0.0.1:{_OLLAMA_PORT}", "/api/chat", drop="/v1")

    def headers(self, key: str | None) -> dict[str, str]:
        return _bearer(key)

    def request(self, chat: Chat) -> dict[str, Any]:
        turns = []
        for role, parts in _turns(chat):
            images = [part.image.base64 for part in parts if part.image]
            turns.append(_given(role=role, content=_joined(parts), images=images or None))
        formats = {"json_schema": chat.schema, "json_object": "json"}
        return _given(
            model=chat.model,
            messages=_system_turn(chat) + turns,
            format=formats.get(self._settings.structured_output) if chat.schema else None,
            options=_given(temperature=chat.temperature, num_predict=chat.max_tokens),
            stream=False,
            # Otherwise Ollama drops what does not fit the context, before or while it answers.
            truncate=False,
            shift=False,
        )

    def read(self, answer: Any) -> Completion:
        reason = None if answer.get("done") is False else answer.get("done_reason")
        return Completion("" + answer["message"]["content"], reason)

    def tokens(self, answer: dict[str, Any]) -> Tokens:
        names = "prompt_eval_count", "eval_count", "prompt_eval_cached_count"
        return Tokens(*(_count(answer, name) for name in names))


def wire_for(settings: ProviderSettings) -> OpenAI | Anthropic | Ollama:
    if settings.kind == "anthropic":
        return Anthropic(settings)
    # Ollama also speaks OpenAI's protocol, but there it cannot be kept from cutting a prompt.
    is_ollamas_port = settings.base_url and settings.base_url.port == _OLLAMA_PORT
    return Ollama(settings) if settings.kind == "ollama" or is_ollamas_port else OpenAI(settings)
