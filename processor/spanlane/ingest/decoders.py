"""Where a request is decoded: on the spot if it is small, else on a thread and, under load, in other processes too."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from spanlane.ingest.decoder_process import DecoderProcess
from spanlane.ingest.needs_records import needs_records
from spanlane.ingest.prepare import into_columns, prepare
from spanlane.otlp.request import Signal
from spanlane.store.arrival import Arrival

log = logging.getLogger(__name__)

_INLINE_BYTES = 32 << 10
_PROCESS_BYTES = 16 << 20
"""A larger request isn't worth holding twice."""
_WAITS_BEFORE_GROWING = 10
_MANY_SPANS = 100
"""Fewer are made into columns together with other requests', since each table has a cost of its own."""


def _prepare(body: bytes, signal: Signal, is_json: bool, tenant: str) -> tuple[Arrival, int]:
    arrival, rejected = prepare(body, signal, is_json, tenant)
    if len(arrival.spans) >= _MANY_SPANS and not needs_records(arrival):
        into_columns(arrival)
    return arrival, rejected


class Decoders:
    """Used from the event loop only. A process is started only once requests keep having to wait for their turn."""

    def __init__(self, most: int) -> None:
        self._most, self._started, self._waits = most, 0, 0
        self._here = ThreadPoolExecutor(1, "decoder")
        self._threads = ThreadPoolExecutor(max(most, 1), "decoder-process")
        self._processes: set[DecoderProcess] = set()
        self._idle: asyncio.Queue[DecoderProcess | None] = asyncio.Queue()
        """None stands for this process's own thread."""
        self._idle.put_nowait(None)
        self._starting: asyncio.Task[None] | None = None

    async def prepare(self, body: bytes, signal: Signal, is_json: bool, tenant: str) -> tuple[Arrival, int]:
        if len(body) <= _INLINE_BYTES:
            return prepare(body, signal, is_json, tenant)
        if signal != "traces" or len(body) > _PROCESS_BYTES:
            return await self._on_thread(body, signal, is_json, tenant)
        self._consider_growing(self._idle.empty())
        process = await self._idle.get()
        # Shielded, so that a sender's leaving can't put a process back in the middle of an answer.
        return await asyncio.shield(self._take_turn(process, body, is_json, tenant))

    def close(self) -> None:
        for process in self._processes:
            process.close()

    async def _on_thread(self, body: bytes, signal: Signal, is_json: bool, tenant: str) -> tuple[Arrival, int]:
        return await asyncio.get_running_loop().run_in_executor(self._here, _prepare, body, signal, is_json, tenant)

    async def _take_turn(
        self, process: DecoderProcess | None, body: bytes, is_json: bool, tenant: str
    ) -> tuple[Arrival, int]:
        try:
            done = process and await self._in_process(process, body, is_json, tenant)
            return done or await self._on_thread(body, "traces", is_json, tenant)
        finally:
            if process is None or process in self._processes:
                self._idle.put_nowait(process)

    async def _in_process(
        self, process: DecoderProcess, body: bytes, is_json: bool, tenant: str
    ) -> tuple[Arrival, int] | None:
        try:
            return await asyncio.get_running_loop().run_in_executor(
                self._threads, process.prepare, body, is_json, tenant
            )
        except OSError as error:
            log.error("A decoder process ended: %r", error)
            process.close()
            self._processes.remove(process)
            self._started -= 1
            return None

    def _consider_growing(self, must_wait: bool) -> None:
        self._waits = self._waits + 1 if must_wait else max(0, self._waits - 1)
        if self._waits >= _WAITS_BEFORE_GROWING and self._started < self._most and not self._starting:
            self._started += 1
            self._starting = asyncio.create_task(self._start())

    async def _start(self) -> None:
        try:
            process = await asyncio.to_thread(DecoderProcess)
        except OSError as error:
            log.error("Could not start a decoder process, and will do with those that there are: %r", error)
            self._most = 0
        else:
            self._processes.add(process)
            self._idle.put_nowait(process)
        self._starting, self._waits = None, 0
