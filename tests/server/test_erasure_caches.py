"""An erasure also empties the caches that hold text by its content."""

import os
import random
from contextlib import closing

import pytest
import text_holders
from serving import Server, eventually, stand_in
from spanlane.common.settings import Settings
from spanlane.ingest.decoder_process import DecoderProcess
from spanlane.pipeline import Pipeline
from spans import as_protobuf, log, new_id, request, span
from test_pieces import conversation, store
from text_holders import holders


@pytest.fixture
def pipeline(tmp_path):
    with closing(Pipeline(Settings(data=tmp_path / "data"))) as running:
        yield running


def test_no_cache_keeps_the_text_of_an_erased_run(pipeline):
    run, marker = new_id(), "zebracrossing"
    spans, logs, _ = conversation(random.Random(1), run, marker)
    failed = span(run, 50, attributes={"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "find"})
    failed["status"] = {"code": 2, "message": f"cannot find {marker} anywhere"}
    store(pipeline, [*spans, failed])
    store(pipeline, logs, "logs")
    pipeline.deriver.refresh([run])
    assert holders(marker) >= {"_long_cache", "_statuses", "_key_lines", "_masked_lines"}
    pipeline.eraser.erase_run(run, None)
    assert not holders(marker)


def test_no_cache_keeps_the_text_of_an_erased_log_record_without_a_trace(pipeline):
    marker = "pelicancrossing"
    loose = log("", 1, "gen_ai.user.message", f"I am {marker}", {"user.id": "ada"})
    for _ in range(2):  # An attribute is cached when it comes again.
        store(pipeline, [loose], "logs")
    assert holders(marker)
    assert pipeline.eraser.erase("user", ["ada"], None).logs
    assert not holders(marker)


def test_another_process_forgets_such_a_log_record_too(tmp_path):
    marker = "puffincrossing"
    with (
        stand_in(tmp_path) as clickhouse,
        Server(tmp_path, *clickhouse.flags) as eraser,
        closing(Pipeline(Settings(data=tmp_path, clickhouse=clickhouse.url))) as other,
    ):
        for _ in range(2):
            store(other, [log("", 1, "gen_ai.user.message", f"I am {marker}", {"user.id": "ada"})], "logs")
        assert holders(marker)
        assert eraser.http.delete("/api/users/ada").json()["logs"]
        eventually(lambda: not holders(marker))


def test_an_idle_decoder_process_forgets_before_the_erasure_returns(pipeline, tmp_path, monkeypatch):
    watching = f"import pathlib, text_holders\ntext_holders.watch(pathlib.Path({str(tmp_path)!r}))"
    (tmp_path / "sitecustomize.py").write_text(watching)
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), os.path.dirname(text_holders.__file__)]))
    run, marker = new_id(), "toucancrossing"
    body = as_protobuf(request(conversation(random.Random(2), run, marker)[0]))
    with closing(DecoderProcess()) as decoder:
        pipeline.writer.submit(decoder.prepare(body, False, "")[0]).result()
        assert text_holders.ask(tmp_path, marker)
        pipeline.eraser.erase_run(run, None)
        assert not text_holders.ask(tmp_path, marker)
