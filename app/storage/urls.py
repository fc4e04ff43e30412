"""Turning a libpq URL, as hosts hand them out, into asyncpg's arguments.

asyncpg reads most of libpq's parameters itself, and sends any other to the server as a setting.
"""

import os
import re
import ssl
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

_CONNECT_SECONDS = 10
_HOST = r"(\[[^]]*\]|[^:,@]*)(:\d*)?"
_HOSTS = re.compile(f"{_HOST}(,{_HOST})*")
_STRICT_MODES = ("require", "verify-ca", "verify-full")
_SSL_ALIASES = {"true": "require", "false": "disable"}
# libpq reads these from the environment when the URL lacks them.
_VARIABLES = {
    "channel_binding": "PGCHANNELBINDING",
    "connect_timeout": "PGCONNECT_TIMEOUT",
    "gssencmode": "PGGSSENCMODE",
    "require_auth": "PGREQUIREAUTH",
    "requirepeer": "PGREQUIREPEER",
    "sslcertmode": "PGSSLCERTMODE",
    "sslcrldir": "PGSSLCRLDIR",
    "sslmode": "PGSSLMODE",
    "sslrootcert": "PGSSLROOTCERT",
}
# asyncpg has none of these protections. The values listed are those that demand none.
_UNSUPPORTED = {
    "gssencmode": ("disable", "prefer"),
    "require_auth": (),
    "requirepeer": (),
    "sslcertmode": ("allow",),
    "sslcrldir": (),
}
_IGNORED = ("keepalives", "keepalives_count", "keepalives_idle", "keepalives_interval")


class UrlError(Exception):
    """The URL asks for something that cannot be done. The message never quotes a password."""


class Target(NamedTuple):
    arguments: dict[str, Any]
    """These are passed to `asyncpg.connect`."""
    pooled: bool
    """The URL says that it leads to a connection pooler."""


def parse_url(url: str) -> Target:
    address, _, query = url.partition("://")[2].partition("?")
    # asyncpg's own complaint about these would quote part of the password.
    if address.count("@") > 1 or not _HOSTS.fullmatch(re.split("[/#]", address)[0].split("@")[-1]):
        raise UrlError("its host or port is malformed. In a password, percent-encode @ / ? and #.")
    try:
        given = dict(parse_qsl(query, strict_parsing=True))
    except ValueError:
        raise UrlError("each of its parameters must be written as name=value.") from None
    if alias := given.pop("ssl", None):
        mode = _SSL_ALIASES.get(alias, alias)
        if given.setdefault("sslmode", mode) != mode:
            raise UrlError("`ssl` and `sslmode` disagree. Keep only `sslmode`.")
    inherited = {name: value for name, key in _VARIABLES.items() if (value := os.getenv(key))}
    parameters = inherited | {name: value for name, value in given.items() if name not in _IGNORED}
    for name, harmless in _UNSUPPORTED.items():
        if (value := parameters.pop(name, None)) and value not in harmless:
            raise UrlError(f"`{name}={value}` is not supported. Use `sslmode=verify-full` instead.")
    _replace_channel_binding(parameters)
    _find_system_roots(parameters)
    roots = parameters.get("sslrootcert")
    if roots and parameters.get("sslmode") in _STRICT_MODES and not os.access(roots, os.R_OK):
        raise UrlError(f"`sslrootcert` names {roots}, which cannot be read.")
    pooled = parameters.pop("pgbouncer", None) == "true"
    try:
        seconds = int(parameters.pop("connect_timeout", _CONNECT_SECONDS))
    except ValueError:
        raise UrlError("`connect_timeout` must be a whole number of seconds.") from None
    arguments = {
        "dsn": f"postgresql://{address}?{urlencode(parameters)}",
        "timeout": seconds if seconds > 0 else None,
        # SQLAlchemy keeps the prepared statements. asyncpg's own would break behind a pooler.
        "statement_cache_size": 0,
    }
    return Target(arguments, pooled)


def _replace_channel_binding(parameters: dict[str, str]) -> None:
    """asyncpg cannot bind a channel, so a verified certificate must prove who the server is."""
    binding = parameters.pop("channel_binding", "prefer")
    if binding not in ("disable", "prefer", "require"):
        raise UrlError("`channel_binding` must be disable, prefer or require.")
    if binding == "require":
        if parameters.get("sslmode") == "disable":
            raise UrlError("`channel_binding=require` needs TLS, which `sslmode=disable` forbids.")
        parameters["sslmode"] = "verify-full"
        parameters.setdefault("sslrootcert", "system")


def _find_system_roots(parameters: dict[str, str]) -> None:
    if parameters.get("sslrootcert") != "system":
        return
    # Anyone can get a certificate from a public authority, so only its host name proves anything.
    if parameters.setdefault("sslmode", "verify-full") != "verify-full":
        raise UrlError("`sslrootcert=system` needs `sslmode=verify-full`.")
    if not (roots := ssl.get_default_verify_paths().cafile):
        raise UrlError("this system has no file of trusted certificates. Set SSL_CERT_FILE.")
    parameters["sslrootcert"] = roots
