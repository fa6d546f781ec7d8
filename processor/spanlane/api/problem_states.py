"""Resolve, ignore or reopen a problem."""

from fastapi import APIRouter, HTTPException, Response
from pydantic import BaseModel

from spanlane.api.auth import Admin
from spanlane.api.replies import reply, returns
from spanlane.features.problems.states import StateChange, set_state
from spanlane.store.engines.engine import Engine
from spanlane.store.problem_states import ChosenState


class StateChoice(BaseModel, extra="forbid"):
    state: ChosenState


def router(engine: Engine) -> APIRouter:
    routes = APIRouter(prefix="/api/problems", tags=["Problems"])

    @routes.put("/{problem_id}/state", responses=returns(StateChange))
    def set_problem_state(problem_id: str, choice: StateChoice, caller: Admin) -> Response:
        """Resolve, ignore or reopen a problem. A resolved one is `regressed` once a run that starts later has it."""
        change = set_state(engine, problem_id.lower(), choice.state, caller)
        if change is None:
            raise HTTPException(404, "No such problem. Give its whole id.")
        return reply(change)

    return routes
