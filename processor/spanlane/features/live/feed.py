"""One run's latest view, made once for all the subscribers that see the same apps."""

import asyncio
import logging
import time
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from anyio import CapacityLimiter, to_thread

from spanlane.features.live.broadcast import Broadcast
from spanlane.features.live.sse import message
from spanlane.features.live.views import EMPTY, View, diff, view_of
from spanlane.runs.model import RUNNING, Event, Run
from spanlane.store.engines.engine import StoreError
from spanlane.store.reader import Reader
from spanlane.store.records import TooMany
from spanlane.store.run_filters import Apps
from spanlane.store.stored_runs import Head, Replaced

log = logging.getLogger(__name__)

_BIG_RUN = 1000
HUGE_RUN = 10_000
"""From this many records on, a run is followed through its stored generations."""
_REST_FACTOR = 9
"""After assembling a big run, wait this many times as long before doing so again."""
_PACE_SECONDS = 0.02
_CLOCK_SECONDS = 30
"""A running run turns incomplete with nothing arriving."""
_BEHIND_SECONDS = 0.5
"""How often to look for a huge run's next generation."""
_KEPT_DIFFS = 4


class Lanes:
    """Threads for the streams, apart from the API's, and such that big runs and lists hold up no small run."""

    def __init__(self) -> None:
        self.small, self.big, self.past, self.lists = (CapacityLimiter(n) for n in (4, 1, 1, 1))


class Feed:
    def __init__(self, reader: Reader, lanes: Lanes, run_id: str, apps: Apps) -> None:
        self._reader, self._lanes, self._run_id, self._apps = reader, lanes, run_id, apps
        self.view: View | None = None
        """It is None while there is no such run."""
        self.changed, self.stale = Broadcast(), asyncio.Event()
        self.subscribers = 0
        self._big = self._running = False
        self._record_count = 0
        self._head: Head | None = None
        """The latest generation, while the run is followed through those."""
        self._shown = 0
        """The number of the generation that the view was made of."""
        self._making = asyncio.Lock()
        self._made_at = 0.0
        self._recalled = EMPTY
        self.task = asyncio.create_task(self._follow())

    async def catch_up(self) -> None:
        """Refresh the view for a new subscriber, who must not see less than another process has shown it."""
        asked = time.monotonic()
        async with self._making:
            if self._made_at < asked:
                await self._refresh()

    async def recall(self, mark: str) -> View | None:
        """The view of this mark, unless the run is huge or the store no longer tells which records had arrived."""
        for view in (EMPTY, self.view, self._recalled):
            if view and view.digest == mark.partition("-")[2]:
                return view
        if self._head:
            return None
        return await to_thread.run_sync(self._recall, mark, limiter=self._lanes.past)

    async def between(self, old: View, new: View) -> list[bytes]:
        if old.digest == new.digest:
            return []
        if (messages := new.diffs.get(old.digest)) is None:
            messages = await to_thread.run_sync(diff, old, new, limiter=self._lanes.small)
            if len(new.diffs) < _KEPT_DIFFS:
                new.diffs[old.digest] = messages
        return messages

    def _recall(self, mark: str) -> View | None:
        if (view := self._recalled).mark != mark:
            batch = int(mark.partition("-")[0], 16)
            then = self._reader.as_of(self._run_id, self._apps, batch)
            view = self._recalled = view_of(then.run, then.events, batch, self.view or EMPTY)
        return view if view.mark == mark else None

    async def _follow(self) -> None:
        while True:
            behind = self._head and self._head.behind
            with suppress(TimeoutError):
                async with asyncio.timeout(_BEHIND_SECONDS if behind else _CLOCK_SECONDS if self._running else None):
                    await self.stale.wait()
            try:
                async with self._making:
                    await self._refresh()
                    took = time.monotonic() - self._made_at
                await asyncio.sleep(
                    _BEHIND_SECONDS if self._head else _REST_FACTOR * took if self._big else _PACE_SECONDS
                )
            except Exception as error:
                if not isinstance(error, StoreError):
                    log.exception("Could not assemble run %s for its stream", self._run_id)
                await asyncio.sleep(1)

    async def _refresh(self) -> None:
        began = time.monotonic()
        self.stale.clear()
        try:
            self.view = await to_thread.run_sync(
                self._make, limiter=self._lanes.big if self._big else self._lanes.small
            )
        except BaseException:
            self.stale.set()
            raise
        self._made_at = began
        self.changed.notify()

    def _make(self) -> View | None:
        try:
            found, batch = self._reader.latest(self._run_id, self._apps, HUGE_RUN)
        except TooMany:
            while head := self._reader.head(self._run_id, self._apps):
                with suppress(Replaced):
                    view, self._head, self._big = self._view_at_head(head), head, True
                    return view
            found, batch = self._reader.latest(self._run_id, self._apps)
        self._head, self._shown = None, 0
        return self._view_of(found.run, found.events, found.record_count, batch) if found else None

    def _view_at_head(self, head: Head) -> View | None:
        if self.view and head.behind and head.record_count <= self._record_count:
            return self.view
        known = self.view if head.number == self._shown else None
        loaded = self._reader.at_head(self._run_id, self._apps, head, with_events=not known)
        if loaded is None:
            return None
        run, events = loaded
        if known:  # Only the clock can have changed it.
            self._running = run.status == RUNNING
            return replace(known, run=message(run, "run"))
        view, self._shown = self._view_of(run, events, head.record_count, head.batch), head.number
        return view

    def _view_of(self, run: Run, events: Iterable[Event], record_count: int, batch: int) -> View:
        self._record_count, self._running = record_count, run.status == RUNNING
        self._big = record_count >= _BIG_RUN
        before = self.view or EMPTY
        view = view_of(run, events, batch, before)
        view.diffs[before.digest] = diff(before, view)
        return view
