"""Where and when problems were seen in runs, for those who set their states and announce them."""

from typing import NamedTuple

from spanlane.runs.model import PATIENCE_SECONDS, RUNNING
from spanlane.store.engines.engine import Engine
from spanlane.store.problem_states import OCCURRED, RESOLVED_AT, State, state_of
from spanlane.store.records import rows
from spanlane.store.run_filters import LATEST, NOT_A_RERUN, Apps, of_apps, passing
from spanlane.store.schema import RUNS, STATUS


class Sighting(NamedTuple):
    id: str
    state: State
    resolved_at: int
    """In microseconds. It is 0 unless the problem is resolved or regressed."""


class History(NamedTuple):
    """A problem over all time."""

    id: str
    app: str
    kind: str
    title: str
    tool: str
    """The tool in which it began, or empty."""
    runs: int
    users: int
    first_received: int
    """When the first of its runs arrived, in microseconds."""
    release: str | None
    """Of its latest run."""
    run_id: str
    span_id: str


def app_of(engine: Engine, problem_id: str, apps: Apps) -> str | None:
    """The app of a problem, if it is one of these."""
    visible, params = passing({"traces": "all"}, apps)
    found = engine.query(
        f"SELECT app FROM {LATEST} WHERE has(problems, {{problem:String}}) AND {visible} AND {of_apps(apps)[0]} "
        f"AND {NOT_A_RERUN} LIMIT 1",
        params | {"problem": problem_id},
    )
    return next((app for (app,) in rows(found)), None)


def ended_since(engine: Engine, micros: int) -> list[Sighting]:
    """The problems of the runs that ended or changed since then, each in the state that those runs alone give it.

    A run that is still going is left out, since its next spans may change its problems. One that turns incomplete
    does so by the clock, long after its row was written.
    """
    since = f"fromUnixTimestamp64Micro({micros:d})"
    lately = f"assembled_at >= {since} - INTERVAL {PATIENCE_SECONDS} SECOND"
    troubled = (
        f"SELECT id FROM {RUNS} PREWHERE {lately} "
        f"WHERE notEmpty(problems) AND {NOT_A_RERUN} AND (assembled_at >= {since} OR status = '{RUNNING}')"
    )
    counts = f"whole AND has_ai_step AND {NOT_A_RERUN} AND {STATUS} != '{RUNNING}'"
    # A run's newest generation is among the recent ones, so the whole table need not be merged to find it.
    recent = (
        f"SELECT argMax(({counts}, problems, {OCCURRED}), generation) AS run "
        f"FROM {RUNS} AS r PREWHERE {lately} AND id IN ({troubled}) GROUP BY id, tenant"
    )
    found = engine.query(
        f"SELECT problem, {state_of('problem', 'max(run.3)')}, {RESOLVED_AT}[problem] "
        f"FROM (SELECT toString(arrayJoin(run.2)) AS problem, run FROM ({recent}) WHERE run.1) GROUP BY problem"
    )
    return [Sighting(*row) for row in rows(found)]


def histories(engine: Engine, problem_ids: list[str]) -> list[History]:
    """Those of these problems that some run still has, the most frequent first."""
    visible, params = passing({}, None)
    found = engine.query(
        "SELECT toString(o.id) AS problem, toString(any(app)), toString(any(o.kind)), "
        "toString(argMax(o.title, started_at)), toString(max(if(has(tools, o.place), o.place, ''))), "
        "count() AS run_count, uniqExact(user_id), toUnixTimestamp64Micro(min(received_at)), "
        "toString(argMax(release, started_at)), argMax(id, (started_at, id)), argMax(o.span_id, (started_at, id)) "
        f"FROM {LATEST} ARRAY JOIN occurrences AS o WHERE {visible} AND o.id IN {{problems:Array(String)}} "
        "GROUP BY problem ORDER BY run_count DESC, problem",
        params | {"problems": problem_ids},
    )
    return [History(*row) for row in rows(found)]
