"""Runs, their events and their steps."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from msgspec import Struct
from pydantic import AfterValidator, BaseModel, FiniteFloat, StringConstraints
from pydantic_core import PydanticCustomError

from spanlane.analysis.abridge import AbridgedStep, abridge
from spanlane.analysis.whole_step import whole_step
from spanlane.api.auth import Caller
from spanlane.api.lookup import Found
from spanlane.api.replies import bad_cursor, page, reply, returns
from spanlane.runs.model import AgentRun, Event, Instant, Run, Step
from spanlane.store import ids, run_filters, run_lists, search
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import FilterError
from spanlane.store.filter_language import parse
from spanlane.store.reader import Reader
from spanlane.store.run_filters import Place

PageSize = Annotated[int, Query(ge=1, le=10_000)]


def _read_by(read: Callable[[str], object]) -> AfterValidator:
    def checked(text: str) -> str:
        try:
            read(text)
        except FilterError as error:
            raise PydanticCustomError("filter", "{reason}", {"reason": str(error)}) from None
        return text

    return AfterValidator(checked)


Filter = Annotated[str, _read_by(parse)]
"""A parameter in the filter language. One that can't be read is a 422."""


class RunPage(Struct, omit_defaults=True):
    runs: list[Run]
    next: str | None
    matches: dict[str, search.Match] | None = None
    searched: search.Work | None = None
    left_out: int | None = None
    """On the first page: how many traces pass the filters, `q` aside, and are left out for having no AI step."""


class EventPage(Struct):
    events: list[Event]
    next: str | None


class StepPage(Struct):
    spans: list[Step]
    next: str | None


class AgentRuns(Struct):
    agents: list[AgentRun]


class RunFilters(BaseModel, extra="forbid"):
    filter: Filter = ""
    app: str | None = None
    environment: str | None = None
    status: Literal["ok", "error", "paused", "running", "incomplete"] | None = None
    agent: str | None = None
    tool: str | None = None
    model: str | None = None
    skill: str | None = None
    finding: str | None = None
    session_id: str | None = None
    user_id: str | None = None
    traces: Literal["ai", "other", "all"] | None = None
    id_prefix: Annotated[str, StringConstraints(to_lower=True)] | None = None
    since: datetime | None = None
    until: datetime | None = None
    score: str | None = None
    score_label: str | None = None
    score_min: FiniteFloat | None = None
    score_max: FiniteFloat | None = None

    def filters(self) -> dict[str, str | int]:
        score = ["" if v is None else str(v) for v in (self.score, self.score_label, self.score_min, self.score_max)]
        return {
            name: Instant.of(value) // 1000 if isinstance(value, datetime) else value
            for name, value in (dict(self) | {"score": any(score) and json.dumps(score)}).items()
            if value and (name == "filter" or name in run_filters.FILTERS)
        }


class RunQuery(RunFilters):
    limit: Annotated[int, Query(ge=1, le=1000)] = 50
    cursor: str | None = None
    q: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = ""


def place_of(cursor: str | None) -> Place | None:
    if not cursor:
        return None
    if not (parts := re.fullmatch(r"([0-9]{1,16})\.([0-9a-f]{32})", cursor)):
        raise bad_cursor()
    return int(parts[1]), parts[2]


def cursor_of(place: Place | None) -> str | None:
    return f"{place[0]}.{place[1]}" if place else None


def router(engine: Engine, reader: Reader) -> APIRouter:
    routes = APIRouter(prefix="/api/runs", tags=["Runs"])

    @routes.get("", responses=returns(RunPage))
    def list_runs(query: Annotated[RunQuery, Query()], caller: Caller) -> Response:
        """Runs, newest first. `since` and `until` bound their start. `q` is a phrase to find in their content.

        Traces with no AI step are left out and counted. `traces=other` lists those, and `traces=all` both kinds.
        """
        filters, after = ids.in_filters(engine, query.filters(), caller.apps), place_of(query.cursor)
        left_out = None
        if not after and run_filters.leaves_out(filters):
            left_out = run_lists.left_out(engine, filters, caller.apps) or None
        if not query.q.split():
            runs, last = reader.runs(filters, caller.apps, after, query.limit)
            return reply(RunPage(runs, cursor_of(last), left_out=left_out))
        matches, last, work = search.search(engine, query.q, filters, caller.apps, after, query.limit)
        among = {**filters, "among": list(matches)}
        runs = reader.runs(among, caller.apps, None, query.limit)[0] if matches else []
        return reply(RunPage(runs, cursor_of(last), {run.id: matches[run.id] for run in runs}, work, left_out))

    @routes.get("/{run_id}", responses=returns(Run))
    def get_run(found: Found) -> Response:
        return reply(found.run)

    @routes.get("/{run_id}/events", responses=returns(EventPage))
    def list_events(found: Found, cursor: str | None = None, limit: PageSize = 1000) -> Response:
        """A run's debug events, in time order."""
        return reply(EventPage(*page(found.events, lambda event: event.id, cursor, limit)))

    @routes.get("/{run_id}/agents", responses=returns(AgentRuns))
    def list_agents(found: Found) -> Response:
        """Each time that an agent took over, in the order of their starts."""
        return reply(AgentRuns(found.agent_runs))

    @routes.get("/{run_id}/spans", responses=returns(StepPage))
    def list_steps(found: Found, cursor: str | None = None, limit: PageSize = 1000) -> Response:
        """A run's steps without their content, in the order of their starts."""
        return reply(StepPage(*page(found.steps, lambda step: step.span_id, cursor, limit)))

    @routes.get("/{run_id}/spans/{span_id}", responses=returns(AbridgedStep))
    def get_step(
        found: Found,
        span_id: str,
        nth: Annotated[int, Query(ge=0)] = 0,
        max_chars: Annotated[int | None, Query(ge=100)] = None,
    ) -> Response:
        """One step, whole unless `max_chars` cuts its texts. `nth` chooses among different spans that share an id."""
        shown = whole_step(found, span_id.lower(), nth, partial(reader.records, found))
        if shown is None:
            raise HTTPException(404, "This run has no such span")
        return reply(abridge(shown, max_chars) if max_chars else shown)

    return routes
