"""The API and the console, under uvicorn."""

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

    @contextmanager
    def capture_signals(self) -> Iterator[None]:
        """uvicorn would raise the signal again, and end the process before its servers."""
        yield
