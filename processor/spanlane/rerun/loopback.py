"""The stand-in's HTTP server. It holds production text, so it answers only this machine's callers who have its key.

It is the standard library's server, because that starts at once and adds nothing to an app's own dependencies.
"""

import re
import secrets
import socket
import socketserver
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

from spanlane.common.hosts import is_loopback

HOST = "127.0.0.1"
MAX_REQUEST_BYTES = 64 * 1024 * 1024
_PIECE_BYTES = 1024 * 1024


class Response(NamedTuple):
    status: int
    content_type: str
    content: bytes


class Refusal(Exception):
    """A request that can't be served. The message tells the developer why."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Request(NamedTuple):
    method: str
    path: str
    """Without the key and the query."""
    headers: Mapping[str, str]
    """By their names in lower case."""
    read: Callable[[], bytes]
    """Gives the body, or raises `Refusal` if the caller may not ask or sent too much."""


class LoopbackServer(socketserver.ThreadingTCPServer):
    allow_reuse_address = True
    daemon_threads = True
    request_queue_size = 1024

    def __init__(self, port: int, respond: Callable[[Request], Response]) -> None:
        self.key = f"rerun-{secrets.token_urlsafe(18)}"
        self.respond = respond
        self._connections: set[socket.socket] = set()
        super().__init__((HOST, port), _Handler)

    def process_request(self, request: Any, client_address: Any) -> None:
        self._connections.add(request)
        super().process_request(request, client_address)

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def server_close(self) -> None:
        """End the open connections too, or a process that outlives its rerun could go on asking."""
        super().server_close()
        for connection in self._connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A program that is stopped drops its connections, which is no fault."""
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class _Handler(BaseHTTPRequestHandler):
    server: LoopbackServer
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self) -> None:
        path = self.path.partition("?")[0]
        first, _, rest = path[1:].partition("/")
        in_path = self._is_key(first)
        headers = {name.lower(): value for name, value in self.headers.items()}
        unread = True

        def read() -> bytes:
            nonlocal unread
            self._admit(headers, in_path)
            body = self._body(headers)
            unread = False
            return body

        response = self.server.respond(Request(self.command, f"/{rest}" if in_path else path, headers, read))
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(response.content)))
        # One recorded failure stands for all of a client's own retries, and no refusal goes away by asking again.
        self.send_header("x-should-retry", "false")
        if unread:
            self.send_header("Connection", "close")
        self.end_headers()
        self.wfile.write(response.content)
        if unread:
            self._discard_the_rest()

    do_GET = do_PUT = do_PATCH = do_DELETE = do_OPTIONS = do_POST

    def _is_key(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), self.server.key.encode())

    def _admit(self, headers: Mapping[str, str], key_in_path: bool) -> None:
        if "origin" in headers or not is_loopback(re.sub(r":\d+$", "", headers.get("host", ""))):
            raise Refusal(403, "The stand-in model answers only programs on this machine, and no web page.")
        keys = headers.get("authorization", "").removeprefix("Bearer "), headers.get("x-api-key", "")
        if not key_in_path and not any(map(self._is_key, keys)):
            raise Refusal(401, "The stand-in model has a new key each time. Use the base URL that it gave, whole.")

    def _body(self, headers: Mapping[str, str]) -> bytes:
        if headers.get("content-encoding", "identity") != "identity":
            raise Refusal(415, "The stand-in model does not read compressed requests.")
        chunked = headers.get("transfer-encoding", "").lower() == "chunked"
        body = bytearray()
        for size in self._chunk_sizes() if chunked else [_size(headers.get("content-length", "0"), 10)]:
            if len(body) + size > MAX_REQUEST_BYTES:
                raise Refusal(413, f"The request is larger than the limit of {MAX_REQUEST_BYTES >> 20} MiB.")
            body += self.rfile.read(size)
        return bytes(body)

    def _chunk_sizes(self) -> Iterator[int]:
        while size := _size(self.rfile.readline(100).decode("latin-1").partition(";")[0], 16):
            yield size
            self.rfile.readline(2)
        self.rfile.readline(2)

    def _discard_the_rest(self) -> None:
        """Closing on a client that is still sending would show it a broken connection in place of the refusal."""
        self.connection.settimeout(1)
        with suppress(OSError):
            while self.connection.recv(_PIECE_BYTES):
                pass

    def log_message(self, format: str, *args: Any) -> None:
        """The terminal is the program's, and a request's line holds the key."""


def _size(text: str, base: int) -> int:
    with suppress(ValueError):
        if (size := int(text, base)) >= 0:
            return size
    raise Refusal(400, "The request does not state a valid length.")
