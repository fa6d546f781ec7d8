"""Failures and findings, grouped by cause."""

from typing import Annotated, get_args

from fastapi import APIRouter, HTTPException, Path, Query, Response
from pydantic import BaseModel, Field

from spanlane.api.auth import Caller
from spanlane.api.replies import reply, returns
from spanlane.api.runs import Filter
from spanlane.api.stats import Name, refusing
from spanlane.store import problems
from spanlane.store.engines.engine import Engine
from spanlane.store.problem_states import State
from spanlane.store.stats.selection import matching


class ProblemQuery(BaseModel, extra="forbid"):
    filter: Filter = ""


class ProblemsQuery(ProblemQuery):
    sort: Name = ""
    state: Name = ""
    after: Annotated[int, Field(ge=0, le=10**9)] = 0
    limit: Annotated[int, Field(ge=1, le=1000)] = 50


def _states(text: str) -> tuple[State, ...]:
    asked = set(text.replace(",", " ").split())
    if not asked <= set(get_args(State)):
        raise HTTPException(422, f"state: give one or more of {', '.join(get_args(State))}, joined by commas")
    return tuple(state for state in get_args(State) if state in asked)


def router(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/api/problems", tags=["Problems"])

    @routes.get("", responses=returns(problems.Problems))
    def list_problems(query: Annotated[ProblemsQuery, Query()], caller: Caller) -> Response:
        """The problems of the matching runs, the commonest first. `after` is the `next` of the previous page."""
        with refusing():
            page = problems.select(
                engine,
                matching(engine, query.filter, caller.apps),
                caller.apps,
                sort=query.sort or "-runs",
                states=_states(query.state),
                offset=query.after,
                limit=query.limit,
            )
        return reply(page)

    @routes.get("/{problem_id}", responses=returns(problems.ProblemDetail))
    def get_problem(
        problem_id: Annotated[str, Path(max_length=100)], query: Annotated[ProblemQuery, Query()], caller: Caller
    ) -> Response:
        """One problem, by its id or the start of it, with its latest examples and its runs in each release."""
        with refusing():
            found = problems.find(engine, matching(engine, query.filter, caller.apps), caller.apps, problem_id)
        if found is None:
            raise HTTPException(404, f"No {'matching ' if query.filter else ''}run has a problem with this id")
        return reply(found)

    return routes
