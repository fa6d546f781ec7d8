"""Carry bytes between sockets. Through a Unix socket, a loopback-only namespace can reach one server outside it."""

import contextlib
import socket
import socketserver
import threading


def _pour(source, sink):
    with contextlib.suppress(OSError):
        while data := source.recv(65536):
            sink.sendall(data)
        sink.shutdown(socket.SHUT_WR)


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with socket.socket(self.server.family) as far:
            far.connect(self.server.target)
            threading.Thread(target=_pour, args=(self.request, far), daemon=True).start()
            _pour(far, self.request)


def _start(server, family, target):
    server.family, server.target, server.daemon_threads = family, target, True
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return server


def entrance(path):
    """Inside the namespace: the URL of a port that leads to the Unix socket at `path`."""
    server = _start(socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Handler), socket.AF_UNIX, path)
    return f"http://127.0.0.1:{server.server_address[1]}"


@contextlib.contextmanager
def exit_to(port, path):
    """Outside it: a Unix socket at `path` that leads to a loopback port."""
    with _start(socketserver.ThreadingUnixStreamServer(path, _Handler), socket.AF_INET, ("127.0.0.1", port)) as server:
        try:
            yield
        finally:
            server.shutdown()
