"""A real spanlane server in a process of its own."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx


def free_port():
    """A port that the system gives to nobody else for a minute, because a closed connection lingers on it."""
    with socket.create_server(("127.0.0.1", 0)) as listener, socket.create_connection(listener.getsockname()):
        listener.accept()[0].close()
        return listener.getsockname()[1]


def eventually(check, seconds=30):
    """What `check` returns, once that is true."""
    deadline = time.monotonic() + seconds
    while not (result := check()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return result


def clean_environment(**more):
    # pytest's workers inherit a terminal's size from readline, and the commands would crop their tables to it.
    own = ("SPANLANE_", "OTEL_", "LANGFUSE_", "COLUMNS", "LINES")
    return {name: value for name, value in os.environ.items() if not name.startswith(own)} | more


def _answers(process, url, log=lambda: ""):
    assert process.poll() is None, log()
    with suppress(httpx.TransportError):
        return httpx.get(url, trust_env=False).is_success


class Server:
    def __init__(self, data, *flags, key=None, env=None):
        self.data, self.key = data, key
        self.port, self.grpc_port, self.sql_port = free_port(), free_port(), free_port()
        self.url, self.sql_url = f"http://127.0.0.1:{self.port}", f"http://127.0.0.1:{self.sql_port}"
        self.command = [sys.executable, "-m", "spanlane", "serve", "--data", data, "--port", self.port]
        self.command = list(
            map(str, [*self.command, "--grpc-port", self.grpc_port, "--sql-port", self.sql_port, *flags])
        )
        self.env = clean_environment(SPANLANE_URL=self.url, **(env or {}))
        if key:
            self.env |= {"SPANLANE_ADMIN_KEY": key, "SPANLANE_API_KEY": key}
        headers = {"Authorization": f"Bearer {key}"} if key else {}
        self.http = httpx.Client(base_url=self.url, headers=headers, trust_env=False, timeout=120)
        self._log = tempfile.TemporaryFile("a+", encoding="utf-8")  # noqa: SIM115

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()
        self.http.close()
        self._log.close()

    def start(self):
        self.process = subprocess.Popen(self.command, env=self.env, stdout=self._log, stderr=self._log)
        eventually(lambda: _answers(self.process, f"{self.url}/readyz", self.log), 60)

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def log(self):
        self._log.seek(0)
        return self._log.read()

    def get(self, path, **params):
        return self.http.get(path, params=params or None).raise_for_status().json()

    def events(self, run_id):
        events, page = [], {"next": ""}
        while page["next"] is not None:
            page = self.get(f"/api/runs/{run_id}/events", cursor=page["next"])
            events += page["events"]
        return events

    def sql(self, sql):
        reply = self.http.post("/api/sql", json={"sql": sql, "format": "JSON"})
        assert reply.is_success, reply.text
        return reply.json()["data"]

    def metric(self, name):
        lines = self.http.get("/metrics").raise_for_status().text.splitlines()
        return sum(float(line.rpartition(" ")[2]) for line in lines if line.startswith(name))

    def settle(self):
        """Wait until lists and SQL have all that was acknowledged."""
        eventually(lambda: self.metric("spanlane_assembly_lag_seconds") == 0)


class StandIn:
    """The stand-in for a ClickHouse server."""

    def __init__(self, data):
        self.data, self.port = data, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.flags = "--clickhouse", self.url, "--clickhouse-reader", self.url

    def start(self):
        script = Path(__file__).with_name("clickhouse_standin.py")
        self.process = subprocess.Popen([sys.executable, script, str(self.port), self.data])
        eventually(lambda: _answers(self.process, f"{self.url}/ping"), 60)

    def stop(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def stand_in(data):
    clickhouse = StandIn(data)
    clickhouse.start()
    try:
        yield clickhouse
    finally:
        clickhouse.stop()
