"""Who listens to what, and how they learn of a change: from this process's writer, or by looking at the store."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from spanlane.features.live.broadcast import Broadcast
from spanlane.features.live.feed import Feed, Lanes
from spanlane.pipeline import Pipeline
from spanlane.store import run_changes, run_records
from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import StoreError
from spanlane.store.run_filters import Apps

MAX_STREAMS = 500
"""Half of the usual limit on open files, so that streams leave room for senders."""


class Full(Exception):
    """No more streams may be opened."""


class Hub:
    def __init__(self, pipeline: Pipeline) -> None:
        self._engine, self._reader = pipeline.engine, pipeline.reader
        self._loop = asyncio.get_running_loop()
        self._feeds: dict[str, dict[Apps, Feed]] = {}
        self._streams = self._lists = 0
        self.lanes, self.runs_stored, self.closing = Lanes(), Broadcast(), asyncio.Event()
        pipeline.records_stored.add(self._records_stored)
        pipeline.deriver.on_stored = self._runs_stored
        self._polling = asyncio.create_task(self._poll())

    def close(self) -> None:
        self._polling.cancel()
        self.closing.set()

    @contextmanager
    def run(self, run_id: str, apps: Apps) -> Iterator[Feed]:
        with self._seat():
            feeds = self._feeds.setdefault(run_id, {})
            feed = feeds[apps] = feeds.get(apps) or Feed(self._reader, self.lanes, run_id, apps)
            feed.subscribers += 1
            try:
                yield feed
            finally:
                feed.subscribers -= 1
                if not feed.subscribers:
                    feeds.pop(apps).task.cancel()
                    if not feeds:
                        del self._feeds[run_id]

    @contextmanager
    def run_list(self) -> Iterator[None]:
        with self._seat():
            self._lists += 1
            try:
                yield
            finally:
                self._lists -= 1

    @contextmanager
    def _seat(self) -> Iterator[None]:
        if self._streams >= MAX_STREAMS:
            raise Full(f"This process has {MAX_STREAMS} streams open, which is its limit")
        self._streams += 1
        try:
            yield
        finally:
            self._streams -= 1

    def _records_stored(self, arrivals: list[Arrival]) -> None:
        """On the writer's thread."""
        if feeds := self._feeds:
            ids = {trace_id for arrival in arrivals for trace_id in arrival.trace_ids if trace_id in feeds}
            if ids and not self.closing.is_set():
                self._loop.call_soon_threadsafe(self._touch, ids)

    def _runs_stored(self) -> None:
        """On the thread that derived them."""
        if self._lists and not self.closing.is_set():
            self._loop.call_soon_threadsafe(self.runs_stored.notify)

    def _touch(self, run_ids: set[str]) -> None:
        for run_id in run_ids:
            for feed in self._feeds.get(run_id, {}).values():
                feed.stale.set()

    async def _poll(self) -> None:
        """One query for all subscribers finds removals, and what other processes have stored."""
        alone = self._engine.exclusive
        known: dict[str, run_records.TraceState] = {}
        stamps = None
        while True:
            await asyncio.sleep(1 if alone else 0.25)
            with suppress(StoreError):  # The next look finds the same changes.
                states = (
                    await asyncio.to_thread(run_records.states, self._engine, list(self._feeds)) if self._feeds else {}
                )
                self._touch({run_id for run_id, state in states.items() if state != known.get(run_id)})
                known = states
                if self._lists and not alone:
                    checksum = await asyncio.to_thread(run_changes.checksum, self._engine)
                    if stamps != (stamps := checksum):
                        self.runs_stored.notify()
