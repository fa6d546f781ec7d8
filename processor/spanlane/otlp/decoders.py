"""Where a request is decoded: on the spot if it is small, else on a thread or, under load, in other processes."""

import asyncio
import logging
from concurrent.futures import ThreadPoolExecutor

from spanlane.otlp.decoder_process import DecoderProcess
from spanlane.otlp.prepare import prepare
from spanlane.otlp.request import Signal
from spanlane.store.arrival import Arrival

log = logging.getLogger(__name__)

_INLINE_BYTES = 32 << 10
_PROCESS_BYTES = 16 << 20
"""A larger request isn't worth holding twice."""
_WAITS_BEFORE_GROWING = 20


class Decoders:
    """Used from the event loop only. A process is started only once requests keep having to wait for their turn."""

    def __init__(self, most: int) -> None:
        self._most, self._started, self._waits = most, 0, 0
        self._here, self._turn = ThreadPoolExecutor(1, "decoder"), asyncio.Lock()
        self._threads = ThreadPoolExecutor(max(most, 1), "decoder-process")
        self._processes: set[DecoderProcess] = set()
        self._idle: asyncio.Queue[DecoderProcess] = asyncio.Queue()
        self._starting: asyncio.Task[None] | None = None

    async def prepare(self, body: bytes, signal: Signal, is_json: bool, tenant: str) -> tuple[Arrival, int]:
        if len(body) <= _INLINE_BYTES:
            return prepare(body, signal, is_json, tenant)
        if signal == "traces" and len(body) <= _PROCESS_BYTES:
            self._consider_growing(self._idle.empty() if self._processes else self._turn.locked())
            # Shielded, so that a sender's leaving can't put a process back in the middle of an answer.
            if self._processes and (done := await asyncio.shield(self._elsewhere(body, is_json, tenant))):
                return done
        async with self._turn:
            return await asyncio.get_running_loop().run_in_executor(self._here, prepare, body, signal, is_json, tenant)

    def close(self) -> None:
        for process in self._processes:
            process.close()

    async def _elsewhere(self, body: bytes, is_json: bool, tenant: str) -> tuple[Arrival, int] | None:
        process = await self._idle.get()
        try:
            if process in self._processes:
                return await asyncio.get_running_loop().run_in_executor(
                    self._threads, process.prepare, body, is_json, tenant
                )
        except OSError as error:
            log.error("A decoder process ended: %r", error)
            process.close()
            self._processes.remove(process)
            self._started -= 1
        finally:
            # The last one goes back even when dead, to let through those that wait for it.
            if process in self._processes or not self._processes:
                self._idle.put_nowait(process)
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
