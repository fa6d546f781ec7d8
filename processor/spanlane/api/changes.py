"""What differs between two sets of runs."""

from typing import Annotated

from fastapi import APIRouter, Query, Response
from pydantic import BaseModel

from spanlane.api.auth import Caller
from spanlane.api.replies import reply, returns
from spanlane.api.runs import Filter
from spanlane.api.stats import refusing
from spanlane.features.changes.comparer import Comparer
from spanlane.features.changes.model import Changes


class ChangesQuery(BaseModel, extra="forbid"):
    a: Filter = ""
    b: Filter = ""
    filter: Filter = ""


def router(comparer: Comparer) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Statistics"])

    @routes.get("/changes", responses=returns(Changes))
    def get_changes(query: Annotated[ChangesQuery, Query()], caller: Caller) -> Response:
        """How the runs of `b` differ from those of `a`, within `filter`. By default they are the last two releases."""
        with refusing():
            return reply(comparer.changes(query.a.strip(), query.b.strip(), query.filter, caller.apps))

    return routes
