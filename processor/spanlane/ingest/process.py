"""Set-up that the server and its decoder processes share."""

import ctypes
import gc
import logging
import sys
from importlib.abc import MetaPathFinder

import pyarrow as pa

from spanlane.scrub import scrub_text

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8
_MALLOC_OPTIONS = {_M_ARENA_MAX: 2, _M_MMAP_THRESHOLD: 16 << 20, _M_TRIM_THRESHOLD: 64 << 20}
"""By default each thread has a heap of its own, which keeps as much as that thread has ever needed."""


class _ScrubbedLog(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return scrub_text(super().format(record))


class _WithoutPandas(MetaPathFinder):
    """Arrow imports pandas on first use if it can. That would stall the first request for a second, and keep 50 MB."""

    def find_spec(self, name: str, *_: object) -> None:
        if name == "pandas":
            raise ModuleNotFoundError("spanlane's server does not use pandas", name=name)


def set_up() -> None:
    sys.meta_path.insert(0, _WithoutPandas())
    handler = logging.StreamHandler()
    handler.setFormatter(_ScrubbedLog("%(asctime)s %(levelname)s %(message)s"))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    pa.set_memory_pool(pa.system_memory_pool())  # Arrow's own keeps what one big run needed.
    if sys.platform == "linux":
        for option, value in _MALLOC_OPTIONS.items():
            ctypes.CDLL(None).mallopt(option, value)
    # Ingest makes millions of short-lived objects and few cycles.
    gc.freeze()
    gc.set_threshold(50_000, 20, 100)
    # After each call to the network or the engine, a thread waits this long for one that is decoding or assembling.
    sys.setswitchinterval(0.001)
