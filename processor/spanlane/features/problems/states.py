"""Resolve, ignore or reopen a problem."""

import pyarrow as pa
from msgspec import Struct

from spanlane.access import Principal
from spanlane.runs.model import Instant
from spanlane.store import cursors, problem_sightings
from spanlane.store.engines.engine import Engine
from spanlane.store.problem_states import PROBLEM_STATES, ChosenState


class StateChange(Struct):
    id: str
    state: ChosenState
    changed_at: Instant
    changed_by: str | None
    """The id of the caller's key. The admin key of the environment has none."""


def set_state(engine: Engine, problem_id: str, state: ChosenState, caller: Principal) -> StateChange | None:
    """Returns None if the caller's apps have no such problem."""
    app = problem_sightings.app_of(engine, problem_id, caller.apps)
    if app is None:
        return None
    now = cursors.now()
    columns = {"id": [problem_id], "app": [app], "state": [state], "changed_by": [caller.key_id]}
    engine.insert(PROBLEM_STATES, pa.table({**columns, "changed_at": pa.array([now], pa.timestamp("us", "UTC"))}))
    return StateChange(problem_id, state, Instant(now * 1000), caller.key_id or None)
