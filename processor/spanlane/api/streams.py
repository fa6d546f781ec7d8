"""Runs and their events as they are stored, by server-sent events."""

from collections.abc import AsyncIterator
from functools import partial
from typing import Annotated, Any

from anyio import to_thread
from fastapi import APIRouter, Depends, Header, HTTPException, Query, Response

from spanlane.access import Guard
from spanlane.api.auth import Caller
from spanlane.api.event_stream import EventStream
from spanlane.api.lookup import RunId
from spanlane.api.runs import RunFilters
from spanlane.features.live.feed import Feed
from spanlane.features.live.hub import Hub
from spanlane.features.live.list_stream import Place, RunList
from spanlane.features.live.run_stream import follow_run
from spanlane.store import ids
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader

LastId = Annotated[str, Header(description="The id of the last message received, to resume after it.")]
_STREAM: dict[str, Any] = {"response_class": Response, "responses": {200: {"content": {EventStream.media_type: {}}}}}


def router(engine: Engine, reader: Reader, hub: Hub, guard: Guard) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Live"])

    async def subscription(run_id: RunId, caller: Caller) -> AsyncIterator[Feed]:
        with hub.run(run_id, caller.apps) as feed:
            yield feed

    async def list_subscription() -> AsyncIterator[None]:
        with hub.run_list():
            yield

    @routes.get("/runs/{run_id}/stream", **_STREAM)
    async def stream_run(
        feed: Annotated[Feed, Depends(subscription)], caller: Caller, wait: bool = False, last_event_id: LastId = ""
    ) -> Response:
        """A run's events so far, then each change. With `wait`, a run that has yet to arrive is waited for."""
        await feed.catch_up()
        # One who resumes has seen the run, so it is gone rather than yet to come.
        if not feed.view and (last_event_id or not wait):
            raise HTTPException(404, "No such run")
        return EventStream(follow_run(feed, last_event_id), partial(guard.still_holds, caller), hub.closing)

    @routes.get("/stream", dependencies=[Depends(list_subscription)], **_STREAM)
    async def stream_runs(
        query: Annotated[RunFilters, Query()], caller: Caller, last_event_id: LastId = ""
    ) -> Response:
        """Each run that passes these filters, whenever it is stored anew."""
        lane = hub.lanes.lists
        filters = await to_thread.run_sync(ids.in_filters, engine, query.filters(), caller.apps, limiter=lane)
        runs = RunList(engine, reader, filters, caller.apps)
        place = Place.parse(last_event_id) if last_event_id else await to_thread.run_sync(runs.end, limiter=lane)
        if place is None:
            raise HTTPException(422, "Last-Event-ID: pass the id of a message of this stream, unchanged")
        return EventStream(runs.follow(place, hub.runs_stored, lane), partial(guard.still_holds, caller), hub.closing)

    return routes
