"""The keys that have been issued. They are all held in memory, so checking one makes no query."""

import hashlib
import secrets
import threading
import time

import pyarrow as pa
from msgspec import Struct
from msgspec.structs import replace

from spanlane.access.principal import Principal, Role
from spanlane.access.tables import KEYS
from spanlane.common.jobs import Job
from spanlane.common.key_format import new_key
from spanlane.runs.model import Instant
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows

REFRESH_SECONDS = 2
"""How often a process that shares its store looks for others' changes."""
MAX_KEYS = 10_000

_MIN_GAP_SECONDS = 0.2


class Key(Struct):
    id: str
    role: Role
    apps: list[str] | None
    name: str
    created_at: Instant
    revoked_at: Instant | None

    def principal(self) -> Principal:
        return Principal(self.role, None if self.apps is None else frozenset(self.apps), self.id, self.name)


def _hash(key: str) -> str:
    return hashlib.sha256(key.encode()).hexdigest()


class Keys:
    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._lock = threading.RLock()
        self._keys: dict[str, tuple[str, Key]] = {}
        self._by_hash: dict[str, Principal] = {}
        self._state: tuple[int, ...] = (0, 0, 0)
        self._read_at = 0.0
        self.refresh()

    def jobs(self) -> list[Job]:
        return self._engine.peers.polling(Job("read keys", self.refresh, every=REFRESH_SECONDS))

    def identify(self, key: str) -> Principal | None:
        return self._by_hash.get(_hash(key))

    def active(self, key_id: str) -> Principal | None:
        return self._by_hash.get(self._keys[key_id][0]) if key_id in self._keys else None

    def catch_up(self, since: float) -> None:
        """Learn of a key that another process may have just made. Unknown keys share a few queries a second."""
        with self._lock:
            if self._engine.peers.possible and self._read_at < since:
                time.sleep(max(0, self._read_at + _MIN_GAP_SECONDS - time.monotonic()))
                self.refresh()

    def refresh(self) -> None:
        with self._lock:
            began = time.monotonic()
            summary = f"SELECT count(), sum(created_at), sum(revoked_at) FROM {KEYS} FINAL"
            if (state := next(rows(self._engine.query(summary)))) != self._state:
                self._load()
            self._state, self._read_at = state, began

    def _load(self) -> None:
        columns = "id, hash, role, all_apps, apps, name, created_at, revoked_at"
        table = self._engine.query(f"SELECT {columns} FROM {KEYS} FINAL ORDER BY created_at")
        keys = {}
        for key_id, digest, role, all_apps, apps, name, created, revoked in rows(table):
            times = Instant(created), Instant(revoked) if revoked else None
            keys[key_id] = digest, Key(key_id, role, None if all_apps else apps, name, *times)
        self._by_hash = {digest: key.principal() for digest, key in keys.values() if not key.revoked_at}
        self._keys = keys

    def visible_to(self, caller: Principal) -> list[Key]:
        self.refresh()
        return [key for _, key in self._keys.values() if caller.covers(key.principal().apps)]

    def create(self, role: Role, apps: list[str] | None, name: str) -> tuple[str, Key]:
        """The key itself is known only here, and only now."""
        if len(self._by_hash) >= MAX_KEYS:
            raise OverflowError(f"There may be {MAX_KEYS:,} active keys. Revoke some first.")
        secret = new_key(role)
        key = Key(secrets.token_hex(6), role, apps, name, Instant(time.time_ns()), None)
        self._save(_hash(secret), key)
        return secret, key

    def revoke(self, key: Key) -> Key:
        if not key.revoked_at:
            key = replace(key, revoked_at=Instant(time.time_ns()))
            self._save(self._keys[key.id][0], key)
        return key

    def _save(self, digest: str, key: Key) -> None:
        row = {"id": key.id, "hash": digest, "role": key.role, "all_apps": key.apps is None, "name": key.name}
        row |= {"created_at": int(key.created_at), "revoked_at": int(key.revoked_at or 0)}
        apps = pa.array([key.apps or []], pa.list_(pa.string()))
        self._engine.insert(KEYS, pa.Table.from_pylist([row]).append_column("apps", apps))
        self.refresh()
