"""Who called which version of a skill, and how it went."""

from collections import defaultdict
from typing import Any

from msgspec import Struct

from spanlane.normalize.model import SKILL_TEST
from spanlane.runs.model import Instant
from spanlane.store.engines.engine import Engine
from spanlane.store.run_rows import Apps, visible_to
from spanlane.store.schema import RUNS

MAX_USERS = 100
"""Listed for each version."""
_CALLS = f"""SELECT c.skill AS skill, c.version AS version, c.outcome AS outcome, c.agent AS agent,
    c.outcome IN ('invalid_input', 'invalid_output', 'error', 'load_failed') AS failed, c.started_at AS started_at,
    c.duration_ms AS duration_ms, c.`recursive` AS `recursive`, c.cost_usd AS cost_usd,
    ifNull(c.unpriced_calls, 0) AS unpriced_calls, app, environment
FROM {RUNS} FINAL ARRAY JOIN skill_calls AS c"""
"""As `spanlane.skill_calls`, but of every row of a shared trace, so that the caller's can be chosen."""


class SkillUser(Struct):
    app: str
    agent: str | None
    calls: int
    failures: int


class VersionUsage(Struct):
    skill: str
    version: str
    calls: int
    failures: int
    p50_ms: float | None
    p95_ms: float | None
    cost_usd: float | None
    unpriced_calls: int
    last_called_at: Instant
    users: list[SkillUser]
    registered: bool = False


def select(engine: Engine, name: str | None, since: Instant | None, apps: Apps) -> list[VersionUsage]:
    """By name, and then the most called version first. Tests are left out."""
    visible, params = visible_to(apps)
    where = [f"ifNull(environment, '') != '{SKILL_TEST}'"]
    if name:
        where.append("skill = {name:String}")
        params["name"] = name
    if since:
        where.append(f"toUnixTimestamp64Micro(started_at) >= {since // 1000:d}")
    # One pass gives the totals and the users, so the two agree while calls arrive.
    table = engine.query(
        f"""SELECT skill, version, app, agent, grouping(app) AS whole, count() AS calls, countIf(failed) AS failures,
            quantileIf(0.5)(toNullable(duration_ms), failed OR outcome = 'ok') AS p50_ms,
            quantileIf(0.95)(toNullable(duration_ms), failed OR outcome = 'ok') AS p95_ms,
            round(sumIf(cost_usd, NOT `recursive`), 12) AS cost, toUnixTimestamp64Nano(max(started_at)) AS last,
            sumIf(unpriced_calls, NOT `recursive`) AS unpriced
        FROM ({_CALLS} WHERE {visible}) WHERE {" AND ".join(where)}
        GROUP BY GROUPING SETS ((skill, version), (skill, version, app, agent))
        ORDER BY skill, calls DESC, version, app, agent LIMIT {MAX_USERS} BY skill, version, whole""",
        params,
    )
    users: defaultdict[tuple[str, str], list[SkillUser]] = defaultdict(list)
    usage = []
    for row in table.to_pylist():
        its_users = users[row["skill"], row["version"]]
        if row["whole"]:
            figures: list[Any] = [row[n] for n in ("skill", "version", "calls", "failures", "p50_ms", "p95_ms", "cost")]
            figures += [row["unpriced"], Instant(row["last"]), its_users]
            usage.append(VersionUsage(*figures))
        else:
            its_users.append(SkillUser(row["app"], row["agent"], row["calls"], row["failures"]))
    return usage
