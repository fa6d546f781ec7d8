"""Runs that another version or mapping derived are derived again in the background, and nothing else changes."""

import json
import tarfile
import threading
from contextlib import closing
from itertools import chain

import pytest
from furnish import ADMIN_KEY, RUN, check_furnished
from make_format_fixture import FORMATS
from serving import Server, eventually
from spanlane import normalize
from spanlane.common.settings import Settings
from spanlane.features.tables import ALL_TABLES
from spanlane.ingest import refresher
from spanlane.ingest.prepare import prepare
from spanlane.pipeline import Pipeline
from spanlane.store import cursors, refreshed_facts, staleness
from spanlane.store.engines.engine import StoreError
from spanlane.store.removal import Remover
from spans import agent, as_json, llm, log, new_id, request, send, span

REMAINING = "spanlane_refresh_remaining_runs"
MAPPING = '[fields]\nuser = "acme.customer"\nresponse_id = "acme.reply"\n'
SECRET = "a text that must go"


def spans_of(run):
    return [
        agent(run, 1, None, "clerk", attributes={"acme.customer": SECRET}),
        llm(run, 2, 1, attributes={"acme.reply": run}),
    ]


def refreshed(server):
    eventually(lambda: server.metric(REMAINING) == 0)


@pytest.fixture
def mapping(tmp_path):
    (tmp_path / "mapping.toml").write_text(MAPPING)
    yield tmp_path / "mapping.toml"
    normalize.use_mapping(None)


@pytest.fixture
def upgraded(tmp_path, store_flags, mapping, monkeypatch):
    """A pipeline with a new mapping, whose refresher the test drives a run at a time, and its runs, newest first."""
    monkeypatch.setattr(refresher.Refresher, "jobs", lambda _: [])
    monkeypatch.setattr(refresher, "_RECORDS_A_STEP", 1)
    monkeypatch.setattr(staleness, "_FIRST_PAGE", 1)
    store = {"data": tmp_path / "data", "clickhouse": store_flags[1] if store_flags else None}
    runs = [new_id() for _ in range(3)]
    with closing(Pipeline(Settings(**store))) as pipeline:
        for run in reversed(runs):
            pipeline.writer.submit(prepare(as_json(request(spans_of(run))), "traces", True, "")[0]).result()
    with closing(Pipeline(Settings(**store, mapping=mapping))) as pipeline:
        pipeline.refresher.elect()
        yield pipeline, runs


def column(pipeline, sql):
    table = pipeline.engine.query(sql)
    return table[0].to_pylist() if table.num_rows else []


def with_user(pipeline):
    return set(column(pipeline, "SELECT id FROM spanlane.runs WHERE user_id IS NOT NULL"))


def finish(pipeline):
    while pipeline.refresher.step():
        pass


def test_a_folder_of_format_1_is_refreshed_once(tmp_path):
    with tarfile.open(FORMATS / "version_1.tar.xz") as tar:
        tar.extraction_filter = getattr(tarfile, "data_filter", None)  # Python has it from 3.11.4.
        tar.extractall(tmp_path)
    with Server(tmp_path / "data", key=ADMIN_KEY) as server:
        refreshed(server)
        # Format 1 had no such column.
        assert server.sql(f"SELECT cost_source FROM runs WHERE id = '{RUN}'") == [{"cost_source": "estimated"}]
        check_furnished(server, json.loads((tmp_path / "data" / "keys.json").read_text()))
        server.kill()
        server.start()
        refreshed(server)
        assert server.log().count("Refreshing 2 stored runs") == server.log().count("Refreshing") == 1


def test_the_newest_goes_first_and_only_derived_values_change(upgraded, monkeypatch):
    pipeline, runs = upgraded
    kept = (
        "SELECT toString(tuple(*)) FROM spanlane_store.records ORDER BY 1",
        "SELECT toString(tuple(*)) FROM spanlane.arrivals ORDER BY 1",
        # A live list sends the runs whose time of assembly is new.
        "SELECT toString((id, received_at, assembled_at, span_count)) FROM spanlane.runs ORDER BY 1",
    )
    before = [column(pipeline, sql) for sql in kept]
    assert pipeline.refresher.step()
    assert (with_user(pipeline), pipeline.refresher.remaining) == ({runs[0]}, 2)
    assert sorted(chain(*staleness.pages(pipeline.engine))) == sorted(runs[1:]), "A restart goes on with the rest"
    finish(pipeline)
    assert (with_user(pipeline), pipeline.refresher.remaining) == (set(runs), 0)
    assert [column(pipeline, sql) for sql in kept] == before
    monkeypatch.setattr(normalize, "normalize", None)
    [chunk] = pipeline.deriver.chunks(runs)
    users = [each.facts.user for stored in pipeline.deriver.read(chunk).values() for each in stored.spans]
    assert sorted(users, key=bool) == [None] * 3 + [SECRET] * 3, "Reading needs no normalizer any more"


def test_a_rebuild_keeps_the_facts_and_they_go_with_their_run(upgraded):
    pipeline, runs = upgraded
    assert pipeline.deriver.rebuild() == 3
    assert len(refreshed_facts.find(pipeline.engine, runs, "1")) == 6
    assert staleness.count(pipeline.engine) == 0
    pipeline.eraser.erase_run(runs[0], None)
    assert {each.trace_id for each in refreshed_facts.find(pipeline.engine, runs, "1")} == set(runs[1:])
    expire_all(pipeline)
    assert not refreshed_facts.find(pipeline.engine, runs, "1")


@pytest.mark.parametrize("how", ["erased", "expired"])
def test_a_run_that_is_removed_while_it_is_read_stays_gone(upgraded, monkeypatch, how):
    pipeline, runs = upgraded
    read = pipeline.deriver.read

    def read_and_remove(chunk):
        traces = read(chunk)
        monkeypatch.setattr(pipeline.deriver, "read", read)
        if how == "erased":
            pipeline.eraser.erase_run(runs[0], None)
        else:
            expire_all(pipeline)
        return traces

    monkeypatch.setattr(pipeline.deriver, "read", read_and_remove)
    finish(pipeline)
    staying = set(runs[1:]) if how == "erased" else set()
    assert set(column(pipeline, "SELECT id FROM spanlane_store.runs")) == with_user(pipeline) == staying
    assert {each.trace_id for each in refreshed_facts.find(pipeline.engine, runs, "1")} == staying


@pytest.mark.parametrize("store_flags", ["remote"], indirect=True)
def test_a_run_that_another_process_expires_just_before_the_write_stays_gone(upgraded, monkeypatch):
    pipeline, runs = upgraded
    store = pipeline.deriver.store

    def expire_and_store(*arguments):
        expire_all(pipeline)
        store(*arguments)

    monkeypatch.setattr(pipeline.deriver, "store", expire_and_store)
    finish(pipeline)
    assert not column(pipeline, "SELECT id FROM spanlane_store.runs")
    assert not refreshed_facts.find(pipeline.engine, runs, "1")


def test_a_run_that_fails_holds_up_no_other_and_is_tried_again(upgraded, monkeypatch):
    pipeline, runs = upgraded
    read = pipeline.deriver.read

    def fail_once(_):
        monkeypatch.setattr(pipeline.deriver, "read", read)
        raise StoreError("out of memory")

    monkeypatch.setattr(pipeline.deriver, "read", fail_once)
    finish(pipeline)
    assert (with_user(pipeline), pipeline.refresher.remaining) == (set(runs[1:]), 1)
    finish(pipeline)
    assert (with_user(pipeline), pipeline.refresher.remaining) == (set(runs), 0)


@pytest.mark.parametrize("store_flags", ["remote"], indirect=True)
def test_of_two_versions_only_the_one_that_started_last_refreshes(upgraded, store_flags, tmp_path):
    pipeline, runs = upgraded
    finish(pipeline)
    assert with_user(pipeline) == set(runs)
    with Server(tmp_path / "unused", *store_flags) as later:
        refreshed(later)
        assert not with_user(pipeline)
        pipeline.refresher.elect()
        finish(pipeline)
        assert not with_user(pipeline)
        # What the earlier process goes on receiving is refreshed too.
        late = new_id()
        pipeline.writer.submit(prepare(as_json(request(spans_of(late))), "traces", True, "")[0]).result()
        eventually(lambda: later.sql(f"SELECT user_id FROM runs WHERE id = '{late}'") == [{"user_id": None}])


def test_a_shared_trace_is_refreshed_and_a_live_list_gets_only_what_is_new(tmp_path, mapping):
    old, new = new_id(), new_id()
    with Server(tmp_path / "data") as server:
        send(server, spans_of(old), app="shop")
        send(server, [span(old, 3, 1)], app="bank")
        server.settle()
        with server.http.stream("GET", "/api/stream") as stream:
            place = next(line for line in stream.iter_lines() if line.startswith("id:")).split()[1]
    with Server(tmp_path / "data", "--mapping", mapping) as server:
        refreshed(server)
        assert server.sql("SELECT user_id, span_count FROM runs") == [{"user_id": SECRET, "span_count": 3}]
        send(server, spans_of(new))
        with server.http.stream("GET", "/api/stream", headers={"Last-Event-ID": place}) as stream:
            assert new in next(line for line in stream.iter_lines() if line.startswith("data:"))
        # A result that names only a response finds a call whose id was first read by the refresh.
        result = {"gen_ai.evaluation.name": "polite", "gen_ai.evaluation.score.value": 1, "gen_ai.response.id": old}
        send(server, [log("", 0, "gen_ai.evaluation.result", attributes=result)], "logs")
        assert eventually(lambda: server.sql("SELECT run_id FROM scores")) == [{"run_id": old}]


def expire_all(pipeline):
    """As another process would: with a lock of its own."""
    Remover(pipeline.engine, ALL_TABLES, threading.Lock()).expire(cursors.now())
