"""The recordings, sent to a server."""

import random

from recorded import CASES, traces_of
from sketch import view
from truth import requests_of, truths_of


def test_a_server_gives_the_same_however_the_requests_come(either):
    rng = random.Random(1)
    cases = rng.sample(CASES, 3)
    requests = [request for case in cases for request in requests_of(case)]
    requests += rng.sample(requests, len(requests) // 2)
    rng.shuffle(requests)
    for signal, body in requests:
        either.http.post(f"/v1/{signal}", content=body, headers={"Content-Type": "application/json"}).raise_for_status()
    either.settle()
    for case in cases:
        for truth in truths_of(case):
            run_id = truth["trace_id"]
            shown = view(traces_of(case)[run_id], run_id)
            assert either.get(f"/api/runs/{run_id}") == shown["run"]
            assert either.get("/api/runs", id_prefix=run_id)["runs"] == [shown["run"]]
            assert either.events(run_id) == shown["events"]
