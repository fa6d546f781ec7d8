"""Who called which version of a skill, and how it went."""

from collections import defaultdict

from msgspec import Struct

from spanlane.runs.model import Instant
from spanlane.store import skill_calls
from spanlane.store.engines.engine import Engine
from spanlane.store.run_filters import Apps

MAX_USERS = 100
"""This many are listed for each version."""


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
    """List the skills by name, with the most called version first. Tests are left out."""
    users: defaultdict[tuple[str, str], list[SkillUser]] = defaultdict(list)
    usage = []
    for row in skill_calls.totals(engine, name, since, apps, MAX_USERS):
        its_users = users[row.skill, row.version]
        if row.overall:
            figures = row.calls, row.failures, row.p50_ms, row.p95_ms, row.cost_usd, row.unpriced_calls
            usage.append(VersionUsage(row.skill, row.version, *figures, Instant(row.last_called_at), its_users))
        else:
            its_users.append(SkillUser(row.app, row.agent, row.calls, row.failures))
    return usage
