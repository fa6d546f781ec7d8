"""The users and sessions that were erased lately, kept as salted hashes so that their ids can't be read."""

import hmac
import secrets
import threading
from collections.abc import Iterable
from typing import NamedTuple

import pyarrow as pa

from spanlane.features.erasure.subjects import Subject
from spanlane.features.erasure.tables import WATCHED
from spanlane.store import cursors
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows

LIFETIME = 30 * 86400 * cursors.SECOND
"""How long late spans are looked for. It is also the table's TTL."""


class Watch(NamedTuple):
    app: str
    """Empty for all apps."""
    erased_at: int

    @property
    def apps(self) -> frozenset[str] | None:
        return frozenset([self.app]) if self.app else None


class Watchlist:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._loading = threading.Lock()
        self._state: tuple[int, ...] = ()
        self._by_salt: dict[str, dict[str, list[Watch]]] = {}
        self.latest = 0
        """When the last user or session was erased."""

    def __bool__(self) -> bool:
        return self.latest > cursors.now() - LIFETIME

    def of(self, subject: Subject) -> list[Watch]:
        return [watch for salt, marks in self._by_salt.items() for watch in marks.get(_mark(salt, subject), ())]

    def add(self, watches: Iterable[tuple[Subject, Watch]]) -> None:
        # Marks share a salt, so that an arriving id is hashed once however many there are.
        salt = min(self._by_salt, default=secrets.token_hex(16))
        added = [{"mark": _mark(salt, subject), "salt": salt, **watch._asdict()} for subject, watch in watches]
        if added:
            self._engine.insert(WATCHED, pa.Table.from_pylist(added))
            self.load()

    def load(self) -> bool:
        """Learn of what was erased before the start, or by another process, and say whether there was any news."""
        live = f"FROM {WATCHED} WHERE erased_at > {cursors.now() - LIFETIME:d}"
        with self._loading:
            state = next(rows(self._engine.query(f"SELECT count(), sum(cityHash64(mark, app, erased_at)) {live}")))
            if state == self._state:
                return False
            by_salt: dict[str, dict[str, list[Watch]]] = {}
            latest = 0
            for salt, mark, app, erased_at in rows(self._engine.query(f"SELECT salt, mark, app, erased_at {live}")):
                by_salt.setdefault(salt, {}).setdefault(mark, []).append(Watch(app, erased_at))
                latest = max(latest, erased_at)
            self._by_salt, self.latest, self._state = by_salt, latest, state
        return True


def _mark(salt: str, subject: Subject) -> str:
    return hmac.digest(salt.encode(), f"{subject.kind}:{subject.id}".encode(), "sha256").hex()
