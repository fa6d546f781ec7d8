"""Two spanlane processes on one stand-in for ClickHouse, behind a proxy that gives each every other request.

    python tests/support/two_processes.py COMMAND...

runs the command with `--url` and the proxy's URL added, and exits as it does.
"""

import itertools
import subprocess
import sys
import tempfile
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
from serving import Server, stand_in


@contextmanager
def serving(handler):
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


@contextmanager
def round_robin(*urls, intercept=lambda path, body: None):
    """Yields the proxy's URL. `intercept` may give a status and a body to answer with in place of a backend."""
    turns = itertools.cycle(urls)

    class Proxy(BaseHTTPRequestHandler):
        def forward(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            if answer := intercept(self.path, body):
                return self.answer(answer[0], {}, [answer[1]])
            headers = {name: value for name, value in self.headers.items() if name.lower() != "host"}
            request = httpx.Request(self.command, next(turns) + self.path, headers=headers, content=body)
            reply = http.send(request, stream=True)
            try:
                return self.answer(reply.status_code, reply.headers, reply.iter_raw())
            finally:
                reply.close()

        def answer(self, status, headers, chunks):
            self.send_response_only(status)
            for name, value in headers.items():
                if name not in ("connection", "transfer-encoding"):
                    self.send_header(name, value)
            self.send_header("Connection", "close")
            self.end_headers()
            for chunk in chunks:
                self.wfile.write(chunk)

        do_GET = do_POST = do_PUT = do_DELETE = forward

    with httpx.Client(trust_env=False, timeout=120) as http, serving(Proxy) as url:
        yield url


def main(command):
    with (
        tempfile.TemporaryDirectory() as folder,
        stand_in(Path(folder)) as clickhouse,
        Server(folder, *clickhouse.flags) as first,
        Server(folder, *clickhouse.flags) as second,
        round_robin(first.url, second.url) as url,
    ):
        status = subprocess.run([*command, "--url", url]).returncode
        shares = [int(server.metric("spanlane_records_stored_total")) for server in (first, second)]
        print(f"The two processes stored {shares[0]} and {shares[1]} records.")
        if status:
            print(first.log(), second.log())
        return status or not all(shares)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
