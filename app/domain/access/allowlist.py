"""The networks that may reach the API."""

from ipaddress import IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from typing import Annotated

from pydantic import AfterValidator, ConfigDict, Field

from app.domain.model import Model, Name


def plain_address(text: str | None) -> str | None:
    """Normalize an IP address. Return None for other text, which a proxy may forward."""
    try:
        address = ip_address((text or "").partition("%")[0])
    except ValueError:
        return None
    return str((isinstance(address, IPv6Address) and address.ipv4_mapped) or address)


def _plain_network(text: str) -> str:
    try:
        network = ip_network(text)
    except ValueError as error:
        raise ValueError(f"{error}; write it like 192.0.2.7 or 192.0.2.0/24") from None
    if isinstance(network, IPv6Network):
        if network.network_address.scope_id:
            raise ValueError("has a zone; remove the `%` and what follows it")
        if mapped := network.network_address.ipv4_mapped:
            return str(IPv4Network((mapped, network.prefixlen - 96)))
    return str(network)


class AllowedNetwork(Model):
    network: Annotated[Name, AfterValidator(_plain_network)]
    """An IPv4 or IPv6 address, or a network in CIDR notation."""
    note: Name | None = None


class Allowlist(Model):
    model_config = ConfigDict(json_schema_extra={"examples": [{"networks": []}]})

    networks: list[AllowedNetwork] = Field(max_length=1000)
    """The networks that may reach the API. An empty list admits every address."""
