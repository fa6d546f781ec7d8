"""Give freed memory back to the system when the process is large.

Both the C library's allocator and the engine's keep what was freed, because using it again is quicker than fetching it
anew. After large work that is hundreds of megabytes, and neither can use what the other keeps.
"""

import ctypes
import mmap
import sys
from collections.abc import Callable
from pathlib import Path

from spanlane.common.jobs import Job

_LARGE_BYTES = 750_000_000
_GROWTH_BYTES = 30_000_000
"""A process that is still large afterwards has nothing more to give until it has grown again."""
_BUSY_SECONDS, _IDLE_SECONDS = 0.05, 0.25


def _resident_bytes() -> int:
    return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE


class FreedMemory:
    def __init__(self, purge_engine: Callable[[], None]) -> None:
        self._purge_engine = purge_engine
        self._least = 0
        """The smallest that the process has been since memory was last given back."""

    def jobs(self) -> list[Job]:
        # The engine's wheels for Linux need glibc, so `malloc_trim` is there.
        return [Job("give back freed memory", self._give_back, every=_IDLE_SECONDS)] if sys.platform == "linux" else []

    def _give_back(self) -> float:
        resident = _resident_bytes()
        self._least = min(self._least, resident)
        if resident > max(_LARGE_BYTES, self._least + _GROWTH_BYTES):
            ctypes.CDLL(None).malloc_trim(0)
            self._purge_engine()
            self._least = _resident_bytes()
        return _BUSY_SECONDS if resident > 0.7 * _LARGE_BYTES else _IDLE_SECONDS
