"""Keep a test off the network, and bring its model requests to the stand-in whatever address their client has."""

import functools
import importlib
import importlib.util
import re
import socket
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import pytest

_MODEL_PATH = re.compile(r"/(chat/completions|responses|(?<=/v1/)messages)$")
_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_DEFAULT_PORTS = {"http": 80, "https": 443}

Address = tuple[str, int]


class BlockedError(ConnectionError):
    """An `OSError`, so that the app and its libraries clean up as they would after any failure to connect."""


class Block:
    def __init__(self, allowed: Collection[Address]) -> None:
        self.blocked: dict[str, None] = {}
        self._allowed = set(allowed)
        for host, port in allowed:
            # A connection is made to one of the numbers that a name stands for.
            names = _LOOPBACK if host in _LOOPBACK else {str(found[4][0]) for found in socket.getaddrinfo(host, port)}
            self._allowed |= {(name, port) for name in names}
        self._hosts = {host for host, _ in self._allowed} | _LOOPBACK | {"", "0.0.0.0", "::", socket.gethostname()}

    def allows(self, host: str, port: int) -> bool:
        return (str(host).lower(), port) in self._allowed

    def check_lookup(self, host: str | bytes | None, port: object) -> None:
        name = host.decode() if isinstance(host, bytes) else host or ""
        if name.lower() not in self._hosts:
            raise self.refusal(name, port)

    def refusal(self, host: str, port: object) -> BlockedError:
        address = f"{host}:{port}"
        self.blocked[address] = None
        return BlockedError(f'spanlane blocks the network in this test. To reach it, add allow=["{address}"].')


_block: Block | None = None


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    block = _block
    if block is None:
        return
    if event == "socket.getaddrinfo":
        block.check_lookup(*arguments[:2])
    elif event in ("socket.connect", "socket.sendto", "socket.sendmsg"):
        connection, address = arguments
        if address and connection.family in (socket.AF_INET, socket.AF_INET6) and not block.allows(*address[:2]):
            raise block.refusal(*address[:2])


@functools.cache
def _watch_sockets() -> None:
    """Python can't remove an audit hook, so there is one, which does nothing between tests."""
    sys.addaudithook(_audit)


def _redirect(httpx: ModuleType, patch: pytest.MonkeyPatch, block: Block, url: str) -> None:
    send, send_async = httpx.HTTPTransport.handle_request, httpx.AsyncHTTPTransport.handle_async_request
    stand_in = httpx.URL(url)

    def destination(request: Any) -> str | None:
        """The stand-in's address for this request, or nothing if it may go where it was going."""
        host, port = request.url.host, request.url.port or _DEFAULT_PORTS.get(request.url.scheme, 0)
        if (host, port) == (stand_in.host, stand_in.port):
            return str(request.url)
        if block.allows(host, port):
            return None
        if request.method == "POST" and (path := _MODEL_PATH.search(request.url.path)):
            return f"{url}/v1/{path[1]}"
        # The audit hook would not see a request on a connection that was open before the test.
        raise block.refusal(host, port)

    # Each request has a new transport, since the client's own may lead to a proxy. None of the app's keys is passed on.
    def moved(request: Any, to: str, content: bytes) -> Any:
        return httpx.Request(request.method, to, headers={"Content-Type": "application/json"}, content=content)

    def handle(transport: Any, request: Any) -> Any:
        if not (to := destination(request)):
            return send(transport, request)
        with httpx.HTTPTransport(verify=False) as direct:
            reply = send(direct, moved(request, to, request.read()))
            return httpx.Response(reply.status_code, headers=reply.headers, stream=httpx.ByteStream(reply.read()))

    async def handle_async(transport: Any, request: Any) -> Any:
        if not (to := destination(request)):
            return await send_async(transport, request)
        async with httpx.AsyncHTTPTransport(verify=False) as direct:
            reply = await send_async(direct, moved(request, to, await request.aread()))
            content = await reply.aread()
            return httpx.Response(reply.status_code, headers=reply.headers, stream=httpx.ByteStream(content))

    patch.setattr(httpx.HTTPTransport, "handle_request", handle)
    patch.setattr(httpx.AsyncHTTPTransport, "handle_async_request", handle_async)


@contextmanager
def confined(url: str, allowed: Collection[Address]) -> Iterator[Block]:
    """`url` is the stand-in's, whose address must be among those allowed."""
    global _block
    block = Block(allowed)
    _watch_sockets()
    with pytest.MonkeyPatch.context() as patch:
        # The providers' clients are built on one or the other, by their version.
        for name in filter(importlib.util.find_spec, ("httpx", "httpx2")):
            _redirect(importlib.import_module(name), patch, block, url)
        _block = block
        try:
            yield block
        finally:
            _block = None
