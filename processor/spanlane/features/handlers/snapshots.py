"""The snapshots of captured runs: stored, read, listed and removed."""

from collections.abc import Sequence

from msgspec import Struct

from spanlane.common.jobs import Job
from spanlane.features.handlers.intake import take_snapshots
from spanlane.features.handlers.limits import Limits
from spanlane.features.handlers.tables import CAPTURED, SNAPSHOTS, SNAPSHOTS_TABLE
from spanlane.runs.model import Assembled, Instant
from spanlane.store import run_lists
from spanlane.store.arrival import Arrival
from spanlane.store.derive import Deriver
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.removal import Remover
from spanlane.store.run_filters import Apps, of_apps

LISTED = 250

_TRIM_SECONDS = 2

_HELD = f"run_id IN (SELECT run_id FROM {SNAPSHOTS}) AND (tenant, run_id) IN (SELECT tenant, run_id FROM {SNAPSHOTS})"


class Capture(Struct):
    run_id: str
    app: str
    session_id: str | None
    started_at: Instant
    has_snapshots: bool


class Snapshots:
    def __init__(self, engine: Engine, limits: Limits, deriver: Deriver, remover: Remover) -> None:
        self._engine, self._deriver, self._remover = engine, deriver, remover
        self.limits = limits
        self._grown = True

    def jobs(self) -> list[Job]:
        return [Job("remove old snapshots", self.trim, every=_TRIM_SECONDS)]

    def take_from(self, arrivals: Sequence[Arrival], batch: int) -> None:
        """Move the snapshots out of these records and into their own table, within each run's limits."""
        if take_snapshots(self._engine, self.limits, arrivals, batch):
            self._grown = True

    def of(self, found: Assembled) -> dict[str, tuple[str | None, str | None]]:
        """Each handler's snapshots before and after, as JSON, by span id."""
        table = self._engine.query(
            f"SELECT tenant, span_id, before, after FROM {SNAPSHOTS} FINAL "
            "WHERE run_id = {run:String} AND (tenant = '' OR tenant IN {tenants:Array(String)})",
            {"run": found.run.id, "tenants": found.tenants},
        )
        # Of what came with no tenant, the caller may see only some services' steps.
        seen = {step.span_id for step in found.steps} if found.services else set()
        return {
            span_id: (before or None, after or None)
            for tenant, span_id, before, after in rows(table)
            if tenant or span_id in seen
        }

    def captures(self, apps: Apps) -> list[Capture]:
        """Newest first."""
        own, params = of_apps(apps)
        newest = f"SELECT tenant, run_id FROM {CAPTURED} WHERE {own} GROUP BY ALL ORDER BY min(batch) DESC"
        table = self._engine.query(f"SELECT tenant, run_id, {_HELD} FROM ({newest} LIMIT {LISTED})", params)
        held = {(tenant, run_id): bool(has_snapshots) for tenant, run_id, has_snapshots in rows(table)}
        if not held:
            return []
        found: dict[str, Capture] = {}
        for tenant, run_id, app, session, start in run_lists.parts(self._engine, [run_id for _, run_id in held], apps):
            if (tenant, run_id) in held and (held[tenant, run_id] or run_id not in found):
                found[run_id] = Capture(run_id, app, session, start, held[tenant, run_id])
        return list(found.values())

    def trim(self) -> None:
        """Keep those of each app's newest captures."""
        if not self._grown:
            return
        self._grown = False
        try:
            old = self._engine.query(
                f"SELECT tenant, run_id FROM (SELECT tenant, run_id, row_number() OVER "
                f"(PARTITION BY min(app) ORDER BY min(batch) DESC, run_id) AS place FROM {CAPTURED} "
                f"WHERE {_HELD} GROUP BY tenant, run_id) WHERE place > {self.limits.captures:d}"
            )
            self._remover.drop(SNAPSHOTS_TABLE, set(rows(old)))
        except Exception:
            self._grown = True
            raise

    def clear(self, app: str, session: str | None) -> int:
        """Remove those of an app, or of one of its sessions, and say of how many runs."""
        held = f"SELECT DISTINCT tenant, run_id FROM {CAPTURED} WHERE app = {{app:String}} AND {_HELD}"
        keys = set(rows(self._engine.query(held, {"app": app})))
        if session and keys:
            ids = [run_id for _, run_id in keys]
            self._deriver.refresh(ids)  # One that was acknowledged just now has no session to be found by.
            keys &= run_lists.in_session(self._engine, ids, session)
        self._remover.drop(SNAPSHOTS_TABLE, keys)
        return len(keys)
