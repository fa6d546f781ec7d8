"""Log a failure that repeats, without flooding the log."""

import logging
import time

log = logging.getLogger(__name__)

_QUIET_SECONDS = 60


class OperationalError(Exception):
    """A failure of something that spanlane depends on. It is not a bug, so it is logged without a traceback."""


class FailureLog:
    """A rate-limited log for one task. It logs the first failure, then one a minute, and then the recovery."""

    def __init__(self, task: str) -> None:
        """`task` completes the sentence "Could not ..."."""
        self._task = task
        self._quiet_until = 0.0
        self._unlogged = 0
        self._failing = False

    def failed(self, error: Exception) -> None:
        if time.monotonic() < self._quiet_until:
            self._unlogged += 1
            return
        more = f" (and {self._unlogged:,} more failures since the last such line)" if self._unlogged else ""
        unexpected = None if isinstance(error, OperationalError) else error
        log.error("Could not %s: %r%s", self._task, error, more, exc_info=unexpected)
        self._quiet_until, self._unlogged, self._failing = time.monotonic() + _QUIET_SECONDS, 0, True

    def succeeded(self) -> None:
        if self._failing:
            self._failing = False
            log.warning("Able to %s again", self._task)
