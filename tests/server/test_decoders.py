"""Under load, requests are decoded in other processes, with the same result."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor

import psutil
from serving import Server, eventually
from spans import PROTOBUF, agent, as_protobuf, event, llm, new_id, request, span_id


def body(run, app, events=()):
    calls = [llm(run, n, 1, start=n, attributes={"note": "密 " * 100}) for n in range(2, 200)]
    root = agent(run, 1, None, "a", end=300, attributes={"password": "hunter2"}, events=list(events))
    return as_protobuf(request([root, *calls], app=app))


def test_decoder_processes_change_nothing_and_may_die(tmp_path):
    with Server(tmp_path, "--decoders", 1) as server, ThreadPoolExecutor(12) as senders:
        children = psutil.Process(server.process.pid).children

        def post(content):
            return server.http.post("/v1/traces", content=content, headers=PROTOBUF).status_code

        def burst():
            runs = [new_id() for _ in range(24)]
            assert set(senders.map(post, [body(run, f"app-{n % 3}") for n, run in enumerate(runs)])) == {200}
            return runs

        alone = new_id()
        assert (post(body(alone, "app-0")), children()) == (200, [])
        [child] = eventually(lambda: burst() and children())
        eventually(
            lambda: burst() and (used := sum(child.cpu_times()[:2])) and burst() and sum(child.cpu_times()[:2]) > used
        )
        runs = burst()
        server.settle()
        for path in ("", f"/spans/{span_id(1)}", f"/spans/{span_id(9)}"):
            assert server.get(f"/api/runs/{runs[0]}{path}") | {"id": 0} == server.get(f"/api/runs/{alone}{path}") | {
                "id": 0
            }
        listed = {run["id"]: (run["app"], run["llm_calls"]) for run in server.get("/api/runs", limit=1000)["runs"]}
        assert [listed[run] for run in runs] == [(f"app-{n % 3}", 198) for n in range(24)]

        assert post(body(new_id(), "cut")[:-9]) == 400
        scored, result = new_id(), {"gen_ai.evaluation.name": "good", "gen_ai.evaluation.score.value": 1.0}
        assert post(body(scored, "app-0", [event("gen_ai.evaluation.result", result)])) == 200
        assert len(server.get(f"/api/runs/{scored}/scores")["scores"]) == 1
        server.http.delete(f"/api/runs/{runs[0]}").raise_for_status()
        assert post(body(runs[0], "app-0")) == 200
        assert server.http.get(f"/api/runs/{runs[0]}").status_code == 404

        os.kill(child.pid, signal.SIGKILL)
        [successor] = eventually(lambda: burst() and [each for each in children() if each != child])
        server.kill()
        eventually(lambda: not successor.is_running() or successor.status() == psutil.STATUS_ZOMBIE)
