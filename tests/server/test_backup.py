"""A backup of a running server restores whole, and a bad one leaves nothing behind."""

import hashlib
import io
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from furnish import ADMIN_KEY, ERASED_TEXT, check_furnished, furnish
from serving import Server, clean_environment, eventually
from spanlane.common.settings import Settings
from spanlane.features.backup import archive as backup
from spanlane.pipeline import Pipeline
from spanlane.store import cursors, schema
from spanlane.store.engines.embedded import EmbeddedEngine
from spans import new_id, send, span
from test_erasure import spans_of, store, unmasked


def spanlane(*arguments, env=None):
    line = [sys.executable, "-m", "spanlane", *map(str, arguments)]
    return subprocess.run(line, env=env or clean_environment(), capture_output=True, text=True, timeout=120)


def refused(done, reason):
    return done.returncode == 1 and reason in " ".join(done.stderr.split())


def sealed(body):
    return body + hashlib.sha256(body).digest()


def contents(engine):
    tables = engine.query("SHOW TABLES FROM spanlane_store")[0].to_pylist()
    read = "SELECT toString(tuple(*)) AS row FROM spanlane_store.{} ORDER BY row"
    return {table: engine.query(read.format(table)).to_pylist() for table in tables if table != "writers"}


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    with closing(EmbeddedEngine(tmp_path_factory.mktemp("backup"))) as engine:
        schema.migrate(engine)
        return b"".join(backup.dump(engine))


def test_all_that_was_acknowledged_under_load_is_restored(tmp_path, store_flags):
    file, acknowledged, done = tmp_path / "backup", [], threading.Event()

    def load():
        while not done.wait(0.02):
            send(server, spans_of(run := new_id()))
            acknowledged.append(run)

    with Server(tmp_path / "first", *store_flags, key=ADMIN_KEY) as server, ThreadPoolExecutor() as pool:
        keys = furnish(server)
        senders = [pool.submit(load) for _ in range(2)]
        try:
            eventually(lambda: len(acknowledged) > 10)
            before = set(acknowledged)
            result = spanlane("backup", file, env=server.env)
        finally:
            done.set()
        assert result.returncode == 0, result.stderr
        assert [sender.result() for sender in senders] and len(acknowledged) > len(before)
    assert file.stat().st_mode & 0o777 == 0o600
    result = spanlane("restore", file, "--data", tmp_path / "second")
    assert result.returncode == 0, result.stderr
    with Server(tmp_path / "second", key=ADMIN_KEY) as restored:
        restored.settle()
        runs = {run["id"]: run["span_count"] for run in restored.sql("SELECT id, span_count FROM runs")}
        assert {runs.get(run) for run in before} == {2}
        stored = restored.sql("SELECT TraceId, count() AS n FROM otel_traces GROUP BY TraceId")
        assert runs == {row["TraceId"]: int(row["n"]) for row in stored}
        check_furnished(restored, keys)
        assert refused(spanlane("restore", file, "--data", restored.data), "in use")


def test_small_pages_hold_each_row_once_even_of_a_later_table(tmp_path, monkeypatch):
    later = "CREATE TABLE spanlane_store.later (a Bool, b UInt64, c String) ENGINE = MergeTree ORDER BY (a, b)"
    monkeypatch.setattr(backup, "PAGE_BYTES", 64_000)
    with closing(Pipeline(Settings(data=tmp_path / "first"))) as pipeline:
        run = new_id()
        store(pipeline, [span(run, n, 1, attributes={"text": new_id() * 30}) for n in range(2, 600)], "o'\\dd")
    with closing(EmbeddedEngine(tmp_path / "first")) as engine:
        engine.execute(later)
        engine.execute(
            "INSERT INTO spanlane_store.later SELECT number % 2, number, randomString(900) FROM numbers(900)"
        )
        engine.execute("ALTER TABLE spanlane_store.later UPDATE c = hex(c) WHERE 1 SETTINGS mutations_sync = 1")
        pages, expected = list(backup.dump(engine)), contents(engine)
    for table in (b"later", b"records"):
        assert sum(page[10:].startswith(table) for page in pages) > 3
    with closing(EmbeddedEngine(tmp_path / "second")) as engine:
        engine.execute("CREATE DATABASE spanlane_store")
        engine.execute(later)
        backup.load(engine, io.BytesIO(b"".join(pages)))
        assert contents(engine) == expected


def test_what_happens_between_two_tables_is_finished_by_the_restore(tmp_path):
    erased, late = new_id(), new_id()
    with closing(Pipeline(Settings(data=tmp_path / "first"))) as pipeline:
        store(pipeline, spans_of(erased, ERASED_TEXT))
        pages = []
        for page in backup.dump(pipeline.engine):
            pages.append(page)
            if page[10:].startswith(b"writers"):  # A writer that the backup's cursors know nothing of.
                store(pipeline, spans_of(late))
                pipeline.engine.execute(
                    f"INSERT INTO {schema.RECORDS} SELECT * REPLACE (reverse(trace_id) AS trace_id, 7 AS writer, "
                    f"{cursors.now()} AS batch) FROM (SELECT * FROM {schema.RECORDS} WHERE trace_id = '{late}')"
                )
            if page[10:].startswith(b"records"):
                assert pipeline.eraser.erase_run(erased, None).run_ids == {erased}
    with closing(EmbeddedEngine(tmp_path / "second")) as engine:
        backup.load(engine, io.BytesIO(b"".join(pages)))
        assert not unmasked(engine, ERASED_TEXT)
    with closing(Pipeline(Settings(data=tmp_path / "second"))) as pipeline:
        eventually(lambda: pipeline.engine.query("SELECT id FROM spanlane.runs").num_rows == 2)
        assert set(pipeline.engine.query("SELECT id FROM spanlane.runs")[0].to_pylist()) == {late, late[::-1]}


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda whole: whole[:-1], "cut short or altered"),
        (lambda whole: whole[:18], "cut short or altered"),
        (lambda whole: whole[:99] + bytes([whole[99] ^ 1]) + whole[100:], "cut short or altered"),
        (lambda whole: b"", "not a spanlane backup"),
        (lambda whole: sealed(whole[:19] + bytes([schema.VERSION + 1]) + whole[20:-32]), "Upgrade spanlane"),
        (lambda whole: sealed(whole[:-32].replace(b"format", b"absent")), "absent"),
    ],
)
def test_a_bad_file_leaves_nothing(tmp_path, whole, spoil, reason):
    (file := tmp_path / "backup").write_bytes(spoil(whole))
    assert refused(spanlane("restore", file, "--data", tmp_path / "data"), reason)
    assert list(tmp_path.iterdir()) == [file]


def test_a_folder_must_be_empty(tmp_path, whole):
    (file := tmp_path / "backup").write_bytes(whole)
    assert refused(spanlane("restore", file, "--data", tmp_path), "not empty")
    assert list(tmp_path.iterdir()) == [file]
    (empty := tmp_path / "empty").mkdir()
    assert spanlane("restore", file, "--data", empty).returncode == 0
    assert [path.name for path in empty.iterdir()] == ["clickhouse"]


def test_an_answer_that_is_cut_short_spares_the_earlier_backup(tmp_path, whole):
    class Cut(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n" + whole[:-40])

    (file := tmp_path / "backup").write_bytes(b"earlier")
    with HTTPServer(("127.0.0.1", 0), Cut) as proxy:
        threading.Thread(target=proxy.handle_request, daemon=True).start()
        done = spanlane("backup", file, env=clean_environment(SPANLANE_URL=f"http://127.0.0.1:{proxy.server_port}"))
    assert refused(done, "cut short")
    assert list(tmp_path.iterdir()) == [file] and file.read_bytes() == b"earlier"
