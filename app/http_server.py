"""The API and the console, under uvicorn."""

import socket
from collections.abc import Iterator
from contextlib import contextmanager

import uvicorn

from app.api.application import create_app
from app.console import router as console
from app.services.runtime import Runtime


class HttpServer(uvicorn.Server):
    def __init__(self, runtime: Runtime) -> None:
        proxies = [str(network) for network in runtime.settings.trusted_proxies]
        app = create_app(runtime)
        app.include_router(console.router)
        if runtime.settings.oidc:
            # The import is deferred, so that a server without company sign-in never loads Authlib.
            from app.adapters.oidc import IdentityProvider

            IdentityProvider(runtime.settings.oidc).install(app)
        config = uvicorn.Config(
            app,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            server_header=False,
            proxy_headers=bool(proxies),
            forwarded_allow_ips=proxies,
            timeout_keep_alive=75,
            timeout_graceful_shutdown=3,
        )
        super().__init__(config)
        self._streams = app.state.streams

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """End the progress streams first, or uvicorn would wait for them and then break them."""
        self._streams.close()
        await super().shutdown(sockets)

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again, and end the process before its servers."""
        yield
