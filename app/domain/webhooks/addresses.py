"""The addresses that a webhook may be sent to."""

from collections.abc import Sequence
from contextlib import suppress
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from urllib.parse import urlsplit

from app.domain.access.allowlist import plain_address
from app.domain.errors import Invalid

Networks = Sequence[IPv4Network | IPv6Network]

HOW_TO_ALLOW = "The operator can allow it in TRIALBOOK_WEBHOOK_NETWORKS."

_GLOBAL_UNICAST = IPv6Network("2000::/3")
_NAT64 = IPv6Network("64:ff9b::/96")
# `is_global` passes these, at least in some releases of Python.
_NOT_PUBLIC = [
    ip_network("168.63.129.16/32"),  # Azure's platform services
    ip_network("192.0.0.0/24"),  # protocol assignments
    ip_network("192.88.99.0/24"),  # 6to4 relays
    ip_network("224.0.0.0/4"),  # multicast
    ip_network("2001::/23"),  # protocol assignments, with Teredo
    ip_network("2002::/16"),  # 6to4
    ip_network("3fff::/20"),  # documentation
]


def may_connect(text: str, allowed: Networks) -> bool:
    """Tell whether an IP address is public, or in a network that the operator has listed."""
    if (plain := plain_address(text)) is None:
        return False
    address = ip_address(plain)
    if any(address in network for network in allowed):
        return True
    if address in _NAT64:
        return _is_public(IPv4Address(address.packed[-4:]))
    return _is_public(address)


def _is_public(address: IPv4Address | IPv6Address) -> bool:
    if address.version == 6 and address not in _GLOBAL_UNICAST:
        return False
    return address.is_global and not any(address in network for network in _NOT_PUBLIC)


def require_allowed_host(url: str, allowed: Networks) -> None:
    """Refuse a URL that plainly names a refused address. Other names are checked on connecting."""
    host, addresses = (urlsplit(url).hostname or "").rstrip("."), []
    if host.rpartition(".")[2] == "localhost":
        addresses = ["127.0.0.1", "::1"]
    with suppress(ValueError):
        addresses = [str(ip_address(host))]
    if addresses and not any(may_connect(address, allowed) for address in addresses):
        message = f"{host} is not a public address. {HOW_TO_ALLOW}"
        raise Invalid.at("url", "address_refused", message)
