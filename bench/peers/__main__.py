"""Measure each NAME=SPANS in the same way, and print a line of JSON for each."""

import json
import sys
import time
from functools import cache
from pathlib import Path

import urllib3

from bench.harness import PROTOBUF, Refused, in_parallel, scratch
from bench.peers import contenders
from bench.peers.processes import Processes
from bench.workload import Traffic, recorded_runs

_STALLED_SECONDS = 20
_RETRY = urllib3.Retry(120, status_forcelist=(429, 503), allowed_methods=None, backoff_factor=0.1, backoff_max=1)

_http = urllib3.PoolManager(maxsize=8, retries=_RETRY, timeout=600)
_traffic = cache(recorded_runs)


def _ingest(processes: Processes, ready: contenders.Ready, traffic: Traffic) -> dict[str, float]:
    def export(body: bytes) -> None:
        headers = ready.headers | {"Content-Type": PROTOBUF}
        reply = _http.request("POST", f"{contenders.URL}/v1/traces", body=body, headers=headers)
        if reply.status != 200:
            raise Refused(f"{reply.status}: {reply.data[:300].decode(errors='replace')}")

    cpu, began = processes.cpu_seconds(), time.perf_counter()
    in_parallel(export, traffic.bodies, ready.senders)
    seen, moved = 0, time.perf_counter()
    while (count := ready.count()) != traffic.spans:
        if count != seen:
            seen, moved = count, time.perf_counter()
        if time.perf_counter() - moved > _STALLED_SECONDS:
            raise Refused(f"it stored {count:,} of {traffic.spans:,} spans")
        time.sleep(0.1)
    seconds, cpu = time.perf_counter() - began, processes.cpu_seconds() - cpu
    return {"spans/s": count / seconds, "spans/CPU-s": count / cpu, "MB peak": processes.peak_bytes / 1e6}


def _measure(name: str, traffic: Traffic) -> dict[str, float]:
    with scratch() as folder:
        processes, began = Processes(Path(folder)), time.perf_counter()
        try:
            ready = getattr(contenders, name)(processes)
            seconds = time.perf_counter() - began
            time.sleep(2)  # What is left of starting, such as a second worker, is no cost of ingest.
            figures = _ingest(processes, ready, traffic)
            disk = ready.disk_bytes()
        finally:
            processes.stop()
    return figures | {"B/span on disk": disk / traffic.spans, "s to ready": seconds}


if len(Path("/proc/net/route").read_text().splitlines()) > 1:
    sys.exit("This runs only in a network namespace with no route out: make bench ARGS='--only peers'")
for argument in sys.argv[1:]:
    name, spans = argument.split("=")
    traffic = _traffic(int(spans))
    try:
        figures, failure = _measure(name, traffic), ""
    except (Refused, urllib3.exceptions.HTTPError) as error:
        figures, failure = {}, " ".join(str(error).split())[:300]
    print(json.dumps([name, traffic.spans, figures, failure]), flush=True)
