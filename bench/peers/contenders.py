"""How to start each contender, and how to count what it has made queryable. The namespace has every port free."""

import sqlite3
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path

import urllib3

from bench.harness import DISK_BYTES, Refused
from bench.peers import VENVS
from bench.peers.processes import Processes

PORT, _SQL_PORT = 14318, 18123
URL, _SQL_URL = f"http://127.0.0.1:{PORT}", f"http://127.0.0.1:{_SQL_PORT}"
_STAND_IN = Path(__file__).resolve().parents[2] / "tests" / "support" / "clickhouse_standin.py"
_START_SECONDS = 180

_http = urllib3.PoolManager(retries=False, timeout=120)


@dataclass
class Ready:
    count: Callable[[], int]
    disk_bytes: Callable[[], int]
    senders: int = 8
    headers: dict[str, str] = field(default_factory=dict)


def spanlane(processes: Processes) -> Ready:
    ports = "--port", PORT, "--grpc-port", 0, "--sql-port", _SQL_PORT
    processes.start(sys.executable, "-m", "spanlane", "serve", "--data", processes.data, *ports)
    _await(processes, f"{URL}/readyz")
    return Ready(lambda: int(_sql("SELECT sum(span_count) FROM all_runs")), lambda: int(_sql(DISK_BYTES)))


def stock(processes: Processes) -> Ready:
    processes.start(sys.executable, _STAND_IN, _SQL_PORT, processes.data)
    _await(processes, f"{_SQL_URL}/ping")
    for statement in Path(__file__).with_name("otel_traces.sql").read_text().split(";\n")[:-1]:
        _sql(statement)
    [agent] = VENVS["rotel"].glob("lib/*/site-packages/rotel/rotel-agent")
    options = {"endpoint": _SQL_URL, "compression": "none", "async-insert": "false"}
    flags = [f"--clickhouse-exporter-{name}={value}" for name, value in options.items()]
    processes.start(agent, "start", f"--otlp-http-endpoint=127.0.0.1:{PORT}", "--exporter=clickhouse", *flags)
    _await(processes, URL)
    disk = "SELECT sum(bytes_on_disk) FROM system.parts WHERE active"
    return Ready(lambda: int(_sql("SELECT count() FROM otel.otel_traces")), lambda: int(_sql(disk)))


def mlflow(processes: Processes) -> Ready:
    database = processes.data / "mlflow.db"
    processes.start(
        VENVS["mlflow"] / "bin" / "mlflow",
        *("server", f"--port={PORT}", "--workers=2", f"--backend-store-uri=sqlite:///{database}"),
        MLFLOW_DISABLE_TELEMETRY="true",
        MLFLOW_MODEL_CATALOG_URI="",
        MLFLOW_SERVER_ENABLE_JOB_EXECUTION="false",
    )
    _await(processes, f"{URL}/health")

    def count() -> int:
        with closing(sqlite3.connect(database, timeout=60)) as connection:
            return int(connection.execute("SELECT count(*) FROM spans").fetchone()[0])

    # One sender for each worker: more would only queue for SQLite's lock.
    return Ready(count, lambda: database.stat().st_size, 2, {"x-mlflow-experiment-id": "0"})


def _sql(statement: str) -> bytes:
    reply = _http.request("POST", _SQL_URL, body=statement.encode())
    if reply.status != 200:
        raise Refused(reply.data.decode(errors="replace"))
    return reply.data


def _await(processes: Processes, url: str) -> None:
    deadline = time.monotonic() + _START_SECONDS
    while time.monotonic() < deadline:
        processes.check()
        with suppress(urllib3.exceptions.HTTPError):
            if _http.request("GET", url).status < 500:
                return
        time.sleep(0.02)
    raise Refused(f"not ready after {_START_SECONDS} s")
