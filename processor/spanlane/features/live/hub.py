"""Who listens to what, and how they learn of a change: from this process's writer, or by looking at the store."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager

from spanlane.common.jobs import Job, JobRunner
from spanlane.common.listeners import Listeners
from spanlane.features.live.broadcast import Broadcast
from spanlane.features.live.feed import Feed, Lanes
from spanlane.store import run_changes, run_records
from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader
from spanlane.store.run_filters import Apps

MAX_STREAMS = 500
"""Half of the usual limit on open files, so that streams leave room for senders."""

_POLL_SECONDS = 1
_POLL_PEERS_SECONDS = 0.25


class Full(Exception):
    """No more streams may be opened."""


class Hub:
    def __init__(
        self, engine: Engine, reader: Reader, records_stored: Listeners[[list[Arrival]]], runs_stored: Listeners[[]]
    ) -> None:
        self._engine, self._reader = engine, reader
        self._loop = asyncio.get_running_loop()
        self._feeds: dict[str, dict[Apps, Feed]] = {}
        self._streams = self._lists = 0
        self.lanes, self.runs_stored, self.closing = Lanes(), Broadcast(), asyncio.Event()
        self._polled_states: dict[str, run_records.TraceState] = {}
        self._polled_checksum: object = None
        records_stored.add(self._records_stored)
        runs_stored.add(self._runs_stored)
        # The job calls into the event loop, so it lives as long as the hub does, and not as long as the pipeline.
        self._runner = JobRunner()
        every = _POLL_PEERS_SECONDS if engine.peers.possible else _POLL_SECONDS
        self._runner.start([Job("look for changes to streamed runs", self._poll, every=every)])

    def close(self) -> None:
        self._runner.stop()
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
        """This is called on the writer's thread."""
        if feeds := self._feeds:
            self._changed({trace_id for arrival in arrivals for trace_id in arrival.trace_ids if trace_id in feeds})

    def _runs_stored(self) -> None:
        """This may be called on any thread."""
        if self._lists and not self.closing.is_set():
            self._loop.call_soon_threadsafe(self.runs_stored.notify)

    def _changed(self, run_ids: set[str]) -> None:
        """This may be called on any thread."""
        if run_ids and not self.closing.is_set():
            self._loop.call_soon_threadsafe(self._touch, run_ids)

    def _touch(self, run_ids: set[str]) -> None:
        for run_id in run_ids:
            for feed in self._feeds.get(run_id, {}).values():
                feed.stale.set()

    def _poll(self) -> None:
        """One query for all subscribers finds removals, and what peers have stored. A failed poll misses nothing."""
        run_ids = list(self._feeds)
        states = run_records.states(self._engine, run_ids) if run_ids else {}
        self._changed({run_id for run_id, state in states.items() if state != self._polled_states.get(run_id)})
        self._polled_states = states
        if self._lists and self._engine.peers.possible:
            checksum = run_changes.checksum(self._engine)
            if checksum != self._polled_checksum:
                self._polled_checksum = checksum
                self._runs_stored()
