"""What is erased is gone from everywhere, and stays gone."""

import json
import os
import pty
import subprocess
import sys
from contextlib import closing
from urllib.parse import quote

import pytest
from serving import Server, eventually, stand_in
from spanlane.common.settings import Settings
from spanlane.features.tables import ALL_TABLES
from spanlane.ingest.prepare import prepare
from spanlane.pipeline import Pipeline, open_engine
from spanlane.store import cursors
from spanlane.store.removal import Remover
from spanlane.store.tables import RunTable
from spanlane.store.tombstones import ERASED, Tombstones
from spans import JSON, agent, as_json, llm, log, new_id, post, request, send, span


def spans_of(run, user="someone", session=None):
    return [agent(run, 1, None, "a", attributes={"user.id": user, "session.id": session or new_id()}), llm(run, 2, 1)]


def erase(server, kind, name, **params):
    return server.http.delete(f"/api/{kind}/{quote(name)}", params=params).raise_for_status().json()["runs"]


def sightings(server, run):
    """The views and routes that show anything of it."""
    columns = server.sql(
        "SELECT table, name FROM system.columns WHERE database = 'spanlane' AND name IN ('run_id', 'TraceId')"
    )
    counts = " UNION ALL ".join(
        f"SELECT '{c['table']}' v FROM {c['table']} WHERE {c['name']} = '{run}'" for c in columns
    )
    seen = {row["v"] for row in server.sql(counts)}
    seen |= {"list"} if server.get("/api/runs", id_prefix=run)["runs"] else set()
    return seen | ({"api"} if server.http.get(f"/api/runs/{run}").status_code != 404 else set())


def store(pipeline, items, tenant=""):
    pipeline.writer.submit(prepare(as_json(request(items)), "traces", True, tenant)[0]).result()


def unmasked(engine, marker):
    """The tables that hold this text in any column, hidden or not."""
    tables = engine.query("SHOW TABLES FROM spanlane_store")[0].to_pylist()
    sql = "SELECT 1 FROM spanlane_store.{} WHERE toString(tuple(*)) LIKE '%{}%' SETTINGS apply_deleted_mask = 0"
    return {table for table in tables if engine.query(sql.format(table, marker)).num_rows}


@pytest.fixture
def settings(tmp_path, store_flags):
    return Settings(data=tmp_path / "data", clickhouse=store_flags[1] if store_flags else None)


def test_a_run_stays_gone_through_retries_and_late_spans(either):
    run, other = new_id(), new_id()
    send(either, spans_of(run))
    send(either, [log(run, 2, body="private")], "logs")
    either.settle()
    assert sightings(either, run) >= {"api", "list", "runs", "steps", "agent_runs", "debug_events", "otel_traces"}
    assert erase(either, "runs", run.upper()) == 1
    assert not sightings(either, run)
    post(either, spans_of(run)).raise_for_status()
    post(either, [span(run, 3, 1), *spans_of(other)]).raise_for_status()
    post(either, [log(run, 2, body="late")], "logs").raise_for_status()
    either.settle()
    assert not sightings(either, run)
    assert either.get("/api/runs", id_prefix=other)["runs"][0]["span_count"] == 2
    assert either.http.delete(f"/api/runs/{run}").status_code == 404


@pytest.mark.parametrize("kind", ["user", "session"])
def test_runs_just_acknowledged_go_too_and_new_ones_are_stored(either, kind):
    name = f"{new_id()}/o'b\\r?ien #é{{x}}/" + "long" * 100
    listed, recent, bystander, later = (new_id() for _ in range(4))
    send(either, spans_of(listed, **{kind: name}))
    either.settle()
    send(either, spans_of(recent, **{kind: name}) + spans_of(bystander, **{kind: name[:32]}))
    assert erase(either, f"{kind}s", name) == 2
    send(either, spans_of(later, **{kind: name}))
    either.settle()
    assert [bool(sightings(either, run)) for run in (listed, recent, bystander, later)] == [False, False, True, True]


def test_app_narrows_and_a_slip_erases_nothing(server):
    user, shop, bank = new_id(), new_id(), new_id()
    send(server, spans_of(shop, user), app="shop")
    send(server, spans_of(bank, user), app="bank")
    for path in (f"users/{user}?ap=shop", f"users/{user}?app=", "users/"):
        assert server.http.delete(f"/api/{path}").status_code == 422
    assert erase(server, "runs", bank, app="shop") == 0
    assert erase(server, "users", user, app="shop") == 1
    assert not sightings(server, shop) and sightings(server, bank)


def test_an_admin_of_one_app_neither_erases_nor_blocks_another(tmp_path):
    shared, whole = new_id(), new_id()
    with Server(tmp_path, key="the-admin-key") as server:
        keys = {app: server.http.post("/api/keys", json={"role": "admin", "apps": [app]}).json()["key"] for app in "ab"}

        def call(app, method, path, items=None):
            headers = JSON | {"Authorization": f"Bearer {keys[app]}"}
            return server.http.request(method, path, content=items and as_json(request(items)), headers=headers)

        call("a", "POST", "/v1/traces", spans_of(shared, "ada") + spans_of(whole, "bob"))
        call("b", "POST", "/v1/traces", [span(shared, 3, 1), span(whole, 3, 1)])
        assert call("b", "DELETE", "/api/users/ada").json()["runs"] == 0
        assert call("b", "DELETE", "/api/users/ada?app=a").status_code == 403
        assert call("a", "DELETE", f"/api/runs/{shared}").json()["runs"] == 1
        for app, number in (("a", 4), ("b", 5)):
            call(app, "POST", "/v1/traces", [span(shared, number, 1)]).raise_for_status()
        assert [int(step["span_id"]) for step in server.get(f"/api/runs/{shared}/spans")["spans"]] == [3, 5]
        assert erase(server, "users", "bob") == 1
        assert not sightings(server, whole)


def test_the_text_leaves_tables_and_memory_and_a_restart_and_rebuild_bring_nothing_back(settings):
    run, other, marker = new_id(), new_id(), new_id()
    spans = [*spans_of(run, marker), *(span(run, n, 1, marker) for n in range(3, 1100))]
    with closing(Pipeline(settings)) as pipeline:
        store(pipeline, spans + spans_of(other))
        assert pipeline.reader.run(run, None) and pipeline.reader._kept
        eventually(lambda: unmasked(pipeline.engine, marker) == {"records", "runs"} and pipeline._assembler._sizes)
        assert pipeline.eraser.erase("user", [marker], None).run_ids == {run}
        assert not (pipeline.reader._kept or pipeline._assembler._sizes or pipeline._assembler._remembered)
        eventually(lambda: not unmasked(pipeline.engine, marker))
        assert unmasked(pipeline.engine, run) == {"erased"}
    with closing(Pipeline(settings)) as pipeline:
        store(pipeline, spans)
        assert pipeline.deriver.rebuild() == 1
        assert not unmasked(pipeline.engine, marker)


def test_what_expires_leaves_the_disk_and_every_table_of_runs_is_listed(settings):
    marker = new_id()
    with closing(Pipeline(settings)) as pipeline:
        store(pipeline, spans_of(new_id(), marker))
        eventually(lambda: unmasked(pipeline.engine, marker) == {"records", "runs"})
        remover = Remover(pipeline.engine, ALL_TABLES, pipeline.deriver.lock)
        remover.expire(cursors.now())
        remover.purge()
        assert not unmasked(pipeline.engine, marker)
        tables = pipeline.engine.query(
            "SELECT concat(database, '.', table) FROM system.columns "
            "WHERE database = 'spanlane_store' AND name IN ('tenant', 'trace_id', 'run_id')"
        )
        assert set(tables[0].to_pylist()) == {ERASED, *(t.name for t in ALL_TABLES if isinstance(t, RunTable))}


def test_the_next_start_finishes_an_erasure_that_got_only_as_far_as_its_tombstones(settings, store_flags):
    run, other = new_id(), new_id()
    with Server(settings.data, *store_flags) as server:
        send(server, spans_of(run) + spans_of(other))
        server.settle()
        post(server, [span(run, 3, 1)]).raise_for_status()
        server.kill()
        with closing(open_engine(settings)) as engine:
            Tombstones(engine).add({("", run)})
        server.start()
        assert not sightings(server, run)
        server.settle()
        assert not sightings(server, run) and sightings(server, other)


def test_other_processes_obey(tmp_path):
    run, user = new_id(), new_id()
    with stand_in(tmp_path) as clickhouse, Server(tmp_path, *clickhouse.flags) as eraser:
        with closing(Pipeline(Settings(data=tmp_path, clickhouse=clickhouse.url))) as other:
            with other.deriver.lock:  # It acknowledges the run, and can't assemble it until it is erased.
                store(other, spans_of(run, user))
                assert erase(eraser, "users", user) == 1
            eventually(lambda: ("", run) in other.deriver.tombstones)
            store(other, spans_of(run, user))
            assert other.reader.run(run, None) is None
        eventually(lambda: not sightings(eraser, run))
        # A process that has not heard, and dies before it does.
        with closing(open_engine(Settings(data=tmp_path, clickhouse=clickhouse.url))) as engine:
            engine.execute(f"INSERT INTO spanlane_store.records (trace_id, facts) VALUES ('{run}', '{user}')")
            eventually(lambda: not unmasked(engine, user))


def test_the_command_asks_first(server):
    run, second, user = new_id(), new_id(), f"../{new_id()}"
    send(server, spans_of(run) + spans_of(second, user))

    def command(*arguments, typed=None):
        keyboard, terminal = pty.openpty()
        with open(keyboard, "wb", 0) as keys, open(terminal if typed else os.devnull) as stdin:
            keys.write(typed or b"")
            line = [sys.executable, "-m", "spanlane", "erase", *arguments]
            return subprocess.run(line, env=server.env, stdin=stdin, capture_output=True, text=True)

    assert "--yes" in command(run).stderr
    assert command(run, typed=b"n\n").returncode == 1
    assert command(run, "--user", user, "--yes").returncode == 2
    assert sightings(server, run)
    assert command(run, typed=b"y\n").stdout.strip() == "Erased 1 run."
    assert json.loads(command("--user", user, "--yes", "--json").stdout)["run_ids"] == [second]
    assert not sightings(server, run) | sightings(server, second)
