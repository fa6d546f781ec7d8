"""A response that stays open: until its reader leaves or stalls, its key is revoked, or the server stops."""

import asyncio
from collections.abc import AsyncGenerator, Callable
from contextlib import aclosing, suppress

from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from spanlane.store.engines.engine import StoreError

_COMMENT_SECONDS = 15
_STALL_SECONDS = 30
_HEADERS = {"Cache-Control": "no-store, no-transform", "X-Accel-Buffering": "no", "X-Content-Type-Options": "nosniff"}


class EventStream(Response):
    media_type = "text/event-stream"

    def __init__(self, chunks: AsyncGenerator[bytes], allowed: Callable[[], bool], closing: asyncio.Event) -> None:
        self._chunks, self._allowed, self._closing = chunks, allowed, closing
        self.status_code, self.background = 200, None
        self.init_headers(_HEADERS)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def write(body: bytes, patience: float = _STALL_SECONDS, more: bool = True) -> None:
            async with asyncio.timeout(patience):
                await send({"type": "http.response.body", "body": body, "more_body": more})

        async def pump() -> None:
            async with aclosing(self._chunks):
                async for chunk in self._chunks:
                    if not self._allowed():
                        return
                    await write(chunk)
                    await asyncio.sleep(0)  # A fast reader of a long burst would otherwise keep the loop.

        async def comment() -> None:
            while True:
                await asyncio.sleep(_COMMENT_SECONDS)
                await write(b": still here\n\n")

        async def watch_key() -> None:
            while self._allowed():
                await asyncio.sleep(1)

        async def watch_reader() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass

        await send({"type": "http.response.start", "status": self.status_code, "headers": self.raw_headers})
        await write(b": open\n\n")  # Some proxies and browsers hold the headers back until there is a body.
        jobs = pump(), comment(), watch_key(), watch_reader(), self._closing.wait()
        tasks = [asyncio.ensure_future(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
        for task in done:
            with suppress(TimeoutError, StoreError):  # The reader can come back and resume.
                task.result()
        try:
            await write(b"", 0.5, more=False)
        except TimeoutError:
            scope["hang_up"]()
            await watch_reader()
        else:
            if self._closing.is_set():  # Closing politely would wait for the reader to take what is buffered.
                await asyncio.sleep(0.05)
                scope["hang_up"]()
