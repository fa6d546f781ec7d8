"""What every area needs: sizes, rows, timing, and a real server whose CPU and memory are watched."""

import math
import os
import re
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import psutil
import urllib3

T = TypeVar("T")

CACHE = Path(__file__).resolve().parents[1] / ".cache" / "bench"
PROTOBUF, JSON = "application/x-protobuf", "application/json"
DISK_BYTES = "SELECT sum(disk_bytes) FROM storage"

PROGRAM = [sys.executable, "-m", "spanlane"]
"""The command that starts spanlane. `--program` puts another build in its place."""
_ENVIRONMENT = {
    name: value for name, value in os.environ.items() if not name.startswith(("SPANLANE_", "LANGFUSE_", "OTEL_"))
}
_PATIENCE_SECONDS = 600
_AS_AN_EXPORTER = urllib3.Retry(
    120, connect=0, read=0, status_forcelist=(429, 503), allowed_methods=None, raise_on_status=False
)


@dataclass(frozen=True)
class Scale:
    factor: float

    def __call__(self, size: int) -> int:
        return math.ceil(size * self.factor)


@dataclass(frozen=True)
class Row:
    case: str
    figures: dict[str, float]
    """Each value under its unit."""
    failure: str = ""


class Refused(Exception):
    """The server or a command gave an error."""


def seconds_of(action: Callable[[], object]) -> float:
    began = time.perf_counter()
    action()
    return time.perf_counter() - began


def percentiles(seconds: Sequence[float], *ranks: int) -> dict[str, float]:
    ordered = sorted(seconds)
    return {f"ms p{rank}": 1000 * ordered[math.ceil(len(ordered) * rank / 100) - 1] for rank in ranks}


def timed(case: str, action: Callable[[], object], times: int = 9) -> Row:
    """The first call is shown apart, because caches may serve the rest."""
    try:
        first, *rest = (seconds_of(action) for _ in range(1 + times))
    except Refused as error:
        return Row(case, {}, " ".join(str(error).split())[:100])
    return Row(case, {"ms first": 1000 * first, **percentiles(rest, 50)})


def in_parallel(action: Callable[[T], object], items: Sequence[T], senders: int) -> list[float]:
    """How long each item took."""
    with ThreadPoolExecutor(senders) as pool:
        return list(pool.map(lambda item: seconds_of(lambda: action(item)), items))


def scratch() -> tempfile.TemporaryDirectory[str]:
    """Beside the checkout, because the system's temporary folder may be in memory, where fsync is free."""
    CACHE.mkdir(parents=True, exist_ok=True)
    return tempfile.TemporaryDirectory(dir=CACHE)


def _wait(check: Callable[[], object], what: str, pause: float = 0.02) -> None:
    deadline = time.monotonic() + _PATIENCE_SECONDS
    while not check():
        if time.monotonic() > deadline:
            raise TimeoutError(f"Waited {_PATIENCE_SECONDS} s for {what}")
        time.sleep(pause)


class Server:
    def __init__(self, data: Path, log: Path, settings: dict[str, str]) -> None:
        self.data, self._log = data, log
        self._http = urllib3.PoolManager(maxsize=256, retries=_AS_AN_EXPORTER, timeout=_PATIENCE_SECONDS)
        self._peak = 0
        self._began = time.perf_counter()
        flags = "--data", str(data), "--port", "0", "--grpc-port", "0", "--sql-port", "0"
        with log.open("wb") as output:
            self._process = subprocess.Popen([*PROGRAM, "serve", *flags], env=_ENVIRONMENT | settings, stderr=output)
        self._watched = [psutil.Process(self._process.pid)]

    def wait_until_ready(self) -> None:
        _wait(lambda: "Keys" in self._log.read_text() or self._process.poll() is not None, "the server to start")
        if self._process.poll() is not None:
            raise RuntimeError(f"The server did not start: {self._log.read_text()}")
        banner = dict(re.findall(r"^  (\S+) +(.*)$", self._log.read_text(), re.M))
        self.url, self.grpc_address, self._sql_url = banner["OTLP/HTTP"], banner["OTLP/gRPC"], banner["SQL"]
        self.get("/readyz")
        self.ready_seconds = time.perf_counter() - self._began
        self._watched += self._watched[0].children(recursive=True)
        threading.Thread(target=self._watch_memory, daemon=True).start()

    def stop(self) -> None:
        self._process.terminate()
        self._process.wait()

    def get(self, path: str) -> bytes:
        return self._request("GET", self.url + path)

    def post(self, path: str, body: bytes, media_type: str = JSON) -> bytes:
        return self._request("POST", self.url + path, body=body, headers={"Content-Type": media_type})

    def export(self, body: bytes, media_type: str = PROTOBUF) -> None:
        self.post("/v1/traces", body, media_type)

    def sql(self, query: str) -> bytes:
        return self._request("POST", self._sql_url, body=query.encode())

    def command(self, *arguments: str) -> None:
        environment = _ENVIRONMENT | {"SPANLANE_URL": self.url}
        done = subprocess.run([*PROGRAM, *arguments], env=environment, capture_output=True, text=True)
        if done.returncode:
            raise Refused(f"exit {done.returncode}: {done.stderr}")

    def settle(self) -> None:
        _wait(lambda: b"\nspanlane_assembly_lag_seconds 0.0\n" in self.get("/metrics"), "assembly")

    def ingest(self, spans: int, send: Callable[[], object]) -> dict[str, float]:
        """What it costs until these spans are all in the SQL views."""
        before, cpu, began = self._span_count(), self.cpu_seconds(), time.perf_counter()
        send()
        self.settle()
        seconds, cpu = time.perf_counter() - began, self.cpu_seconds() - cpu
        if (stored := self._span_count() - before) != spans:
            raise RuntimeError(f"Sent {spans:,} spans, and the runs have {stored:,}")
        return {"spans/s": spans / seconds, "spans/CPU-s": spans / cpu, "MB peak": self.peak_mb}

    def refresh(self, spans: int) -> dict[str, float]:
        """What it costs a server that has just started until these stored spans are all refreshed."""
        cpu, began = self.cpu_seconds(), time.perf_counter()
        # Asking more often would add to the CPU time.
        _wait(lambda: b"\nspanlane_refresh_remaining_runs 0.0\n" in self.get("/metrics"), "the refresh", 0.2)
        seconds, cpu = time.perf_counter() - began, self.cpu_seconds() - cpu
        return {"spans/s": spans / seconds, "spans/CPU-s": spans / cpu, "MB peak": self.peak_mb}

    @property
    def peak_mb(self) -> float:
        self._peak = max(self._peak, sum(process.memory_info().rss for process in self._watched))
        return self._peak / 1e6

    def _watch_memory(self) -> None:
        with suppress(psutil.Error):
            while self.peak_mb:
                time.sleep(0.02)

    def cpu_seconds(self) -> float:
        return sum(sum(process.cpu_times()[:2]) for process in self._watched)

    def _span_count(self) -> int:
        # A build from before `all_runs` has every run in `runs`.
        view = "all_runs" if b"all_runs" in self.sql("SHOW TABLES") else "runs"
        return int(self.sql(f"SELECT sum(span_count) FROM {view}"))

    def _request(self, method: str, url: str, **more: Any) -> bytes:
        reply = self._http.request(method, url, **more)
        if reply.status != 200:
            raise Refused(f"{reply.status}: {reply.data[:500].decode(errors='replace')}")
        return reply.data


@contextmanager
def serving(data: Path | None = None, /, **settings: str) -> Iterator[Server]:
    """A server on this data folder, or on an empty one, with these environment variables."""
    with scratch() as folder:
        server = Server(data or Path(folder, "data"), Path(folder, "log"), settings)
        try:
            server.wait_until_ready()
            yield server
        finally:
            server.stop()
