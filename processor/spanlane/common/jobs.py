"""The runner of background work. A feature declares its jobs, and the pipeline starts them."""

import math
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import KW_ONLY, dataclass

from spanlane.common.failure_log import FailureLog

DONE = math.inf
"""A job returns this when it need not run again."""

_RETRY_SECONDS = 1.0


@dataclass(frozen=True)
class Job:
    name: str
    """It completes the sentence "Could not ..." in the log, and names the job's thread."""
    run: Callable[[], float | None]
    """Does one short round of work, since shutdown waits for it. It may return the seconds until the next round."""
    _: KW_ONLY
    every: float
    """The usual pause between rounds, in seconds. The first round comes after this long or a second, if sooner."""
    interrupt: Callable[[], None] = lambda: None
    """Called at shutdown, from another thread, before `finish`. It wakes a round that waits for work."""
    finish: Callable[[], None] = lambda: None
    """Called at shutdown, on the job's thread, after its last round."""


class JobRunner:
    """Each job has a thread, so that a slow one holds up no other. One that raises is logged and tried again."""

    def __init__(self) -> None:
        self._closing = threading.Event()
        self._running: list[tuple[Job, threading.Thread]] = []

    def start(self, jobs: Iterable[Job]) -> None:
        for job in jobs:
            thread = threading.Thread(target=self._repeat, args=[job], name=job.name, daemon=True)
            thread.start()
            self._running.append((job, thread))

    def stop(self) -> None:
        """Let no further round begin, and don't wait."""
        # The interrupts come first, so that a job has stopped taking work by the time it finishes.
        for job, _ in self._running:
            job.interrupt()
        self._closing.set()

    def close(self, patience: float | None = None) -> None:
        """Stop the jobs, and wait until they have finished, or for `patience` seconds in all."""
        self.stop()
        began = time.monotonic()
        for _, thread in self._running:
            thread.join(None if patience is None else max(0, began + patience - time.monotonic()))

    def _repeat(self, job: Job) -> None:
        failures, pause = FailureLog(job.name), min(job.every, 1.0)
        while not self._closing.wait(None if pause == DONE else pause):
            try:
                asked = job.run()
            except Exception as error:
                failures.failed(error)
                pause = max(job.every, _RETRY_SECONDS)
            else:
                failures.succeeded()
                pause = job.every if asked is None else asked
        try:
            job.finish()
        except Exception as error:
            failures.failed(error)
