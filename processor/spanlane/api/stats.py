"""Figures over the runs that match a filter."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import Struct
from pydantic import BaseModel, Field, StringConstraints

from spanlane.api.auth import Caller
from spanlane.api.replies import reply, returns
from spanlane.api.runs import Filter
from spanlane.scrub import scrub_text
from spanlane.store import problems
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import FilterError
from spanlane.store.filter_language import read_field
from spanlane.store.stats import fields, figures, paths
from spanlane.store.stats.fields import FieldName, FieldValue
from spanlane.store.stats.model import Stats
from spanlane.store.stats.selection import matching

Name = Annotated[str, StringConstraints(strip_whitespace=True, max_length=1000)]


class StatsQuery(BaseModel, extra="forbid"):
    filter: Filter = ""
    by: Name = ""
    sort: Name = ""
    every: Name = ""
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


class MapQuery(BaseModel, extra="forbid"):
    filter: Filter = ""
    limit: Annotated[int, Field(ge=1, le=100)] = 10


class FieldsQuery(BaseModel, extra="forbid"):
    filter: Filter = ""
    field: Name = ""
    prefix: Annotated[str, Field(max_length=1000)] = ""
    limit: Annotated[int, Field(ge=1, le=1000)] = 20


class Suggestions(Struct):
    fields: list[FieldName]
    values: list[FieldValue]


@contextmanager
def refusing() -> Iterator[None]:
    try:
        yield
    except FilterError as error:
        raise HTTPException(422, scrub_text(str(error))) from None


def router(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/api", tags=["Statistics"])

    @routes.get("/stats", responses=returns(Stats))
    def get_stats(query: Annotated[StatsQuery, Query()], caller: Caller) -> Response:
        """The totals of the matching runs. `by` adds a group for each value of a field, and `every` a series."""
        with refusing():
            by = read_field(query.by) if query.by else None
            selection = matching(engine, query.filter, caller.apps)
            stats = figures.select(engine, selection, by, query.sort or "-runs", query.every, query.limit)
        if by and by.name == "problem":
            titles = problems.titles(engine, [group.key for group in stats.groups if group.key], caller.apps)
            for group in stats.groups:
                group.title = titles.get(group.key or "")
        return reply(stats)

    @routes.get("/map", responses=returns(paths.Map))
    def get_map(query: Annotated[MapQuery, Query()], caller: Caller) -> Response:
        """The agents and tools of the matching runs as a graph, with their `limit` commonest and rarest paths."""
        return reply(paths.select(engine, matching(engine, query.filter, caller.apps), query.limit))

    @routes.get("/fields", responses=returns(Suggestions))
    def get_fields(query: Annotated[FieldsQuery, Query()], caller: Caller) -> Response:
        """The fields that a filter can name, or the commonest values of `field`, that begin with `prefix`."""
        with refusing():
            selection = matching(engine, query.filter, caller.apps)
            if not query.field:
                return reply(Suggestions(fields.names(engine, selection, query.prefix, query.limit), []))
            field = read_field(query.field)
            found = fields.values(engine, selection, field, query.prefix, query.limit)
        if field.name == "problem":
            titles = problems.titles(engine, [each.value for each in found], caller.apps)
            for each in found:
                each.title = titles.get(each.value)
        return reply(Suggestions([], found))

    return routes
