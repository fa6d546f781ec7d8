"""Removing pieces beside failed writes, ingest and other removals."""

import random
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
from serving import eventually
from spanlane.normalize.own_keys import BEFORE, PREFIX
from spanlane.store import cursors, piece_writer, run_rows
from spanlane.store.engines.engine import StoreError
from spanlane.store.pieces import PIECES
from spanlane.store.schema import RECORDS
from spans import event, new_id, span
from test_erasure import unmasked
from test_pieces import conversation, of_spans, pipeline, read, store  # noqa: F401

PATIENCE = 30


def fail_to_store(pipeline, monkeypatch, spans):  # noqa: F811
    """What comes before the records is stored, as after a kill or on a disk that has just filled."""
    insert = pipeline.engine.insert

    def refusing(table, rows):
        if table == RECORDS:
            raise StoreError("the disk is full")
        insert(table, rows)

    with monkeypatch.context() as patch, pytest.raises(StoreError):
        patch.setattr(pipeline.engine, "insert", refusing)
        store(pipeline, spans)


def test_erasing_a_user_takes_what_a_failed_write_left(pipeline, monkeypatch):  # noqa: F811
    rng, lost, begun, retried, marker = random.Random(1), new_id(), new_id(), new_id(), new_id()
    first, _, first_expected = conversation(rng, begun)
    again, _, again_expected = conversation(rng, retried)
    handler = {f"{PREFIX}id": "guard", BEFORE: f'"{marker}"'}
    result = event("gen_ai.evaluation.result", {"gen_ai.evaluation.name": "n", "gen_ai.evaluation.explanation": marker})
    named = {"user.id": "ada", "said": marker * 100}
    store(pipeline, first)
    theirs = [*conversation(rng, lost, marker)[0], span(lost, 98, attributes=handler, events=[result])]
    fail_to_store(pipeline, monkeypatch, theirs + again + [span(run, 99, attributes=named) for run in (lost, begun)])
    assert unmasked(pipeline.engine, marker) == {"pieces", "snapshots", "scores"}

    pipeline.eraser.erase("user", ["ada"], None)
    eventually(lambda: not unmasked(pipeline.engine, marker))
    store(pipeline, again)
    assert read(pipeline.engine, begun) == of_spans(first_expected, first)
    assert read(pipeline.engine, retried) == of_spans(again_expected, again)


def store_late_use(pipeline, run, marker=""):  # noqa: F811
    """Leave a run with one record, which is newer than the time that is returned, and whose pieces are older."""
    spans, _, expected = conversation(random.Random(2), run, marker)
    store(pipeline, spans)
    before = cursors.now()
    store(pipeline, spans[:1])
    pipeline.engine.execute(f"DELETE FROM {RECORDS} WHERE batch < {before}")
    return before, spans, expected


def test_ingest_and_assembly_go_on_while_pieces_expire(pipeline, monkeypatch):  # noqa: F811
    run, other, execute = new_id(), new_id(), pipeline.engine.execute
    before, spans, expected = store_late_use(pipeline, run)
    others, _, others_expected = conversation(random.Random(3), other)
    deleting, may_delete = threading.Event(), threading.Event()

    def slowly(sql, params=None):
        if sql.startswith(f"DELETE FROM {PIECES}"):
            deleting.set()
            may_delete.wait()
        execute(sql, params)

    monkeypatch.setattr(pipeline.engine, "execute", slowly)
    with ThreadPoolExecutor() as threads:
        expiry = threads.submit(pipeline.remover.expire, before)
        try:
            assert deleting.wait(PATIENCE)
            threads.submit(store, pipeline, spans[:10] + others).result(PATIENCE)
            eventually(lambda: run_rows.existing(pipeline.engine, [other]))
        finally:
            may_delete.set()
        expiry.result()
    store(pipeline, spans[1:])
    assert read(pipeline.engine, run) == of_spans(expected, spans)
    assert read(pipeline.engine, other) == of_spans(others_expected, others)


def test_retention_does_not_bring_back_the_pieces_of_a_run_that_is_being_erased(pipeline, monkeypatch):  # noqa: F811
    run, marker, engine = new_id(), new_id(), pipeline.engine
    before, _, _ = store_late_use(pipeline, run, marker)
    execute, erasing, renewing, at_pieces = engine.execute, threading.Event(), threading.Event(), threading.Event()

    def interleaved(sql, params=None):
        """Retention reads what to renew before the erasure deletes anything, and writes it as late as it can."""
        if sql.startswith(f"INSERT INTO {PIECES}"):
            renewed = engine.query(sql[sql.index("SELECT") :], params)
            renewing.set()
            assert at_pieces.wait(PATIENCE)
            engine.insert(PIECES, renewed.rename_columns(["trace_id", "tenant", "id", "batch", "text"]))
            return
        if sql.startswith(f"DELETE FROM {RECORDS}") and not erasing.is_set():
            erasing.set()
            assert renewing.wait(PATIENCE)
        execute(sql, params)
        if sql.startswith(f"DELETE FROM {PIECES}"):
            at_pieces.set()

    def withholding(*arguments):
        if renewing.is_set():  # The erasure has come to wait for its turn.
            at_pieces.set()
        return withhold(*arguments)

    withhold = piece_writer.PieceWriter.withholding
    monkeypatch.setattr(piece_writer.PieceWriter, "withholding", withholding)
    monkeypatch.setattr(engine, "execute", interleaved)
    with ThreadPoolExecutor() as threads:
        erasure = threads.submit(pipeline.eraser.erase_run, run, None)
        assert erasing.wait(PATIENCE)
        pipeline.remover.expire(before)
        erasure.result()
    assert not engine.query(f"SELECT id FROM {PIECES}").num_rows


@pytest.fixture(params=[150, 20], ids=["a few runs", "less than one run"])
def limit(request, monkeypatch):
    monkeypatch.setattr(piece_writer, "_REMEMBERED_IDS", request.param)
    return request.param


def test_the_writer_remembers_no_more_than_its_limit(limit, pipeline):  # noqa: F811
    rng, writer = random.Random(4), pipeline.remover._pieces
    runs = {run: conversation(rng, run) for run in (new_id() for _ in range(5))}
    for first in range(0, 14, 2):
        for spans, _, _ in runs.values():
            store(pipeline, spans[first : first + 2])
            assert sum(piece_writer._IDS_A_RUN + len(run.ids) for run in writer._runs.values()) <= limit
    assert len(writer._runs) < len(runs)
    for run, (spans, _, expected) in runs.items():
        assert read(pipeline.engine, run) == of_spans(expected, spans)
