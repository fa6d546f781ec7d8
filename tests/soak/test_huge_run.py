"""A run far past the limit of its size, which is one row of the runs table."""

from contextlib import closing

import psutil
from serving import Server, eventually
from spanlane.runs.tree import MAX_SPANS
from spanlane.store.engines.embedded import EmbeddedEngine
from spans import JSON, agent, as_json, llm, new_id, request, send, span, span_id, tool

SPANS, STEP = 500_000, 10_000


def test_a_run_past_the_limit_holds_up_nothing(tmp_path):
    run = new_id()

    def step(n):
        if n % 2:
            return llm(run, n, 1, start=n)
        said = {"gen_ai.tool.call.arguments": f'{{"q": "{new_id() * 3}"}}', "gen_ai.tool.call.result": new_id() * 6}
        return tool(run, n, 1, "search", attributes=said, start=n)

    def listed(run):
        return eventually(lambda: server.sql(f"SELECT span_count FROM all_runs WHERE id = '{run}'"), 300)[0][
            "span_count"
        ]

    def others_get_through():
        send(server, [span(other := new_id())])
        assert listed(other) == 1

    with Server(tmp_path) as server:
        template = as_json(request(map(step, range(2, STEP + 2))))
        for first in range(0, SPANS, STEP):
            body = template.replace(b'"spanId": "0000', b'"spanId": "%04x' % (first // STEP))
            eventually(lambda body=body: server.http.post("/v1/traces", content=body, headers=JSON).is_success, 120)
            print(first, psutil.Process(server.process.pid).memory_info().rss >> 20, "MiB", flush=True)
        send(server, [agent(run, 1, None, "lead", end=SPANS + 9)])
        server.kill()
        server.start()
        for _ in range(12):  # enough parts for merges to take in the huge row
            others_get_through()
        assert listed(run) == MAX_SPANS
        assert "run_too_large" in [finding["kind"] for finding in server.get(f"/api/runs/{run}")["findings"]]
        assert server.get(f"/api/runs/{run}/spans/{span_id(2)}")
        assert "Could not assemble" not in server.log(), server.log()
    with closing(EmbeddedEngine(tmp_path)) as engine:
        engine.execute("OPTIMIZE TABLE spanlane_store.runs FINAL SETTINGS optimize_throw_if_noop = 1")
