"""Totals of the calls of skills that the runs table holds."""

from typing import NamedTuple

from spanlane.normalize.model import SKILL_TEST
from spanlane.runs.model import Instant
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.run_filters import NOT_A_RERUN, Apps, visible_to
from spanlane.store.schema import RUNS

_CALLS = f"""SELECT c.skill AS skill, c.version AS version, c.outcome AS outcome, c.agent AS agent,
    c.outcome IN ('invalid_input', 'invalid_output', 'error', 'load_failed') AS failed, c.started_at AS started_at,
    c.duration_ms AS duration_ms, c.`recursive` AS `recursive`, c.cost_usd AS cost_usd,
    ifNull(c.unpriced_calls, 0) AS unpriced_calls, app, environment
FROM {RUNS} FINAL ARRAY JOIN skill_calls AS c"""
"""This is like `spanlane.skill_calls`, but has every row of a shared trace, so that the caller's can be chosen."""


class Totals(NamedTuple):
    """The calls of a version of a skill, by one agent of one app, or by all of them if `overall` is set."""

    skill: str
    version: str
    app: str
    agent: str | None
    overall: bool
    calls: int
    failures: int
    p50_ms: float | None
    p95_ms: float | None
    cost_usd: float | None
    last_called_at: int
    unpriced_calls: int


def totals(engine: Engine, name: str | None, since: Instant | None, apps: Apps, max_users: int) -> list[Totals]:
    """They come by name, and then the most called first. Tests of skills are left out."""
    visible, params = visible_to(apps)
    where = [f"ifNull(environment, '') != '{SKILL_TEST}'"]
    if name:
        where.append("skill = {name:String}")
        params["name"] = name
    if since:
        where.append(f"toUnixTimestamp64Micro(started_at) >= {since // 1000:d}")
    # One pass gives the totals and the users, so the two agree while calls arrive.
    table = engine.query(
        f"""SELECT skill, version, app, agent, toBool(grouping(app)) AS overall,
            count() AS calls, countIf(failed) AS failures,
            quantileIf(0.5)(toNullable(duration_ms), failed OR outcome = 'ok') AS p50_ms,
            quantileIf(0.95)(toNullable(duration_ms), failed OR outcome = 'ok') AS p95_ms,
            round(sumIf(cost_usd, NOT `recursive`), 12) AS cost, toUnixTimestamp64Nano(max(started_at)) AS last,
            sumIf(unpriced_calls, NOT `recursive`) AS unpriced
        FROM ({_CALLS} WHERE {visible} AND {NOT_A_RERUN}) WHERE {" AND ".join(where)}
        GROUP BY GROUPING SETS ((skill, version), (skill, version, app, agent))
        ORDER BY skill, calls DESC, version, app, agent LIMIT {max_users:d} BY skill, version, overall""",
        params,
    )
    return [Totals(*row) for row in rows(table)]
