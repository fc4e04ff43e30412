# mypy: disable-error-code="import-not-found, import-untyped"
"""Phoenix's own command, with its gRPC collector kept off the network.

Phoenix opens that port on every interface, whatever `--host` says.
"""

from typing import Any

from grpc.aio import _server
from phoenix.server.main import main

_open_port = _server.Server.add_insecure_port


def _open_on_loopback(server: Any, address: str) -> Any:
    return _open_port(server, f"127.0.0.1:{address.rpartition(':')[2]}")


if __name__ == "__main__":
    _server.Server.add_insecure_port = _open_on_loopback
    main()
