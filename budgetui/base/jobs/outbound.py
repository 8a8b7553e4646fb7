"""HTTP to addresses that users type, kept away from the server's own network."""

import socket
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

import httpx2
from django.conf import settings
from django.core.exceptions import ValidationError
from django.utils.translation import gettext

from budgetui.phrases import sentence

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
_CONNECT_SECONDS = 10.0
_PRIVATE = sentence(
    "outbound.private",
    "%(host)s is a private or local address. Whoever runs this server can allow it "
    "in BUDGETUI_ALLOW_PRIVATE_ADDRESSES.",
)


class AddressRefused(httpx2.TransportError):
    """The host is not public and the operator has not allowed it. Trying again will not help."""

    def __init__(self, host: str) -> None:
        super().__init__(_PRIVATE(host=host))  # type: ignore[arg-type]


def guarded_client(*, timeout: float = 10.0) -> httpx2.Client:
    """A client for one endpoint, which the Anthropic and OpenAI SDKs also take as `http_client`."""
    return httpx2.Client(
        transport=_GuardedTransport(),
        timeout=httpx2.Timeout(timeout, connect=min(timeout, _CONNECT_SECONDS)),
        follow_redirects=False,
    )


def validate_address(url: str) -> None:
    """A form validator. It looks up no name: what a name stands for is checked at each request."""
    try:
        parsed = httpx2.URL(url)
        host = parsed.raw_host.decode()
    except (httpx2.InvalidURL, UnicodeError):
        raise ValidationError(gettext("This is not a URL.")) from None
    if parsed.scheme not in ("http", "https") or not host or not 0 < (parsed.port or 80) < 65536:
        raise ValidationError(gettext("Enter a full URL that begins with https:// or http://."))
    addresses: list[Address] = []
    if host.rstrip(".").rpartition(".")[2] == "localhost":
        addresses = [ip_address("127.0.0.1")]
    with suppress(OSError, UnicodeError):
        addresses = _resolve(host, socket.AI_NUMERICHOST)
    if addresses and not _permitted(host, addresses):
        raise ValidationError(str(_PRIVATE(host=host)))


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(int(address) & 0xFFFF_FFFF))
        if inner := address.ipv4_mapped or address.sixtofour:
            return is_public(inner)
        if address.is_site_local:
            return False
    return address.is_global and not address.is_multicast and not address.is_reserved


class _GuardedTransport(httpx2.HTTPTransport):
    """Connects to the very address that it checked, so a name cannot change its answer in between."""

    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        host = request.url.raw_host.decode()
        try:
            addresses = _permitted(host, _resolve(host))
        except (OSError, UnicodeError):
            raise httpx2.ConnectError(f"No server is named {host}.") from None
        if not addresses:
            raise AddressRefused(host)
        for address in addresses[:-1]:
            with suppress(httpx2.ConnectError, httpx2.ConnectTimeout):
                return super().handle_request(_pinned(request, address))
        return super().handle_request(_pinned(request, addresses[-1]))


def _pinned(request: httpx2.Request, address: Address) -> httpx2.Request:
    """The request sent to `address`, with the name kept for the Host header and the certificate."""
    return httpx2.Request(
        request.method,
        request.url.copy_with(host=str(address)),
        headers=request.headers,
        stream=request.stream,
        extensions={**request.extensions, "sni_hostname": request.url.raw_host.decode()},
    )


def _resolve(host: str, flags: int = 0) -> list[Address]:
    answers = socket.getaddrinfo(host, None, type=socket.SOCK_STREAM, flags=flags)
    return list(dict.fromkeys(ip_address(answer[4][0]) for answer in answers))


def _permitted(host: str, addresses: list[Address]) -> list[Address]:
    networks = []
    for entry in settings.ALLOW_PRIVATE_ADDRESSES:
        if entry.strip().lower().rstrip(".") == host.rstrip("."):
            return addresses
        with suppress(ValueError):
            networks.append(ip_network(entry.strip(), strict=False))
    return [
        address
        for address in addresses
        if is_public(address) or any(address in network for network in networks)
    ]
