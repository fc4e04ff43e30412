"""One call to a provider."""

import asyncio
import json
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from pydantic_core import to_json

from app.adapters.providers.faults import classify
from app.adapters.providers.protocols import WIRES, Completion
from app.adapters.providers.tokens import fewest_tokens
from app.domain.models.providers import (
    CallFailed,
    Chat,
    ProviderSettings,
    Spending,
    Transient,
    Unreachable,
    Unreadable,
)

_MAX_ANSWER_BYTES = 8 * 2**20

# No context window is this small, so a shorter prompt cannot have been cut.
_SMALLEST_CONTEXT = 1024


class ProviderClient:
    def __init__(self, settings: ProviderSettings) -> None:
        self._settings, self._wire = settings, WIRES[settings.kind]
        self._key = settings.api_key.get_secret_value() if settings.api_key else None
        base_url = str(settings.base_url).rstrip("/") if settings.base_url else None
        self._url = httpx.URL(self._wire.url(base_url))
        self._headers = httpx.Headers(self._wire.headers(self._key))
        self._headers["content-type"] = "application/json"
        # httpx's own pool slows to a crawl with many calls in flight, and its client would only
        # add cookies and redirects.
        self._transport = AiohttpTransport(
            client=lambda: aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=_proxy_for(self._url),
            )
        )

    async def close(self) -> None:
        await self._transport.aclose()

    async def complete(self, chat: Chat, spending: Spending) -> str:
        """The whole text of the model's reply. What the call used is added to `spending`."""
        response, body = await self._post(chat)
        if response.status_code != 200:
            raise classify(chat, response.status_code, response.headers, body)
        try:
            reply = self._wire.read(json.loads(body))
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            detail = f"Provider {chat.provider!r} answered 200, but not with a completion."
            raise Transient(detail) from None
        prices = self._settings.prices.get(chat.model)
        cost = prices.cost(*reply[2:]) if prices and reply.input_tokens else None
        spending.add(Spending(1, reply.input_tokens, reply.output_tokens, cost))
        _require_whole(chat, reply)
        return reply.text

    async def _post(self, chat: Chat) -> tuple[httpx.Response, str]:
        content = to_json(self._wire.request(chat, self._settings))
        request = httpx.Request("POST", self._url, headers=self._headers, content=content)
        name, body = repr(chat.provider), bytearray()
        try:
            # One deadline for the whole call: a server that drips bytes defeats a read timeout.
            async with asyncio.timeout(self._settings.timeout):
                response = await self._transport.handle_async_request(request)
                try:
                    async for part in response.aiter_bytes():
                        body += part
                        if len(body) > _MAX_ANSWER_BYTES:
                            raise CallFailed(f"Provider {name} answered with more than 8 MiB.")
                finally:
                    await response.aclose()
        except TimeoutError:
            raise Transient(
                f"Provider {name} gave no answer in {self._settings.timeout:g} s."
            ) from None
        except (httpx.HTTPError, aiohttp.ClientError, OSError) as error:
            # The error's own words may hold the URL, and a password in it.
            if isinstance(error.__cause__ or error, aiohttp.ClientConnectorError):
                raise Unreachable(f"Provider {name} cannot be reached.") from None
            raise Transient(f"The connection to provider {name} broke.") from None
        text = body.decode(errors="replace")
        # A placeholder such as "none" is no secret, and replacing it would mangle the reply.
        if self._key and (len(self._key) >= 12 or response.status_code != 200):
            text = text.replace(self._key, "[key]")
        return response, text


def _proxy_for(url: httpx.URL) -> str | None:
    """Looked up once: aiohttp's own `trust_env` reads the environment again for every call."""
    return None if proxy_bypass(url.host) else getproxies().get(url.scheme)


def _require_whole(chat: Chat, reply: Completion) -> None:
    if reply.ending == "cut_short":
        raise CallFailed(
            "The model's reply was cut off. Raise `max_tokens` in its settings, "
            "or the server's context size."
        )
    if reply.ending == "refused":
        raise Unreadable("The model refused to answer.")
    # Ollama cuts a prompt that does not fit, and answers as if all were well.
    prompt = "".join([chat.system or "", *(message.text for message in chat.messages)])
    if 0 < reply.input_tokens < len(prompt) / 2 and len(prompt) > 2 * _SMALLEST_CONTEXT:
        fewest = fewest_tokens(prompt)
        if fewest > max(reply.input_tokens, _SMALLEST_CONTEXT):
            raise CallFailed(
                f"Provider {chat.provider!r} read {reply.input_tokens:,} tokens of a prompt that "
                f"has at least {fewest:,}, so it cut the prompt. Raise the server's context size."
            )
