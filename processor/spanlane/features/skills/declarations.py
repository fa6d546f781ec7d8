"""The versions of skills that connected apps refer to, whether or not they have called them."""

import time

import pyarrow as pa
from msgspec import Struct

from spanlane.features.skills.tables import SKILL_DECLARATIONS
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.run_filters import Apps

_LEASE_SECONDS = 40
_WRITE_SECONDS = 15
"""What many processes of an app say alike is written once in each such period."""


class Declaration(Struct):
    skill: str
    version: str
    app: str
    environment: str


class Declarations:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._period = 0
        self._written: set[int] = set()

    def hear(self, app: str, environment: str, refs: list[str]) -> None:
        now = int(time.time())
        if self._period != (period := now // _WRITE_SECONDS):
            self._period, self._written = period, set()
        if not refs or (said := hash((app, environment, frozenset(refs)))) in self._written:
            return
        same = {"app": app, "environment": environment, "lapses_at": now + _LEASE_SECONDS}
        parts = (ref.partition("@") for ref in set(refs))
        declared = [same | {"skill": skill, "version": version} for skill, _, version in parts]
        self._engine.insert(SKILL_DECLARATIONS, pa.Table.from_pylist(declared))
        self._written.add(said)

    def select(self, name: str | None, apps: Apps) -> list[Declaration]:
        named = "skill = {name:String}" if name else "1"
        visible = "1" if apps is None else "app IN {apps:Array(String)}"
        found = self._engine.query(
            f"SELECT DISTINCT skill, version, app, environment FROM {SKILL_DECLARATIONS} "
            f"WHERE lapses_at > now() AND {named} AND {visible} ORDER BY ALL",
            {"name": name or "", "apps": sorted(apps or ())},
        )
        return [Declaration(*row) for row in rows(found)]
