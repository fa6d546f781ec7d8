"""The hub goes on finding changes after a poll fails."""

import asyncio
import threading
from contextlib import closing

from spanlane.common.settings import Settings
from spanlane.features.live.hub import Hub
from spanlane.pipeline import Pipeline
from spanlane.store import run_records
from spans import new_id


def test_polling_outlives_an_unexpected_error(tmp_path, monkeypatch, caplog):
    real, errors = run_records.states, [ValueError("unexpected")]

    def states(*args):
        if errors and threading.current_thread().name.startswith("look for changes"):
            raise errors.pop()
        return real(*args)

    async def follow(pipeline):
        hub = Hub(pipeline.engine, pipeline.reader, pipeline.records_stored, pipeline.deriver.runs_stored)
        with closing(hub), hub.run(new_id(), None):
            async with asyncio.timeout(30):
                while "Able to look for changes to streamed runs again" not in caplog.text:
                    await asyncio.sleep(0.05)

    monkeypatch.setattr(run_records, "states", states)
    with closing(Pipeline(Settings(data=tmp_path))) as pipeline:
        asyncio.run(follow(pipeline))
    assert "Could not look for changes to streamed runs: ValueError('unexpected')" in caplog.text
