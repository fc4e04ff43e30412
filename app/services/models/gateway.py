"""Every model call goes through here, for its turn, its retries and its patience."""

import asyncio
import random
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, TypeVar

from app.domain.models.providers import (
    Blocked,
    Chat,
    ProviderInfo,
    ProviderSettings,
    Spending,
    Throttled,
    Transient,
    Unreadable,
)
from app.services.models.throttle import Throttle
from app.storage.database import Database

if TYPE_CHECKING:
    from app.adapters.providers.client import ProviderClient

T = TypeVar("T")

_READING_ATTEMPTS = 3
_LONGEST_BACKOFF = 30


class Gateway:
    def __init__(self, providers: Mapping[str, ProviderSettings], database: Database) -> None:
        self._providers = providers
        self._clients: dict[str, ProviderClient] = {}
        self._throttles = {
            name: Throttle(name, settings.concurrency, database)
            for name, settings in providers.items()
        }

    async def close(self) -> None:
        for throttle in self._throttles.values():
            await throttle.close()
        for client in self._clients.values():
            await client.close()

    def _client(self, provider: str) -> "ProviderClient":
        if provider not in self._clients:
            # Loaded on first use: the HTTP libraries would be a tenth of every start.
            from app.adapters.providers.client import ProviderClient

            self._clients[provider] = ProviderClient(self._providers[provider])
        return self._clients[provider]

    def describe(self) -> list[ProviderInfo]:
        return [
            ProviderInfo(
                name=name, kind=p.kind, concurrency=p.concurrency, priced_models=[*p.prices]
            )
            for name, p in sorted(self._providers.items())
        ]

    def settings_of(self, provider: str) -> ProviderSettings:
        if provider not in self._providers:
            known = ", ".join(map(repr, sorted(self._providers))) or "none"
            raise Blocked(
                "provider_not_configured",
                f"No provider named {provider!r} is configured (this server has {known}). If the "
                "name is right, ask the operator to add it to TRIALBOOK_PROVIDERS, then retry.",
            )
        return self._providers[provider]

    def least_spending(self, provider: str, model: str, calls: int) -> Spending:
        """What these calls use at the least: some tokens and, where it is known, some money."""
        priced = model in self.settings_of(provider).prices
        return Spending(calls, input_tokens=calls, cost=1e-9 if priced else None)

    async def ask(self, chat: Chat, read: Callable[[str], T], spending: Spending) -> T:
        """What `read` makes of the reply. If it raises Unreadable, the model is asked again.

        Raises CallFailed when this call is given up, and Blocked when all calls should be.
        Every attempt is added to `spending`, for the caller to charge to its Project.
        """
        settings, throttle = self.settings_of(chat.provider), self._throttles[chat.provider]
        client = self._client(chat.provider)
        failures = unreadable = throttles = 0
        while True:
            try:
                async with throttle.slot():
                    began, answered = time.monotonic(), spending.calls
                    try:
                        text = await client.complete(chat, spending)
                    except Throttled as fault:
                        throttles += 1
                        _wait_out(throttle, fault, _delay(settings, fault, throttles), settings)
                        continue
                    finally:
                        if spending.calls > answered:
                            spending.seconds += time.monotonic() - began
                throttle.succeeded()
                return read(text)
            except Unreadable:
                unreadable += 1
                if unreadable >= min(_READING_ATTEMPTS, settings.attempts):
                    raise
            except Transient as fault:
                failures += 1
                delay = _delay(settings, fault, failures)
                if failures >= settings.attempts or delay > settings.patience:
                    raise
                await asyncio.sleep(delay)


def _delay(settings: ProviderSettings, fault: Transient, attempt: int) -> float:
    if fault.retry_after:
        return fault.retry_after * random.uniform(1, 1.1)
    longest: float = min(settings.backoff * 2 ** min(attempt - 1, 16), _LONGEST_BACKOFF)
    return longest * random.uniform(0.5, 1)


def _wait_out(
    throttle: Throttle, fault: Throttled, delay: float, settings: ProviderSettings
) -> None:
    now = time.monotonic()
    if now + delay - (throttle.throttled_since or now) > settings.patience:
        # Forgotten, so that a later retry is given its full patience.
        throttle.throttled_since = None
        detail = (
            f"{fault} The rate limit outlasts {settings.patience:g} s. Retry when it has lifted."
        )
        raise Blocked("provider_rate_limited", detail)
    throttle.back_off(delay)
