"""The embedded engine ignores a failed write. A limit on the size of files makes writes fail as a full disk does."""

import random
import resource
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pyarrow as pa
import pytest
from serving import Server, eventually
from spanlane.store.engines import disk_repair
from spanlane.store.engines.embedded import EmbeddedEngine
from spanlane.store.engines.engine import StoreError
from spans import new_id, post, send, span

LIMIT = 50_000
noise = random.Random(1).randbytes


@contextmanager
def small_files():
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (LIMIT, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def fill(engine):
    """Each part is under the limit, and their merger is over it."""
    engine.execute("CREATE TABLE spanlane.t (text String) ENGINE = MergeTree ORDER BY ()")
    texts = [noise(LIMIT // 3).hex() for _ in range(3)]
    for text in texts:
        engine.insert("spanlane.t", pa.table({"text": [text]}))
    return sorted(texts)


def stored(engine):
    return engine.query("SELECT text FROM spanlane.t ORDER BY text")["text"].to_pylist()


@pytest.mark.skipif(not hasattr(resource, "prlimit"), reason="only Linux can limit another process")
def test_a_cut_insert_is_refused_and_a_cut_merge_is_undone(tmp_path):
    with Server(tmp_path) as server:
        before = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (LIMIT, before[1]))
        large = span(new_id(), attributes={"text": noise(2 * LIMIT).hex()})
        reply = post(server, [large])
        assert (reply.status_code, "a write to the disk failed" in reply.text) == (503, True), reply.text
        sent, deadline = {}, time.monotonic() + 60
        while server.log().count("has been undone") < 2:
            assert time.monotonic() < deadline, "no merge was cut"
            run, text = new_id(), noise(LIMIT // 4).hex()
            if post(server, [span(run, attributes={"text": text})]).is_success:
                sent[run] = text
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, before)
        eventually(lambda: post(server, [span(new_id())]).is_success)
        server.kill()
        server.start()
        rows = server.sql("SELECT TraceId, SpanAttributes['text'] AS text FROM otel_traces")
        assert len(sent) > 1
        assert sent.items() <= {row["TraceId"]: row["text"] for row in rows}.items()
        send(server, [large])


def test_a_cut_merge_that_nobody_saw_is_undone_at_the_next_start(tmp_path, monkeypatch):
    monkeypatch.setattr(disk_repair, "WATCH_SECONDS", 3600)
    with closing(EmbeddedEngine(tmp_path)) as engine:
        texts = fill(engine)
        with small_files():
            engine.query("OPTIMIZE TABLE spanlane.t FINAL")
    with closing(EmbeddedEngine(tmp_path)) as engine:
        assert stored(engine) == texts
        assert not list(tmp_path.glob("**/detached/*"))


def test_a_slow_query_does_not_cost_another_table_its_source_parts(tmp_path):
    with closing(EmbeddedEngine(tmp_path)) as engine, ThreadPoolExecutor(1) as pool:
        engine.execute(
            "CREATE TABLE spanlane.a (number UInt8) ENGINE = MergeTree ORDER BY () SETTINGS index_granularity = 1"
        )
        engine.execute("INSERT INTO spanlane.a SELECT * FROM numbers(8)")
        texts = fill(engine)
        engine.execute(
            "ALTER TABLE spanlane.t MODIFY SETTING old_parts_lifetime = 2, "
            "cleanup_delay_period = 1, max_cleanup_delay_period = 1"
        )
        slow = pool.submit(
            engine.query,
            "SELECT sum(sleepEachRow(1) + number) FROM spanlane.a SETTINGS max_block_size = 1, max_threads = 1",
        )
        eventually(lambda: engine.query("SELECT count() FROM system.processes")[0][0].as_py() > 1)
        with small_files():
            engine.query("OPTIMIZE TABLE spanlane.t FINAL")
        assert slow.result()[0][0].as_py() == 28
        assert stored(engine) == texts


def test_a_read_that_meets_a_cut_merge_succeeds(tmp_path):
    with closing(EmbeddedEngine(tmp_path)) as engine:
        texts = fill(engine)
        with small_files():
            engine.query("OPTIMIZE TABLE spanlane.t FINAL")
        assert stored(engine) == texts
        assert not list(tmp_path.glob("**/detached/*"))


def test_a_part_without_checksums_is_not_trusted(tmp_path, monkeypatch):
    with closing(EmbeddedEngine(tmp_path)) as engine:
        texts = fill(engine)
        engine.execute("OPTIMIZE TABLE spanlane.t FINAL")
        [merged] = engine.query("SELECT name FROM system.parts WHERE table = 't' AND active")["name"].to_pylist()
        monkeypatch.setattr(disk_repair, "remove", lambda _: None)  # As after a kill.
    [part] = tmp_path.glob(f"clickhouse/store/*/*/{merged}")
    (part / "checksums.txt").write_bytes(b"")
    (part / "primary.cidx").write_bytes(b"")
    (part / "count.txt").write_bytes(b"1")
    with closing(EmbeddedEngine(tmp_path)) as engine:
        assert stored(engine) == texts
        assert engine.query("SELECT count() FROM spanlane.t")[0][0].as_py() == 3


def test_a_cut_delete_fails_and_the_table_still_opens(tmp_path):
    with closing(EmbeddedEngine(tmp_path)) as engine:
        texts = fill(engine)
        with small_files(), pytest.raises(StoreError, match="a write to the disk failed"):
            engine.execute(f"DELETE FROM spanlane.t WHERE text = '{'x' * LIMIT}'")
        assert stored(engine) == texts
    with closing(EmbeddedEngine(tmp_path)) as engine:
        assert stored(engine) == texts


def test_replaced_parts_stay_for_a_while_and_go_at_a_stop(tmp_path):
    def parts():
        return len(list(tmp_path.glob("clickhouse/store/*/*/*all_*")))

    with closing(EmbeddedEngine(tmp_path)) as engine:
        texts = fill(engine)
        engine.execute("OPTIMIZE TABLE spanlane.t FINAL")
        time.sleep(3 * disk_repair.WATCH_SECONDS)
        assert parts() > len(texts)
    assert parts() == 1
    with closing(EmbeddedEngine(tmp_path)) as engine:
        assert stored(engine) == texts
