"""What a provider's error means: try again, give up on this call, or stop calling."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple

import aiohttp

from app.adapters.providers.endings import CUT_OFF
from app.domain.models.embeddings import Call
from app.domain.models.providers import (
    Blocked,
    CallFailed,
    Chat,
    Rejected,
    Throttled,
    Transient,
    Unreachable,
)

_TOO_LONG = re.compile(
    "exceed_context_size_error|context_length_exceeded|maximum context length|prompt is too long"
    "|exceeds? (the )?(available )?context|request too large|too large to process"
)
_OUTPUT_LIMIT = re.compile("output limit was reached")
# llama.cpp and Ollama answer 500 to an image that the model cannot take.
_NO_IMAGES = re.compile("image input|(load|decode|process) image|only supports one image")
_UNPAID = re.compile(
    "insufficient_quota|billing_error|credit balance|specified .{0,40}usage limits"
    "|spend(ing)?[ _](limit|cap)"
)
_BAD_KEY = re.compile("api[ _-]?key")
_SETTING = re.compile(
    "temperature|max_tokens|max_completion_tokens|response_format|output_config|json_schema"
)
_UNKNOWN_MODEL = re.compile(
    "model_not_found|(invalid|unknown) model"
    "|model.{1,200}(not found|not exist|decommissioned|deprecated|retired)"
)

# Groq answers 498 and 499, and Bedrock 424, for trouble of their own.
_TRANSIENT = {408, 409, 424, 498, 499}

# These give the status of an error inside a 200, which has only a type or a code.
_STATUSES = {
    "authentication_error": 401,
    "invalid_api_key": 401,
    "billing_error": 402,
    "insufficient_quota": 402,
    "permission_error": 403,
    "not_found_error": 404,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "api_error": 500,
    "server_error": 500,
    "timeout_error": 504,
    "overloaded_error": 529,
}


class ProviderError(NamedTuple):
    status: int
    message: str
    labels: list[str]
    """The error's code and type."""


def error_in(status: int, answer: Any, body: str) -> ProviderError | None:
    """The error in an answer of any status. `answer` is the parsed `body`, or None."""
    error = None
    match answer:
        case {"error": found} if found:
            error = found
        case {"choices": [{"error": found}, *_]} if found:
            error = found
        # Gemini puts its error in a list, and vLLM at the top.
        case [{"error": found}, *_] | ({"object": "error"} as found):
            error = found
    if error is None and status == 200:
        return None
    error = error or answer
    if not isinstance(error, dict):
        return ProviderError(status, error if isinstance(error, str) else body, [])
    labels = [str(error[name]) for name in ("code", "type") if error.get(name)]
    if status == 200:
        implied = (int(x) if re.fullmatch("[45][0-9]{2}", x) else _STATUSES.get(x) for x in labels)
        status = next(filter(None, implied), 200)
    return ProviderError(status, str(error.get("message") or error.get("detail") or ""), labels)


def classify(
    call: Call, error: ProviderError, headers: Mapping[str, str], hide: Callable[[str], str]
) -> Exception:
    status, labels = error.status, " ".join(error.labels)
    words = f"{labels} {error.message}"[:2000].lower()
    shown = _one_line(hide(error.message or labels)) or "no message"
    said = f"Provider {call.provider!r} answered {status}: {shown}"
    said += "" if said.endswith((".", "!", "?")) else "."
    if status == 407:
        return _proxy_refusal(call, status)
    if status in (401, 402) or (status == 429 and _UNPAID.search(words)):
        return _account_fault(call, status, words, said)
    if status == 413 or _TOO_LONG.search(words):
        # Every request is too long where `max_tokens` exceeds the context, or the limit is zero.
        too_long = f"The prompt is too long for the model's context. {said}"
        return Rejected(too_long, _account_fault(call, status, words, said))
    if _OUTPUT_LIMIT.search(words):
        return CallFailed(f"{CUT_OFF} {said}")
    if status == 429:
        return Throttled(said, retry_after(headers))
    refuses_images = isinstance(call, Chat) and call.images and _NO_IMAGES.search(words)
    if (status in _TRANSIENT or status >= 500) and not refuses_images:
        return Transient(said, retry_after(headers))
    # An error may quote the request, so its wording alone never stops the work.
    return Rejected(said, _account_fault(call, status, words, said))


def _account_fault(call: Call, status: int, words: str, said: str) -> Blocked:
    """Say what an error means if every request gets it."""
    is_unpaid = status == 402 or _UNPAID.search(words)
    if status == 401 or (not is_unpaid and _BAD_KEY.search(words)):
        # The message is left out, since providers quote part of the key in it.
        detail = f"Provider {call.provider!r} refused its API key ({status})."
        return Blocked("provider_refused_key", f"{detail} Ask the operator to fix it, then retry.")
    if is_unpaid:
        return Blocked("provider_quota_spent", f"{said} Settle the account's billing, then retry.")
    if status == 403:
        fix = "Ask the operator to check what the key may use, and from where. Then retry."
        return Blocked("provider_refused_key", f"{said} {fix}")
    if status in (404, 405, 410) or 300 <= status < 400 or _UNKNOWN_MODEL.search(words):
        fix = f"Check the provider's base_url and that it serves {call.model!r}, then retry."
        return Blocked("unknown_model", f"{said} {fix}")
    if _SETTING.search(words):
        fix = (
            "Leave out `temperature` or `max_tokens`, or have the operator set the provider's "
            "`max_tokens_field` or `structured_output`."
        )
        return Blocked("provider_refused_setting", f"{said} {fix}")
    fix = "It refuses even a minimal request. Check the account and the model, then retry."
    return Blocked("provider_refused_calls", f"{said} {fix}")


def connection_fault(call: Call, error: BaseException) -> Blocked | Unreachable | None:
    """What kept a request from being sent, or None if it may have been.

    The error's own words are left out, since they may hold the URL and a password in it.
    """
    name = repr(call.provider)
    match error:
        case aiohttp.ClientConnectorCertificateError():
            return Blocked(
                "provider_certificate",
                f"The TLS certificate of provider {name} is not trusted, has expired or is for "
                "another host. For a private authority, have the operator set SSL_CERT_FILE. "
                "Then retry.",
            )
        case aiohttp.ClientSSLError():
            return Unreachable(f"TLS with provider {name} failed. Check that it serves https.")
        case aiohttp.ClientHttpProxyError(status=status) if status < 500:
            return _proxy_refusal(call, status)
        case aiohttp.ClientHttpProxyError(status=status):
            return Unreachable(f"The proxy cannot reach provider {name} ({status}).")
        case aiohttp.ClientProxyConnectionError():
            return Unreachable(f"The proxy for provider {name} cannot be reached.")
        case aiohttp.ClientConnectorError():
            return Unreachable(f"Provider {name} cannot be reached.")
    return None


def _proxy_refusal(call: Call, status: int) -> Blocked:
    return Blocked(
        "proxy_refused",
        f"The proxy refused to connect to provider {call.provider!r} ({status}). Ask the operator "
        "to check HTTPS_PROXY, HTTP_PROXY and NO_PROXY, then retry.",
    )


def _one_line(text: str) -> str:
    return "".join(c if c.isprintable() else " " for c in text[:500]).strip()


def retry_after(headers: Mapping[str, str]) -> float | None:
    for name, unit in (("retry-after-ms", 1e-3), ("retry-after", 1)):
        with suppress(ValueError):
            if (seconds := float(headers.get(name, "")) * unit) >= 0:
                return seconds
    with suppress(ValueError):
        until = parsedate_to_datetime(headers.get("retry-after", "")).timestamp()
        # The provider's own clock is used if it is given, since this machine's may be wrong.
        now = parsedate_to_datetime(headers["date"]).timestamp() if "date" in headers else None
        return max(0, until - (now or time.time()))
    return None
