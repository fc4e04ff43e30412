"""One POST to a webhook's receiver."""

import asyncio
import socket
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from http import HTTPStatus
from importlib.metadata import version

import aiohttp
from aiohttp.abc import AbstractResolver, ResolveResult
from yarl import URL

from app.adapters.providers.faults import retry_after
from app.domain.jobs import SLOTS
from app.domain.webhooks.addresses import HOW_TO_ALLOW, Networks, may_connect
from app.domain.webhooks.deliveries import ReceiverAnswer

TIMEOUT_SECONDS = 15

_LOOKUPS = ThreadPoolExecutor(SLOTS["webhooks"], "receiver-lookup")


class _Resolver(AbstractResolver):
    """Looks up names in threads of its own.

    uvloop makes two lookups at a time, so one receiver whose name server is silent would keep the
    process from reaching every other host, the models' providers and the database among them.
    """

    async def resolve(
        self, host: str, port: int = 0, family: socket.AddressFamily = socket.AF_UNSPEC
    ) -> list[ResolveResult]:
        found = await asyncio.get_running_loop().run_in_executor(
            _LOOKUPS, socket.getaddrinfo, host, port, family, socket.SOCK_STREAM
        )
        return [
            ResolveResult(
                hostname=host,
                host=str(address[0]),
                port=port,
                family=its_family,
                proto=protocol,
                flags=socket.AI_NUMERICHOST,
            )
            for its_family, _, protocol, _, address in found
        ]

    async def close(self) -> None:
        """The threads are shared, and end with the process."""


async def post(
    url: str, headers: Mapping[str, str], body: bytes, allowed: Networks
) -> ReceiverAnswer:
    """Post directly, through no proxy, and read only the status and headers of the answer."""
    permitted: list[bool] = []

    def open_socket(target: aiohttp.AddrInfoType) -> socket.socket:
        # This is the very address that is connected to, so no later DNS answer can replace it.
        family, kind, protocol, _, address = target
        permitted.append(may_connect(address[0], allowed))
        if not permitted[-1]:
            raise PermissionError
        return socket.socket(family, kind, protocol)

    try:
        async with (
            asyncio.timeout(TIMEOUT_SECONDS),
            aiohttp.ClientSession(
                connector=aiohttp.TCPConnector(resolver=_Resolver(), socket_factory=open_socket),
                headers={"content-type": "application/json", "user-agent": _user_agent()},
                auto_decompress=False,
                trust_env=False,
            ) as session,
            session.post(
                URL(url, encoded=True), data=body, headers=headers, allow_redirects=False
            ) as response,
        ):
            status = response.status
            return ReceiverAnswer(status, _fault_of(status), retry_after(response.headers))
    except TimeoutError:
        return ReceiverAnswer(error=f"The receiver gave no answer in {TIMEOUT_SECONDS} s.")
    except (aiohttp.ClientError, OSError, ValueError) as error:
        if permitted and not any(permitted):
            return ReceiverAnswer(error=f"The host has no public address. {HOW_TO_ALLOW}")
        return ReceiverAnswer(error=_in_words(error))


@cache
def _user_agent() -> str:
    return f"trialbook/{version('trialbook')}"


def _fault_of(status: int) -> str | None:
    if 200 <= status < 300:
        return None
    if 300 <= status < 400:
        return f"The receiver answered {status}. Redirects are not followed, so change the URL."
    if status == HTTPStatus.GONE:
        return "The receiver answered 410, which disables the webhook."
    return f"The receiver answered {status}."


def _in_words(error: Exception) -> str:
    """The error's own message is left out, since it may quote what the other side sent."""
    match error:
        case aiohttp.ClientConnectorDNSError():
            return "The host's name could not be resolved."
        case aiohttp.ClientSSLError():
            return "TLS failed. Check the receiver's certificate, and that it serves HTTPS."
        case aiohttp.ClientConnectorError():
            return "The connection was refused, or the host is out of reach."
        case ValueError():
            return "The URL cannot be used."
    return "The connection broke, or the answer was not valid HTTP."
