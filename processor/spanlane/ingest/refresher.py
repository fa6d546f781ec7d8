"""Derives stored runs again in the background, after an upgrade or a change of the mapping.

It keeps no cursor. Each row says which version derived it, so after a restart the work that is left can be looked up.
"""

import logging
import math
import secrets
import time
from collections.abc import Callable, Iterator

from spanlane.common.failure_log import FailureLog
from spanlane.common.jobs import DONE, Job
from spanlane.store import cursors, staleness
from spanlane.store.derive import Chunk, Deriver
from spanlane.store.engines.engine import Engine
from spanlane.store.removal import Remover
from spanlane.store.tables import REFRESHED_FACTS_TABLE, RUNS_TABLE

log = logging.getLogger(__name__)

_TASK = "refresh stored runs"
_RECORDS_A_STEP = 5000
_SHORTEST_REST, _LONGEST_REST = 0.25, 9
"""The pause after a step, as a multiple of the step's time. It lasts for as long as the server is busy."""
_BUSY_CORES, _BUSY_LAG_SECONDS = 0.5, 1
_LOOK_SECONDS = 10
"""How often a process on a shared store announces itself, and looks for rows that another version wrote."""
_CLOCK_SKEW_SECONDS = 60


class Refresher:
    def __init__(self, engine: Engine, deriver: Deriver, remover: Remover, assembly_lag: Callable[[], float]) -> None:
        self._engine, self._deriver, self._remover, self._assembly_lag = engine, deriver, remover, assembly_lag
        self.remaining = math.nan
        """How many runs this process has yet to refresh. It is not a number until they have been counted."""
        self._process, self._started = secrets.randbits(63), cursors.now()
        # Only one process works, so that two versions never undo each other's rows.
        self._elected: bool | None = None if engine.peers.possible else True
        self._steps: Iterator[bool] | None = None
        self._clean_until = 0
        """Every run that another version wrote before this second has been refreshed."""
        self._logged = False
        self._failures = FailureLog(_TASK)
        self._took = self._stopped_at = self._paused_at = self._cpu_at_pause = 0.0

    def jobs(self) -> list[Job]:
        election = Job("choose the process that refreshes runs", self.elect, every=_LOOK_SECONDS)
        return [Job(_TASK, self._work, every=1), *self._engine.peers.polling(election)]

    def elect(self) -> None:
        """The live process that started last works. In an upgrade or a rollback, it has the wanted version."""
        staleness.announce(self._engine, self._process, self._started)
        self._elected = staleness.youngest(self._engine, 3 * _LOOK_SECONDS) == self._process

    def step(self) -> bool:
        """Refresh a few runs, and say whether there may be more."""
        if not self._elected:
            self._steps, self._clean_until, self.remaining = None, 0, 0
            return False
        # If the step raises, the next one begins a new pass.
        steps, self._steps = self._steps or self._pass(), None
        if next(steps, False):
            self._steps = steps
        return self._steps is not None

    def _work(self) -> float | None:
        if self._elected is None:
            return None
        began = time.monotonic()
        if self._steps and began - self._stopped_at < _LONGEST_REST * self._took and self._is_busy():
            return self._pause(self._took)
        if not self.step():
            return _LOOK_SECONDS if self._engine.peers.possible or self.remaining else DONE
        self._stopped_at = time.monotonic()
        self._took = self._stopped_at - began
        return self._pause(_SHORTEST_REST * self._took)

    def _pause(self, seconds: float) -> float:
        self._paused_at, self._cpu_at_pause = time.monotonic(), time.process_time()
        return seconds

    def _is_busy(self) -> bool:
        """Whether assembly is behind, or other work kept the process occupied during the last pause."""
        used, passed = time.process_time() - self._cpu_at_pause, time.monotonic() - self._paused_at
        return used > _BUSY_CORES * passed or self._assembly_lag() > _BUSY_LAG_SECONDS

    def _pass(self) -> Iterator[bool]:
        """Go through the stale runs once, newest first, and stop after each few."""
        began, failed = int(time.time()), 0
        if staleness.any_written_since(self._engine, self._clean_until):
            self.remaining = staleness.count(self._engine)
            if self.remaining and not self._logged:
                log.warning("Refreshing %d stored runs in the background, for this version and mapping", self.remaining)
                self._logged = True
            for page in staleness.pages(self._engine):
                for chunk in self._deriver.chunks(page, _RECORDS_A_STEP):
                    try:
                        self._refresh(chunk)
                        self.remaining = max(0, self.remaining - len(chunk.trace_ids))
                    except Exception as error:
                        # These runs must not hold up older ones. The next pass tries them again.
                        self._failures.failed(error)
                        failed += len(chunk.trace_ids)
                    yield True
        self.remaining = failed
        if not failed:
            self._failures.succeeded()
            self._clean_until = began - _CLOCK_SKEW_SECONDS

    def _refresh(self, chunk: Chunk) -> None:
        # Normalizing is the slow part, so it happens before the lock that assembly needs is taken.
        traces = self._deriver.read(chunk)
        if not traces:
            return
        with self._deriver.lock:
            changed = {trace_id for _, trace_id in staleness.removed(self._engine, traces)}
            kept = {key: stored for key, stored in traces.items() if key[1] not in changed}
            # Runs keep their time of assembly, by which live lists tell what is new.
            self._deriver.store(kept, staleness.assembly_times(self._engine, chunk.trace_ids))
        # The lock doesn't stop another process from removing a run. It deletes the records first, so either it will
        # find the rows that were just written, or the records are gone by now.
        if kept and self._engine.peers.possible and (gone := staleness.removed(self._engine, kept)):
            self._remover.drop(REFRESHED_FACTS_TABLE, gone)
            self._remover.drop(RUNS_TABLE, gone)
            changed.update(trace_id for _, trace_id in gone)
        # Another tenant's part of such a trace may stay.
        self._deriver.refresh(list(changed))
