"""A problem's state, as SQL. People choose three of the states, and "regressed" follows from the runs."""

from typing import Literal

from spanlane.store.engines.engine import Engine

ChosenState = Literal["open", "resolved", "ignored"]
State = Literal["open", "resolved", "ignored", "regressed"]

PROBLEM_STATES = "spanlane_store.problem_states"

OCCURRED = "least(started_at, received_at)"
"""When a run happened. It can't have started after it arrived, whatever its sender's clock says."""

RESOLVED_AT = (
    "(SELECT mapFromArrays(groupArray(s.id), groupArray(toUnixTimestamp64Micro(s.changed_at))) "
    f"FROM {PROBLEM_STATES} AS s FINAL WHERE s.state = 'resolved')"
)
"""A map from each resolved problem's id to the time of that, in microseconds. Any other id gives 0."""
_IGNORED = f"SELECT s.id AS id FROM {PROBLEM_STATES} AS s FINAL WHERE s.state = 'ignored'"


def ignored(engine: Engine) -> set[str]:
    return {row["id"] for row in engine.query(_IGNORED).to_pylist()}


def state_of(problem_id: str, last_occurred: str) -> str:
    """SQL for a problem's `State`, given SQL for its id and for the latest `OCCURRED` among all its runs."""
    resolved_at = f"{RESOLVED_AT}[{problem_id}]"
    return (
        f"multiIf({problem_id} IN ({_IGNORED}), 'ignored', "
        f"{resolved_at} = 0, 'open', toUnixTimestamp64Micro({last_occurred}) > {resolved_at}, 'regressed', 'resolved')"
    )
