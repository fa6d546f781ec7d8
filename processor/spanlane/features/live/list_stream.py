"""New and changed runs. Each insert into the runs table has a stamp, and a subscriber's place is those it has had."""

import re
from collections.abc import AsyncGenerator
from dataclasses import dataclass

from anyio import CapacityLimiter, to_thread

from spanlane.features.live.broadcast import Broadcast
from spanlane.features.live.sse import message, with_id
from spanlane.store import run_changes
from spanlane.store.cursors import SECOND
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.reader import Reader
from spanlane.store.run_filters import Apps

_SLACK = 10 * SECOND
"""How much later than a newer one an insert may appear, when several processes write."""
_MAX_STAMPS = 200
_PAGE = 500
_parse = re.compile(rf"([0-9a-f]{{1,14}}(?:\.[0-9a-f]{{1,14}}){{0,{_MAX_STAMPS + 1}}})_([0-9a-f]{{32}})?").fullmatch


@dataclass(frozen=True)
class Place:
    floor: int
    """The subscriber has had every insert up to this stamp."""
    done: tuple[int, ...]
    """It has also had these later inserts."""
    stamp: int
    run_id: str = ""
    """Of the insert with `stamp`, it has had the runs up to this id."""

    @classmethod
    def parse(cls, text: str) -> "Place | None":
        if not (parts := _parse(text)):
            return None
        floor, *rest = (int(number, 16) for number in parts[1].split("."))
        *done, stamp = (floor + offset for offset in rest or [0])
        return cls(floor, tuple(done), stamp, parts[2] or "")

    def __str__(self) -> str:
        offsets = "".join(f".{stamp - self.floor:x}" for stamp in (*self.done, self.stamp))
        return f"{self.floor:x}{offsets}_{self.run_id}"

    def after(self, stamp: int, run_id: str, slack: int) -> "Place":
        if stamp == self.stamp:
            return Place(self.floor, self.done, stamp, run_id)
        done = sorted({*self.done, self.stamp})
        floor = max(self.floor, min(max([done[-1] - slack, *done[:-_MAX_STAMPS]]), stamp - 1))
        return Place(floor, tuple(each for each in done[-_MAX_STAMPS:] if each > floor), stamp, run_id)


class RunList:
    def __init__(self, engine: Engine, reader: Reader, filters: Params, apps: Apps) -> None:
        self._engine, self._reader, self._filters, self._apps = engine, reader, filters, apps
        self._slack = engine.peers.lag(_SLACK)

    def end(self) -> Place:
        """The place of one who has had all that is stored now."""
        stamps = run_changes.newest_stamps(self._engine, self._apps, _MAX_STAMPS if self._slack else 1) or [0]
        floor = max(0, stamps[-1] - self._slack, stamps[0] if len(stamps) == _MAX_STAMPS else 0)
        return Place(floor, tuple(stamp for stamp in stamps if stamp > floor), floor)

    async def follow(self, place: Place, stored: Broadcast, lane: CapacityLimiter) -> AsyncGenerator[bytes]:
        yield with_id(b"", str(place))  # With this id, one who leaves before the first run misses none.
        while True:
            changed = stored.next
            chunk, place, more = await to_thread.run_sync(self._page, place, limiter=lane)
            if chunk:
                yield chunk
            if not more:
                await changed.wait()

    def _page(self, place: Place) -> tuple[bytes, Place, bool]:
        last = place.stamp, place.run_id
        found = run_changes.after(self._engine, self._filters, self._apps, place.floor, place.done, last, _PAGE)
        if not found:
            return b"", place, False
        run_ids = list({run_id for _, run_id in found})
        # An older generation is skipped, because the run is sent when its latest one comes up.
        standing = run_changes.latest(self._engine, run_ids, self._apps)
        runs = {
            run.id: run for run in self._reader.runs({**self._filters, "among": run_ids}, self._apps, None, _PAGE)[0]
        }
        messages = []
        for stamp, run_id in found:
            place = place.after(stamp, run_id, self._slack)
            if (stamp, run_id) in standing and (run := runs.pop(run_id, None)):
                messages.append(with_id(message(run, "run"), str(place)))
        return b"".join(messages), place, len(found) == _PAGE
