"""A stand-in for Langfuse's list of projects and its OTLP route. `answer` is a function of the request's handler."""

import base64
import json
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

PUBLIC, SECRET = "pk-lf-standin", "sk-lf-standin"
BASIC = "Basic " + base64.b64encode(f"{PUBLIC}:{SECRET}".encode()).decode()


def says(body=b"", status=200, **headers):
    def answer(handler):
        handler.send_response(status)
        for name, text in headers.items():
            handler.send_header(name.replace("_", "-"), text)
        handler.end_headers()
        handler.wfile.write(body)

    return answer


def projects(*ids):
    return json.dumps({"data": [{"id": each, "name": "Shop", "metadata": {}} for each in ids]}).encode()


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests.append(self.path)
        with suppress(ConnectionError):
            (self.server.answer if self.headers["Authorization"] == BASIC else says(status=401))(self)

    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        says(Content_Type="application/x-protobuf", Content_Length="0")(self)

    def log_message(self, *_):
        pass


class LangfuseStandIn(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.env = {"LANGFUSE_BASE_URL": self.url, "LANGFUSE_PUBLIC_KEY": PUBLIC, "LANGFUSE_SECRET_KEY": SECRET}
        self.answer, self.requests, self.released = says(projects("p1")), [], threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.released.set()
        self.shutdown()
        self.server_close()
