"""Far more is offered than can be taken."""

import re
import secrets
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
import httpx
from serving import Server
from spans import as_protobuf, llm, new_id, request, send, span
from traffic import by_grpc, by_http

SENDERS, SPANS, SECONDS = 120, 500, 8


def test_a_flood_is_refused_in_bounded_memory(tmp_path):
    mark = new_id()
    calls = [llm(mark, n + 1, None, attributes={"text": secrets.token_hex(2000)}) for n in range(SPANS)]
    template = as_protobuf(request(calls))

    def flood(number):
        """Ignores the delay that it is asked to keep."""
        answers = []
        with (
            httpx.Client(base_url=server.url, trust_env=False, timeout=60, verify=False) as client,
            grpc.insecure_channel(f"127.0.0.1:{server.grpc_port}", [("grpc.enable_http_proxy", 0)]) as channel,
        ):
            while time.monotonic() < end:
                run = new_id()
                body = template.replace(bytes.fromhex(mark), bytes.fromhex(run))
                answers.append((run, by_http(client, body) if number % 4 else by_grpc(channel, body)))
        return answers

    with Server(tmp_path, "--decoders", 0) as server, ThreadPoolExecutor(SENDERS) as pool:
        end = time.monotonic() + SECONDS
        answers = [answer for each in pool.map(flood, range(SENDERS)) for answer in each]
        taken = {run: SPANS for run, refusal in answers if not refusal}
        peak = int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{server.process.pid}/status").read_text())[1]) >> 10
        print(f"{len(taken)} of {len(answers)} requests taken; at most {peak} MiB", Counter(r for _, r in answers))
        assert 0 < 10 * len(taken) < len(answers)
        assert all("shortly" in refusal for _, refusal in answers if refusal)
        assert peak < 1024
        send(server, [span(new_id())])
        server.settle()
        stored = {row["id"]: row["span_count"] for row in server.sql("SELECT id, span_count FROM all_runs")}
        assert taken.items() <= stored.items()
        assert server.metric("spanlane_in_flight_bytes") == 0
