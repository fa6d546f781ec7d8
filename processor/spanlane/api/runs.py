"""Runs, their events and their steps."""

import json
import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, HTTPException, Query, Response
from fastapi.params import Depends
from msgspec import UNSET, Struct, UnsetType
from msgspec.structs import asdict
from pydantic import AfterValidator, BaseModel, BeforeValidator, FiniteFloat, StringConstraints
from pydantic_core import PydanticCustomError

from spanlane.analysis.abridge import AbridgedStep, abridge
from spanlane.analysis.as_recorded import write_json_as_text
from spanlane.analysis.whole_step import whole_step
from spanlane.api.auth import Caller
from spanlane.api.lookup import Found
from spanlane.api.replies import bad_cursor, page, reply, returns
from spanlane.runs.model import AgentRun, Event, Instant, Run, Step
from spanlane.store import ids, run_filters, run_lists, run_order, search
from spanlane.store.engines.engine import Engine, Params
from spanlane.store.filter_fields import FilterError
from spanlane.store.filter_language import Term, ago, parse
from spanlane.store.reader import Reader
from spanlane.store.run_filters import Apps, Place
from spanlane.store.run_order import NEWEST_FIRST, Rank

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
When = Annotated[datetime, BeforeValidator(lambda given: (isinstance(given, str) and ago(given)) or given)]
"""A time, or an age such as 24h."""


class ListedRun(Run):
    scores: dict[str, float] | UnsetType = UNSET
    """The mean of its scores of each name, if any has a value."""


class RunPage(Struct, omit_defaults=True):
    runs: list[ListedRun]
    next: str | None
    total: int | None
    """How many runs match, on all pages. It is null when `q` has several pages, as its search goes no further."""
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
    since: When | None = None
    until: When | None = None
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
    sort: Annotated[str, _read_by(run_order.order_of)] = NEWEST_FIRST
    q: Annotated[str, StringConstraints(strip_whitespace=True, max_length=200)] = ""


def place_of(cursor: str | None) -> Place | None:
    if not cursor:
        return None
    if not (parts := re.fullmatch(r"([0-9]{1,16})\.([0-9a-f]{32})", cursor)):
        raise bad_cursor()
    return int(parts[1]), parts[2]


def cursor_of(place: Place | None) -> str | None:
    return f"{place[0]}.{place[1]}" if place else None


def _rank_of(cursor: str | None) -> Rank | None:
    if not cursor:
        return None
    parts = re.fullmatch(r"(-?[0-9]{1,19})\.([0-9]{1,16})\.([0-9a-f]{32})", cursor)
    if not parts or not -(2**63) <= int(parts[1]) < 2**63:
        raise bad_cursor()
    return int(parts[1]), int(parts[2]), parts[3]


def router(engine: Engine, reader: Reader, step_turn: Depends) -> APIRouter:
    routes = APIRouter(prefix="/api/runs", tags=["Runs"])

    def in_order(run_ids: list[str], apps: Apps) -> list[Run]:
        if not run_ids:
            return []
        found = {run.id: run for run in reader.runs({"among": run_ids, "traces": "all"}, apps, None, len(run_ids))[0]}
        return [found[run_id] for run_id in run_ids if run_id in found]

    def sorted_page(filters: Params, apps: Apps, query: RunQuery) -> tuple[list[Run], str | None]:
        if query.sort == NEWEST_FIRST:
            runs, last = reader.runs(filters, apps, place_of(query.cursor), query.limit)
            return runs, cursor_of(last)
        order, after = run_order.order_of(query.sort), _rank_of(query.cursor)
        ranks = run_order.ranks(engine, filters, apps, order, after, query.limit + 1)
        cursor = ".".join(map(str, ranks[-2])) if len(ranks) > query.limit else None
        return in_order([run_id for *_, run_id in ranks[: query.limit]], apps), cursor

    def snippets(filters: Params, runs: list[Run], apps: Apps) -> dict[str, search.Match] | None:
        """Where these runs have the first phrase that the filter searches for, if it has one."""
        phrases = [term.value for term in run_filters.terms_of(filters) if not term.field and not term.negated]
        if not phrases:
            return None
        among: Params = {"among": [run.id for run in runs], "traces": "all"}
        return search.search(engine, phrases[0], among, apps, None, len(runs))[0] if runs else {}

    def with_scores(runs: list[Run], apps: Apps) -> list[ListedRun]:
        means = run_order.mean_scores(engine, [run.id for run in runs], apps)
        return [ListedRun(**asdict(run), scores=means.get(run.id, UNSET)) for run in runs]

    @routes.get("", responses=returns(RunPage))
    def list_runs(query: Annotated[RunQuery, Query()], caller: Caller) -> Response:
        """Runs that pass `filter`, newest first or in the order of `sort`. `q` is a phrase to find in their content.

        Traces with no AI step are left out and counted. `traces=other` lists those, and `traces=all` both kinds.
        """
        apps, filters = caller.apps, ids.in_filters(engine, query.filters(), caller.apps)
        left_out = None
        if not query.cursor and run_filters.leaves_out(filters):
            left_out = run_lists.left_out(engine, filters, apps) or None
        if query.q.split() and query.sort == NEWEST_FIRST:
            found, last, work = search.search(engine, query.q, filters, apps, place_of(query.cursor), query.limit)
            runs = reader.runs({**filters, "among": list(found)}, apps, None, query.limit)[0] if found else []
            total = None if query.cursor or last else len(runs)
            found = {run.id: found[run.id] for run in runs}
            return reply(RunPage(with_scores(runs, apps), cursor_of(last), total, found, work, left_out))
        if query.q.split():
            filters["filter"] = f"{Term(None, ':', query.q)} {filters.get('filter', '')}"
        runs, cursor = sorted_page(filters, apps, query)
        total = run_lists.total(engine, filters, apps) if query.cursor or cursor else len(runs)
        matches = snippets(filters, runs, apps)
        return reply(RunPage(with_scores(runs, apps), cursor, total, matches, left_out=left_out))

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

    @routes.get("/{run_id}/spans/{span_id}", responses=returns(AbridgedStep), dependencies=[step_turn])
    def get_step(
        found: Found,
        span_id: str,
        nth: Annotated[int, Query(ge=0)] = 0,
        max_chars: Annotated[int | None, Query(ge=100)] = None,
        json_as_text: Annotated[bool, Query(description="Give tool calls' JSON and attributes as text.")] = False,
    ) -> Response:
        """One step, whole unless `max_chars` cuts its texts. `nth` chooses among different spans that share an id."""
        shown = whole_step(found, span_id.lower(), nth, partial(reader.records, found))
        if shown is None:
            raise HTTPException(404, "This run has no such span")
        if json_as_text:
            write_json_as_text(shown)
        return reply(abridge(shown, max_chars) if max_chars else shown)

    return routes
