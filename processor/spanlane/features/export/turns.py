"""How many exports run at once. Each holds a piece of its run's content, and a heavy one much more."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager

from spanlane.store.run_records import Extent

HEAVY_RECORDS, HEAVY_BYTES = 5000, 4 << 20
WAIT_SECONDS = 60
MAX_WAITING = 8
_LIGHT_AT_ONCE = 4


class Busy(Exception):
    """The export's turn did not come."""


class _Queue:
    def __init__(self, at_once: int, max_waiting: int) -> None:
        self._running, self._room = asyncio.Semaphore(at_once), at_once + max_waiting

    @asynccontextmanager
    async def turn(self) -> AsyncIterator[None]:
        if not self._room:
            raise Busy
        self._room -= 1
        try:
            try:
                async with asyncio.timeout(WAIT_SECONDS):
                    await self._running.acquire()
            except TimeoutError:
                raise Busy from None
            try:
                yield
            finally:
                self._running.release()
        finally:
            self._room += 1


class Turns:
    """Heavy exports queue apart, so that they hold up no light one."""

    def __init__(self) -> None:
        self._light, self._heavy = _Queue(_LIGHT_AT_ONCE, 100), _Queue(1, MAX_WAITING)

    def take(self, run: Extent) -> AbstractAsyncContextManager[None]:
        return (self._heavy if run.records >= HEAVY_RECORDS or run.size >= HEAVY_BYTES else self._light).turn()
