"""Let only a few requests at a time into routes that take much memory. The others wait without holding a thread."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import nullcontext

from anyio import to_thread
from fastapi import APIRouter, Depends, params

from spanlane.api.auth import Caller
from spanlane.api.lookup import Found
from spanlane.store.engines.engine import Engine
from spanlane.store.run_records import size_of_span

_LARGE_STEP_BYTES = 4 << 20


def taking_turns(at_once: int, *routers: APIRouter) -> APIRouter:
    places = asyncio.Semaphore(at_once)

    async def turn(_: Caller) -> AsyncIterator[None]:
        async with places:
            yield

    # The turn ends before the reply is sent, so that a slow reader holds up nobody.
    together = APIRouter(dependencies=[Depends(turn, scope="function")])
    for router in routers:
        together.include_router(router)
    return together


def large_steps_in_turn(engine: Engine) -> params.Depends:
    """For the routes that read the whole content of the step in their path."""
    reading = asyncio.Lock()

    async def turn(found: Found, span_id: str) -> AsyncIterator[None]:
        """A step is measured only if it would have to wait, since that takes a query."""
        goes_ahead = (
            reading.locked()
            and await to_thread.run_sync(size_of_span, engine, found, span_id.lower()) < _LARGE_STEP_BYTES
        )
        async with nullcontext() if goes_ahead else reading:
            yield

    return params.Depends(turn, scope="function")
