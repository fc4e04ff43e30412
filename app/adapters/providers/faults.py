"""What a provider's error means: try again, give up on this call, or stop calling."""

import json
import re
import time
from collections.abc import Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime

from app.domain.models.providers import Blocked, CallFailed, Chat, Throttled, Transient

_TOO_LONG = re.compile(
    "exceed_context_size_error|context_length_exceeded|maximum context length|prompt is too long"
    "|exceeds the (available )?context|request too large"
)
_UNPAID = re.compile("insufficient_quota|billing_error|credit balance|specified .*usage limits")
_SETTING = re.compile(
    "temperature|max_tokens|max_completion_tokens|response_format|output_config|json_schema"
)
_UNKNOWN_MODEL = re.compile("model_not_found|(invalid|unknown) model|model .{1,200} not found")


def classify(chat: Chat, status: int, headers: Mapping[str, str], body: str) -> Exception:
    message, labels = _read_error(body)
    words = f"{labels} {message}".lower()
    said = f"Provider {chat.provider!r} answered {status}: {message or labels or 'no message'}"
    said += "" if said.endswith((".", "!", "?")) else "."
    if status in (401, 403):
        # Its message is left out, since providers quote part of the key in it.
        detail = f"Provider {chat.provider!r} refused its API key ({status})."
        return Blocked("provider_refused_key", f"{detail} Ask the operator to fix it, then retry.")
    if status == 402 or _UNPAID.search(words):
        return Blocked("provider_quota_spent", f"{said} Settle the account's billing, then retry.")
    if status == 413 or _TOO_LONG.search(words):
        return CallFailed(f"The prompt is too long for the model's context. {said}")
    if status == 429:
        return Throttled(said, _retry_after(headers))
    if status in (408, 409) or status >= 500:
        return Transient(said, _retry_after(headers))
    if status in (404, 405) or status < 400 or _UNKNOWN_MODEL.search(words):
        fix = f"Check the provider's base_url and that it serves {chat.model!r}, then retry."
        return Blocked("unknown_model", f"{said} {fix}")
    if _SETTING.search(words):
        fix = (
            "Leave out `temperature` or `max_tokens`, or have the operator set the provider's "
            "`max_tokens_field` or `structured_output`."
        )
        return Blocked("provider_refused_setting", f"{said} {fix}")
    return CallFailed(said)


def _read_error(body: str) -> tuple[str, str]:
    """Its message, and its type and code. vLLM puts them at the top, Ollama may send a string."""
    message, labels = body, ""
    with suppress(ValueError, AttributeError, RecursionError):
        document = json.loads(body)
        error = document.get("error") or document
        if isinstance(error, str):
            message = error
        else:
            message = str(error.get("message") or "")
            labels = " ".join(str(error[name]) for name in ("type", "code") if error.get(name))
    return _one_line(message), _one_line(labels)


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text[:500]).strip()


def _retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1)):
        with suppress(ValueError):
            if (seconds := float(headers.get(name, "")) * unit) >= 0:
                return seconds
    with suppress(ValueError):
        return max(
            0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
        )
    return None
