"""Each agent's prompt versions among the runs that match a filter."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel, Field

from spanlane.api.auth import Caller
from spanlane.api.replies import reply, returns
from spanlane.api.runs import Filter
from spanlane.features.prompts import versions
from spanlane.store.engines.engine import Engine
from spanlane.store.reader import Reader
from spanlane.store.stats.selection import matching


class PromptsQuery(BaseModel, extra="forbid"):
    filter: Filter = ""
    limit: Annotated[int, Field(ge=1, le=500)] = 50


def router(engine: Engine, reader: Reader) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Statistics"])

    @routes.get("/prompts", responses=returns(versions.Prompts))
    def list_prompts(query: Annotated[PromptsQuery, Query()], caller: Caller) -> Response:
        """The `limit` prompt versions with the most runs, by agent, each with its figures and an example."""
        selection = matching(engine, query.filter, caller.apps)
        return reply(versions.select(engine, reader, selection, caller.apps, query.limit))

    return routes
