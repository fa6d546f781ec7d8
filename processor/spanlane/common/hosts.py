"""Which hosts are this machine. The command line imports this, so it imports nothing of the server."""

import ipaddress

DEFAULT_URL = "http://127.0.0.1:4318"


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return None


def is_loopback(host: str) -> bool:
    """Only this machine can reach what listens there."""
    address = _address(host)
    return address.is_loopback if address else host.lower().rstrip(".") == "localhost"


def is_local(host: str) -> bool:
    """A connection to it stays on this machine. That includes 0.0.0.0, though listening there is open to all."""
    address = _address(host)
    return address.is_loopback or address.is_unspecified if address else is_loopback(host.rstrip(".").split(".")[-1])
