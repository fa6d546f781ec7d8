"""Log a failure that repeats, without flooding the log."""

import logging
import time

from spanlane.store.engines.engine import StoreError

log = logging.getLogger(__name__)

_QUIET_SECONDS = 60


class Trouble:
    """Of one job: its first failure is logged, then one a minute, and the success that follows a logged one."""

    def __init__(self, job: str) -> None:
        self._job = job
        self._quiet_until = 0.0
        self._unlogged = 0
        self._open = False

    def failed(self, error: Exception) -> None:
        if time.monotonic() < self._quiet_until:
            self._unlogged += 1
            return
        more = f" (and {self._unlogged:,} more failures since the last such line)" if self._unlogged else ""
        unexpected = None if isinstance(error, StoreError) else error
        log.error("Could not %s: %r%s", self._job, error, more, exc_info=unexpected)
        self._quiet_until, self._unlogged, self._open = time.monotonic() + _QUIET_SECONDS, 0, True

    def passed(self) -> None:
        if self._open:
            self._open = False
            log.warning("Able to %s again", self._job)
