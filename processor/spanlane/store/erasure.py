"""Erase runs for good. Their tombstones are stored first, so that any process can finish what a crash cut short."""

import threading
import time
from typing import Literal

from spanlane.store import cursors
from spanlane.store.derive import Deriver
from spanlane.store.engine import Engine
from spanlane.store.records import rows
from spanlane.store.removal import Remover
from spanlane.store.schema import RUNS
from spanlane.store.tombstones import Tombstones

POLL_SECONDS = 0.5
"""How often a process looks for the tombstones of others."""
_WATCH_SECONDS = 30
"""On a shared store, how long to keep looking for what a process that had yet to hear may have written."""

Column = Literal["id", "session_id", "user_id"]


class Eraser:
    def __init__(self, engine: Engine, deriver: Deriver, tombstones: Tombstones, remover: Remover) -> None:
        self._engine, self._deriver, self._tombstones, self._remover = engine, deriver, tombstones, remover
        self._sweeping = threading.Lock()

    def erase(self, column: Column, value: str, apps: frozenset[str] | None) -> int:
        """Erase what these apps (None: all) have of the runs with this value, and say how many runs that was."""
        # What any process has acknowledged and not yet assembled has no row to be found by.
        self._deriver.refresh([value] if column == "id" else self._unassembled())
        mine = "1" if apps is None else "app IN {apps:Array(String)}"
        found = self._engine.query(
            f"SELECT tenant, id FROM {RUNS} FINAL WHERE {mine} "
            f"AND id IN (SELECT id FROM {RUNS} FINAL WHERE {mine} AND {column} = {{value:String}})",
            {"value": value, "apps": sorted(apps or ())},
        )
        keys = set(rows(found))
        if keys:
            self._tombstones.add(keys)
            if not self._engine.exclusive:
                time.sleep(2 * POLL_SECONDS)  # So that the others are dropping its spans by the time we answer.
        self.sweep()
        return len({run_id for _, run_id in keys})

    def sweep(self) -> None:
        """Remove whatever is left of the runs whose tombstones are new to this process."""
        with self._sweeping:
            fresh = self._tombstones.fresh[:]
            settled = time.monotonic() - (0 if self._engine.exclusive else _WATCH_SECONDS)
            if fresh:
                self._remover.remove({key for _, keys in fresh for key in keys})
                del self._tombstones.fresh[: sum(learnt <= settled for learnt, _ in fresh)]

    def _unassembled(self) -> list[str]:
        unfinished = cursors.unfinished(self._engine)
        return list({trace_id for cursor in unfinished for trace_id, _ in cursors.traces_after(self._engine, cursor)})
