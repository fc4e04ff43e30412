"""A private PostgreSQL and Valkey or Redis under one data folder, reached by Unix sockets."""

from app.adapters.embedded.archives import backup, restore
from app.adapters.embedded.errors import EmbeddedError
from app.adapters.embedded.servers import Servers, embedded_servers

__all__ = ["EmbeddedError", "Servers", "backup", "embedded_servers", "restore"]
