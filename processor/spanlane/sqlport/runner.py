"""Run users' SQL for an HTTP request, for as long as its client is there."""

import asyncio
from collections.abc import Callable

from anyio import CapacityLimiter, to_thread
from starlette.requests import Request

from spanlane.store.engines.cancellation import Cancellation
from spanlane.store.engines.engine import TOO_MANY_QUERIES, SqlResult, StoreError

MAX_WAITING = 64
RETRY_AFTER = {"Retry-After": "5"}
_CANCEL_EVERY_SECONDS = 0.2


class Runner:
    def __init__(self) -> None:
        # Threads of its own, so that waiting queries never hold those of the API.
        self._threads = CapacityLimiter(MAX_WAITING)

    async def run(self, request: Request, query: Callable[[Cancellation], SqlResult]) -> SqlResult:
        """The request's body must have been read."""
        if not self._threads.available_tokens:
            raise StoreError(f"Too many simultaneous queries: {MAX_WAITING} are waiting", TOO_MANY_QUERIES)
        cancellation = Cancellation()
        watcher = asyncio.create_task(_cancel_on_disconnect(request, cancellation))
        try:
            return await to_thread.run_sync(query, cancellation, limiter=self._threads)
        finally:
            watcher.cancel()


async def _cancel_on_disconnect(request: Request, cancellation: Cancellation) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    while True:
        await asyncio.to_thread(cancellation.cancel)
        await asyncio.sleep(_CANCEL_EVERY_SECONDS)
