"""A run as a file that `spanlane import` reads."""

import asyncio
from collections.abc import AsyncIterator
from typing import Any

from anyio import to_thread
from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import StreamingResponse
from starlette.types import Message, Receive, Scope, Send

from spanlane.api.auth import Caller
from spanlane.api.lookup import RunId, find
from spanlane.features.export.run import export
from spanlane.features.export.turns import Busy, Turns
from spanlane.features.handlers.snapshots import Snapshots
from spanlane.store import run_records
from spanlane.store.engines.engine import Engine

_RESOURCES = {"type": "array", "items": {"type": "object"}}
_SCHEMA: dict[str, Any] = {"type": "object", "properties": {"resourceSpans": _RESOURCES, "resourceLogs": _RESOURCES}}
_STALL_SECONDS = 30


class _Download(StreamingResponse):
    """Drops a reader that takes nothing, since others wait for its turn."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def impatient(message: Message) -> None:
            timer = asyncio.get_running_loop().call_later(_STALL_SECONDS, scope["hang_up"])
            try:
                await send(message)
            finally:
                timer.cancel()

        await super().__call__(scope, receive, impatient)


def router(engine: Engine, snapshots: Snapshots) -> APIRouter:
    routes = APIRouter(prefix="/api/runs/{run_id}", tags=["Runs"])

    turns = Turns()

    async def turn(run_id: RunId, caller: Caller, raw: bool = False) -> AsyncIterator[None]:
        """Held until the last byte is sent."""
        if raw:
            caller.need("admin")
        extent = await to_thread.run_sync(run_records.extent, engine, run_id, caller.apps)
        try:
            async with turns.take(extent):
                yield
        except Busy:
            raise HTTPException(503, "Other exports are under way. Try again.", {"Retry-After": "10"}) from None

    @routes.get(
        "/export", dependencies=[Depends(turn)], responses={200: {"content": {"application/json": {"schema": _SCHEMA}}}}
    )
    def export_run(run_id: str, request: Request, caller: Caller, raw: bool = False) -> Response:
        """The run as OTLP/JSON, with only its structure. `raw` gives an admin all of it."""
        found = find(run_id, request, caller)
        body = export(engine, snapshots, found, raw)
        headers = {
            "Content-Disposition": f'attachment; filename="{found.run.id}.{"raw" if raw else "redacted"}.json"',
            "Cache-Control": "no-store",
            "X-Content-Type-Options": "nosniff",
        }
        return _Download(body, headers=headers, media_type="application/json")

    return routes
