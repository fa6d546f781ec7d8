"""A reply in progress. It runs apart from the request that asked for it, so a reader may leave and come back."""

import asyncio
import json
from collections.abc import AsyncIterator
from typing import Any


class Reply:
    def __init__(self, events: AsyncIterator[dict[str, Any]]) -> None:
        self._sent: list[str] = []
        self._changed = asyncio.Event()
        self.task = asyncio.create_task(self._collect(events))

    async def _collect(self, events: AsyncIterator[dict[str, Any]]) -> None:
        try:
            async for event in events:
                self._sent.append(f"data: {json.dumps(event)}\n\n")
                self._changed.set()
        finally:
            self._changed.set()

    async def read(self) -> AsyncIterator[str]:
        """All of its server-sent events, from the first."""
        place = 0
        while place < len(self._sent) or not self.task.done():
            if place < len(self._sent):
                yield self._sent[place]
                place += 1
            else:
                self._changed.clear()
                await self._changed.wait()
