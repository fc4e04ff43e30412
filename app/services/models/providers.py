"""The state of the providers, across all of the instance's processes."""

from app.domain.operations import ProviderState
from app.domain.paging import Page, Paging
from app.services.runtime import Tx
from app.storage.models import provider_shares


async def list_provider_states(tx: Tx, paging: Paging) -> Page[ProviderState]:
    gateway, pauses = tx.runtime.gateway, await provider_shares.pauses(tx)
    states = []
    for provider in gateway.describe():
        settings, paused = gateway.settings_of(provider.name), pauses.get(provider.name, [])
        url = settings.base_url
        states.append(
            ProviderState.of(
                provider,
                # The rest of the URL may hold a secret.
                host=f"{url.host}:{url.port}" if url else None,
                has_credentials=bool(
                    settings.api_key or settings.headers or (url and url.username)
                ),
                calling_processes=len(paused),
                is_rate_limited=any(paused),
            )
        )
    return Page.cut(states, paging)
