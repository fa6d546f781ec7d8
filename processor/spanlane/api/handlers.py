"""A captured run's chains of handlers, and who wrote each part of their final texts."""

from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response

from spanlane.api.auth import Caller
from spanlane.api.lookup import Found
from spanlane.api.replies import reply, returns
from spanlane.features.handlers.captured_run import Blame, Chain, TooManySteps, blame_of, chain_of
from spanlane.features.handlers.snapshots import Snapshots
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader


def router(engine: Engine, reader: Reader, snapshots: Snapshots) -> APIRouter:
    routes = APIRouter(prefix="/api/runs", tags=["Handlers"])

    @routes.get("/{run_id}/handlers", responses=returns(Chain))
    def read_handlers(found: Found, caller: Caller) -> Response:
        """Each round of each hook, with what each handler changed."""
        try:
            return reply(chain_of(engine, reader, snapshots, found, caller.apps))
        except TooManySteps as error:
            raise HTTPException(422, str(error)) from None

    @routes.get("/{run_id}/handlers/blame", responses=returns(Blame))
    def blame_handlers(found: Found, text: Annotated[str | None, Query(min_length=1)] = None) -> Response:
        """Who put each stretch of each round's final texts there. `text` keeps only where it occurs."""
        try:
            return reply(blame_of(engine, snapshots, found, text))
        except TooManySteps as error:
            raise HTTPException(422, str(error)) from None

    return routes
