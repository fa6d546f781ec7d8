"""Erasing a user or a session reaches every run that names them, wherever and whenever it does."""

import json
import subprocess
import sys
import time
from contextlib import closing

import pytest
from serving import eventually
from spanlane.common.settings import Settings
from spanlane.pipeline import Pipeline
from spans import EPOCH, agent, event, llm, log, new_id, post, send, span
from test_erasure import store, unmasked


def now():
    return time.time() - EPOCH / 1e9


def erase(server, kind, name, **params):
    return server.http.delete(f"/api/{kind}s/{name}", params=params).raise_for_status().json()


def exists(server, run):
    return server.sql(f"SELECT count() AS n FROM otel_traces WHERE TraceId = '{run}'") != [{"n": 0}]


def name_everywhere(server, user, start):
    """Runs without a root, each naming the user in another place. Their first spans name nobody."""
    runs = [new_id() for _ in range(8)]
    send(server, [llm(run, 2, 1, start=start) for run in runs])

    def later():
        attributes = [
            {"langfuse.user.id": user},
            {"user.id": "another", "enduser.id": user},
            {"mlflow.trace.user": json.dumps(user)},
            {"metadata": json.dumps({"user_id": user})},
        ]
        post(
            server, [span(run, 3, 1, attributes=each, start=now()) for run, each in zip(runs, attributes, strict=False)]
        )
        post(server, [span(runs[4], 3, 1, events=[event("login", {"user.id": user})])])
        post(server, [span(runs[5], 3, 1)], resource={"enduser.id": user})
        post(server, [log(runs[6], 2, body="hello", attributes={"user.id": user})], "logs")
        post(server, [agent(runs[7], 1, None, "a", attributes={"user.id": user}, start=start)])

    return runs, later


def test_a_user_is_found_wherever_a_record_names_them(either):
    user, plain = new_id(), new_id()
    runs, name_them = name_everywhere(either, user, 0)
    name_them()
    send(either, [span(plain, name="GET /account", attributes={"enduser.id": user})])
    send(either, [log("", 0, body=user, attributes={"user.id": user}) | {"spanId": ""}], "logs")
    answer = erase(either, "user", user)
    assert (answer["run_ids"], answer["logs"]) == (sorted([*runs, plain]), 1)
    assert not any(exists(either, run) for run in answer["run_ids"])
    assert erase(either, "user", user)["logs"] == 0


def test_runs_under_way_go_when_they_name_the_user_and_new_ones_stay(either):
    user, new, buffered = new_id(), new_id(), new_id()
    before = now()
    runs, name_them = name_everywhere(either, user, before)
    assert erase(either, "user", user)["runs"] == 0
    name_them()
    post(either, [agent(buffered, 1, None, "a", attributes={"user.id": user}, start=before)])
    send(either, [llm(new, 2, 1, start=now())])
    send(either, [agent(new, 1, None, "a", attributes={"user.id": user}, start=now())])
    eventually(lambda: not any(exists(either, run) for run in [*runs, buffered]))
    assert either.get(f"/api/runs/{new}")["span_count"] == 2


@pytest.mark.parametrize("kind", ["user", "session"])
def test_a_late_root_shows_that_a_run_was_under_way(server, kind):
    name, run, before = new_id(), new_id(), now()
    erase(server, kind, name)
    send(server, [llm(run, 2, 1, attributes={f"{kind}.id": name}, start=now())])
    post(server, [agent(run, 1, None, "a", start=before)])
    eventually(lambda: not exists(server, run))


@pytest.mark.parametrize("is_late", [False, True])
def test_their_sessions_runs_go_unless_of_another_user_or_app(server, is_late):
    user, session, before = new_id(), {"session.id": new_id()}, now()
    theirs, anonymous, under_way, others, elsewhere, new = (new_id() for _ in range(6))
    root = agent(theirs, 1, None, "a", attributes=session | {"user.id": user}, start=before)
    send(server, [agent(run, 1, None, "a", attributes=session) for run in (anonymous, others)])
    send(server, [llm(others, 2, 1, attributes={"user.id": "another"}), llm(under_way, 2, 1), llm(theirs, 2, 1)])
    send(server, [agent(elsewhere, 1, None, "a", attributes=session)], app="bank")
    if is_late:
        erase(server, "user", user)
        post(server, [root])
    else:
        send(server, [root])
        line = [sys.executable, "-m", "spanlane", "erase", "--user", user, "--yes"]
        said = subprocess.check_output(line, env=server.env, text=True)
        assert all(part in said for part in ("2 runs", theirs, f"{anonymous}  (names no user", session["session.id"]))
    post(server, [agent(under_way, 1, None, "a", attributes=session)])
    send(server, [agent(new, 1, None, "a", attributes=session, start=now())])
    eventually(lambda: not any(exists(server, run) for run in (theirs, anonymous, under_way)))
    assert all(exists(server, run) for run in (others, elsewhere, new))


def test_an_app_does_not_erase_what_is_also_anothers(server):
    user, run, late = new_id(), new_id(), new_id()
    send(server, [llm(run, 2, 1), llm(late, 2, 1)], app="hr")
    send(server, [span(run, 4, 3, attributes={"user.id": user})], app="stock")
    answer = erase(server, "user", user, app="stock")
    assert (answer["runs"], answer["left"]) == (0, [run])
    send(server, [span(late, 4, 3, attributes={"user.id": user})], app="stock")
    assert erase(server, "user", user, app="hr")["left"] == []
    assert exists(server, run) and exists(server, late)


def test_late_spans_are_caught_after_a_restart_and_no_id_is_kept(tmp_path):
    user, session, first, late = (new_id() for _ in range(4))
    named = {"user.id": user, "session.id": session}
    with closing(Pipeline(Settings(data=tmp_path))) as pipeline:
        store(pipeline, [agent(first, 1, None, "a", attributes=named), llm(late, 2, 1)])
        assert pipeline.eraser.erase("user", [user], None).sessions == {session}
    with closing(Pipeline(Settings(data=tmp_path))) as pipeline:
        store(pipeline, [agent(late, 1, None, "a", attributes=named)])
        eventually(lambda: pipeline.reader.run(late, None) is None)
        eventually(lambda: not unmasked(pipeline.engine, user) | unmasked(pipeline.engine, session))
