"""The SQL conditions that choose rows of the runs table: what a caller may see, and what a list asks for."""

from typing import Any

from spanlane.store import filter_sql
from spanlane.store.engines.engine import Params
from spanlane.store.filter_language import Term, parse
from spanlane.store.schema import RUNS, STATUS

Apps = frozenset[str] | None
"""The apps that a caller may see; None is all."""
Place = tuple[int, str]
"""A position in a list of runs, made of a start in microseconds and an id."""

ANY_GENERATION = f"(SELECT * REPLACE ({STATUS} AS status) FROM {RUNS} AS r)"
LATEST = f"(SELECT * REPLACE ({STATUS} AS status) FROM {RUNS} AS r FINAL)"
"""With the condition from `passing`, this is the runs that a caller sees, one row each. Every figure comes from it."""
PLACE = "(toUnixTimestamp64Micro(started_at), id)"
NOT_A_RERUN = "rerun_of IS NULL"

FILTERS = {
    "app": "app = {app:String}",
    "environment": "environment = {environment:String}",
    "status": "status = {status:String}",
    "agent": "has(agents, {agent:String})",
    "tool": "has(tools, {tool:String})",
    "model": "has(models, {model:String})",
    "skill": """arrayExists(
        (n, v) -> n = {skill:String} OR concat(n, '@', v) = {skill:String}, `skill_calls.skill`, `skill_calls.version`
    )""",
    "finding": "has(`findings.kind`, {finding:String})",
    "session_id": "session_id = {session_id:String}",
    "user_id": "user_id = {user_id:String}",
    "session_besides": "session_id != '' AND session_id NOT IN {session_besides:Array(String)}",
    # JSON: a name, a label, a least and a greatest value, each empty if any will do. One score must meet them all.
    "score": """arrayExists(part -> (id, toString(part)) IN (
        WITH JSONExtract({score:String}, 'Array(String)') AS wanted
        SELECT run_id, toString(tenant) FROM spanlane_store.scores FINAL
        WHERE (wanted[1] = '' OR name = wanted[1]) AND (wanted[2] = '' OR label = wanted[2])
            AND (wanted[3] = '' OR value >= toFloat64OrNull(wanted[3]))
            AND (wanted[4] = '' OR value <= toFloat64OrNull(wanted[4]))
    ), tenants)""",
    # Those with an AI step ("ai"), those without ("other"), or "all".
    "traces": "({traces:String} = 'all' OR has_ai_step = ({traces:String} = 'ai'))",
    "id_prefix": "startsWith(id, {id_prefix:String})",
    "among": "id IN {among:Array(String)}",
    "since": "started_at >= fromUnixTimestamp64Micro({since:Int64})",
    "until": "started_at < fromUnixTimestamp64Micro({until:Int64})",
}


_COVERS_ALL = "hasAll({apps:Array(String)}, trace_apps)"
_IN_AUDIENCE = (
    "notEmpty(seen_having) AND hasAll({apps:Array(String)}, seen_having) "
    "AND NOT hasAny({apps:Array(String)}, seen_lacking)"
)


def latest_among(ids: str) -> str:
    """`LATEST` for the runs that meet a condition on `id` alone. The others are dropped before generations merge."""
    return f"(SELECT * REPLACE ({STATUS} AS status) FROM {RUNS} AS r FINAL PREWHERE {ids})"


def of_apps(apps: Apps) -> tuple[str, dict[str, Any]]:
    """The condition for a row of any table whose `app` is one of these."""
    return ("1", {}) if apps is None else ("app IN {apps:Array(String)}", {"apps": sorted(apps)})


def visible_to(apps: Apps) -> tuple[str, dict[str, Any]]:
    """The condition for the one row of each trace that a caller of these apps sees."""
    if apps is None:
        return "whole", {}
    own, params = of_apps(apps)
    return f"if(empty(trace_apps), {own}, if({_COVERS_ALL}, whole, {_IN_AUDIENCE}))", params


def terms_of(filters: Params) -> list[Term]:
    """The terms of `filter`, which is a text in the filter language."""
    return parse(str(filters.get("filter", "")))


def leaves_out(filters: Params) -> bool:
    """Traces with no AI step are left out, unless `traces` asks for them or one is looked for by its id."""
    named = [(term.field.name, term.negated) for term in terms_of(filters) if term.field]
    if any(name == "traces" for name, _ in named):
        return False
    by_id = "id_prefix" in filters or ("id", False) in named
    return filters.get("traces", "all" if by_id else "ai") == "ai"


def _asks_for_reruns(filters: Params) -> bool:
    """Reruns are left out, unless a filter names them, asks for all traces, or looks for a run by its id."""
    wanted = [(term.field.name, term.value) for term in terms_of(filters) if term.field and not term.negated]
    return (
        "id_prefix" in filters
        or filters.get("traces") == "all"
        or ("traces", "all") in wanted
        or any(name in ("id", "rerun", "rerun_of") for name, _ in wanted)
    )


def passing(filters: Params, apps: Apps, after: Place | None = None) -> tuple[str, dict[str, Any]]:
    """The condition for a visible run that passes these `FILTERS` and their `filter`, and is older than `after`."""
    visible, params = visible_to(apps)
    conditions = ["span_count > 0", visible, *(FILTERS[name] for name in filters if name != "filter")]
    if leaves_out(filters):
        conditions.append("has_ai_step")
    if not _asks_for_reruns(filters):
        conditions.append(NOT_A_RERUN)
    if after:
        conditions.append(f"started_at <= fromUnixTimestamp64Micro({after[0]:d})")  # This uses the index.
        conditions.append(f"{PLACE} < ({after[0]:d}, {{after:String}})")
        params["after"] = after[1]
    terms = terms_of(filters)
    conditions += [filter_sql.condition(term, params) for term in terms if term.field]
    candidates = f"SELECT id FROM {ANY_GENERATION} WHERE {' AND '.join(conditions)}"
    conditions += [filter_sql.condition(term, params, candidates) for term in terms if not term.field]
    return " AND ".join(conditions), params | {name: value for name, value in filters.items() if name != "filter"}
