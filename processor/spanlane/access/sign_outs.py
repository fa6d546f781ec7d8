"""The sign-ins that have been ended. They are all held in memory, so checking a cookie makes no query."""

import threading
import time

import pyarrow as pa

from spanlane.access.keys import REFRESH_SECONDS
from spanlane.access.tables import SIGN_OUTS
from spanlane.common.jobs import Job
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows

SESSION_SECONDS = 30 * 86400


class SignOuts:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.Lock()
        self._ended = frozenset[str]()
        self._state: tuple[int, ...] = (0, 0)
        self.refresh()

    def jobs(self) -> list[Job]:
        return self._engine.peers.polling(Job("read sign-outs", self.refresh, every=REFRESH_SECONDS))

    def __contains__(self, session_id: str) -> bool:
        return session_id in self._ended

    def add(self, session_id: str) -> None:
        lapses_at = pa.array([int(time.time()) + SESSION_SECONDS], pa.uint32())
        self._engine.insert(SIGN_OUTS, pa.table({"session_id": [session_id], "lapses_at": lapses_at}))
        self.refresh()

    def refresh(self) -> None:
        with self._lock:
            state = next(rows(self._engine.query(f"SELECT count(), sum(cityHash64(session_id)) FROM {SIGN_OUTS}")))
            if state != self._state:
                ended = self._engine.query(f"SELECT session_id FROM {SIGN_OUTS}")
                self._ended, self._state = frozenset(session_id for (session_id,) in rows(ended)), state
