"""One call to a provider."""

import asyncio
import json
import time
from contextlib import suppress
from importlib.metadata import version
from typing import Any
from urllib.request import getproxies, proxy_bypass

import aiohttp
import httpx
from httpx_aiohttp import AiohttpTransport
from pydantic_core import to_json

from app.adapters.providers.embeddings import embedding_request, read_embeddings
from app.adapters.providers.endings import require_whole
from app.adapters.providers.faults import classify, connection_fault, error_in
from app.adapters.providers.listings import listing_url, read_listing
from app.adapters.providers.protocols import Tokens, wire_for
from app.adapters.providers.secrets import Secrets
from app.domain.models.embeddings import Call, Embedding, Vector
from app.domain.models.providers import (
    CallFailed,
    Chat,
    ProviderSettings,
    Receipt,
    Spending,
    Transient,
)

_MAX_ANSWER_BYTES = 8 * 2**20


class ProviderClient:
    def __init__(self, settings: ProviderSettings) -> None:
        self._settings, self._wire = settings, wire_for(settings)
        self._secrets = Secrets(settings, self._wire.url)
        key = settings.api_key.get_secret_value() if settings.api_key else None
        self._headers = httpx.Headers(
            {"content-type": "application/json", "user-agent": f"trialbook/{version('trialbook')}"}
            | self._wire.headers(key)
            | {name: value.get_secret_value() for name, value in settings.headers.items()}
        )
        # httpx's own pool slows to a crawl with many calls in flight, and its client would only
        # add cookies and redirects.
        self._transport = AiohttpTransport(
            client=lambda: aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(limit=0),
                cookie_jar=aiohttp.DummyCookieJar(),
                proxy=_proxy_for(self._wire.url),
            )
        )

    async def close(self) -> None:
        await self._transport.aclose()

    def request(self, call: Call) -> httpx.Request:
        if isinstance(call, Embedding):
            url, body = embedding_request(self._wire, call)
        else:
            url, body = self._wire.url, self._wire.request(call)
        return httpx.Request("POST", url, headers=self._headers, content=to_json(body))

    async def complete(self, chat: Chat, receipt: Receipt) -> str:
        """Return the whole text of the model's reply, and record its usage on `receipt`."""
        began = time.monotonic()
        answer, tokens = await self._answer(chat, receipt)
        try:
            reply = self._wire.read(answer)
        except (LookupError, TypeError, AttributeError):
            detail = f"Provider {chat.provider!r} answered 200, but not with a completion."
            raise Transient(detail) from None
        receipt.spending.seconds = time.monotonic() - began
        require_whole(chat, reply, tokens)
        return reply.text

    async def embed(self, call: Embedding, receipt: Receipt) -> list[Vector]:
        """Return the embedding of each whole text, and record the usage on `receipt`."""
        answer, tokens = await self._answer(call, receipt)
        return read_embeddings(self._wire, call, answer, tokens.input)

    async def list_models(self, provider: str) -> list[str]:
        """Name the models that the provider offers. This costs nothing, and not all can answer."""
        request = httpx.Request("GET", listing_url(self._wire), headers=self._headers)
        answer, _ = await self._answer(Chat(provider, "", []), Receipt(), request)
        return read_listing(answer)

    async def _answer(
        self, call: Call, receipt: Receipt, request: httpx.Request | None = None
    ) -> tuple[Any, Tokens]:
        response, body = await self._send(request or self.request(call), call, receipt)
        answer: Any = None
        with suppress(ValueError, RecursionError):
            answer = json.loads(body)
        tokens = self._wire.tokens(answer) if isinstance(answer, dict) else Tokens(0, 0)
        prices = self._settings.prices.get(call.model)
        cost = prices.cost(*tokens) if prices and tokens.input else None
        receipt.spending = Spending(1, tokens.input, tokens.output, cost)
        receipt.is_final = bool(tokens.input) or response.status_code != 200
        if error := error_in(response.status_code, answer, body):
            raise classify(call, error, response.headers, self._secrets.hide_in_error)
        return answer, tokens

    async def _send(
        self, request: httpx.Request, call: Call, receipt: Receipt
    ) -> tuple[httpx.Response, str]:
        name, body = repr(call.provider), bytearray()
        try:
            # The whole call has one deadline, since a trickle of bytes defeats a read timeout.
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
                f"Provider {name} gave no answer in {self._settings.timeout:g} s. For a slow "
                "model, raise the provider's `timeout` or lower its `concurrency`."
            ) from None
        except (httpx.HTTPError, aiohttp.ClientError, OSError) as error:
            if unsent := connection_fault(call, _from_aiohttp(error)):
                receipt.spending, receipt.is_final = Spending(), True
                raise unsent from None
            raise Transient(f"The connection to provider {name} broke.") from None
        return response, self._secrets.hide_in_reply(body.decode(errors="replace"))


def _from_aiohttp(error: Exception) -> BaseException:
    """Unwrap aiohttp's error from httpx's, which tells fewer causes apart."""
    return (isinstance(error, httpx.HTTPError) and error.__cause__) or error


def _proxy_for(url: httpx.URL) -> str | None:
    """Look the proxy up once, since aiohttp's `trust_env` would do so for every call."""
    return None if proxy_bypass(url.host) else getproxies().get(url.scheme)
