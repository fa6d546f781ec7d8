"""Every app's rules, skips and known handlers: kept in the store, held in memory, and pushed to those who watch."""

import secrets
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager

import msgspec
import pyarrow as pa

from spanlane.common.jobs import Job
from spanlane.features.handlers import commands, model
from spanlane.features.handlers.model import Item, Items, KnownHandler, Presence, Rule, only, without
from spanlane.features.handlers.tables import CAPTURE_ITEMS
from spanlane.store import cursors
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows

SYNC_SECONDS = 0.25
"""How often a process that shares its store, and has an SDK connected, looks for others' changes."""
MAX_HANDLERS = 1000

_PRESENCE_SECONDS = 30
_decode: Callable[[str], Item] = msgspec.json.Decoder(Item).decode


class HandlerRules:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._process = engine, secrets.token_hex(8)
        self._lock = threading.RLock()
        self._apps: dict[str, Items] = {}
        self._summary: tuple[int, ...] = ()
        self._watchers: dict[Callable[[], object], str] = {}
        self._told: Counter[str] = Counter()
        self._told_at = 0.0

    def jobs(self) -> list[Job]:
        return self._engine.peers.polling(Job("share capture rules", self.sync, every=SYNC_SECONDS))

    @property
    def watchers(self) -> int:
        return len(self._watchers)

    def apps(self) -> set[str]:
        return {app for app in self._apps if self.items(app)} | set(self._local())

    def items(self, app: str) -> Items:
        return model.as_of(self._apps.get(app, ()), time.time())

    def connected(self, app: str) -> int:
        others = (each.streams for each in only(Presence, self.items(app)) if each.process != self._process)
        return self._local()[app] + sum(others)

    @contextmanager
    def watch(self, app: str, wake: Callable[[], object]) -> Iterator[None]:
        """`wake` is called, on any thread, when the app's items change."""
        self._watchers[wake] = app
        try:
            yield
        finally:
            del self._watchers[wake]

    def obey(self, app: str, command: commands.Command) -> str:
        with self._lock:
            self.refresh()
            items, message = commands.apply(command, self.items(app), time.time())
            self._save(app, items)
        return message

    def used(self, app: str, rule_id: str) -> None:
        def change(items: Items) -> Items:
            return model.end(items, [rule for rule in only(Rule, items) if (rule.id, rule.mode) == (rule_id, "next")])

        self._change(app, change)

    def announce(self, app: str, handlers: list[KnownHandler]) -> None:
        """They add to those known, since an app's processes may each have their own. The oldest make room."""
        new = {handler.id: handler for handler in handlers}

        def change(items: Items) -> Items:
            known = only(KnownHandler, items)
            kept = [*(each for each in known if each.id not in new), *new.values()][-MAX_HANDLERS:]
            return (*without(items, known), *kept)

        self._change(app, change)

    def sync(self) -> None:
        """On a shared store: hear what others changed, and tell them how many SDKs are connected here."""
        local, now = self._local(), time.time()
        if local:
            self.refresh()
        if local != self._told or now - self._told_at > _PRESENCE_SECONDS / 3:
            for app in local | self._told:
                with self._lock:
                    self.refresh()
                    mine = [each for each in only(Presence, self._apps.get(app, ())) if each.process == self._process]
                    here = [Presence(self._process, local[app], now + _PRESENCE_SECONDS)] if local[app] else []
                    self._save(app, (*without(self.items(app), mine), *here))
            self._told, self._told_at = local, now

    def refresh(self) -> None:
        with self._lock:
            if self._engine.peers.possible or not self._summary:
                self._load()

    def _local(self) -> Counter[str]:
        return Counter(self._watchers.copy().values())

    def _load(self) -> None:
        summary = next(rows(self._engine.query(f"SELECT count(), sum(version), max(version) FROM {CAPTURE_ITEMS}")))
        if summary == self._summary:
            return
        found: dict[str, list[Item]] = {}
        stored = self._engine.query(
            f"SELECT app, item FROM {CAPTURE_ITEMS} FINAL WHERE item != '' ORDER BY version, key"
        )
        for app, item in rows(stored):
            found.setdefault(app, []).append(_decode(item))
        old, self._apps, self._summary = self._apps, {app: tuple(items) for app, items in found.items()}, summary
        for wake, app in self._watchers.copy().items():
            if old.get(app) != self._apps.get(app):
                wake()

    def _change(self, app: str, change: Callable[[Items], Items]) -> None:
        with self._lock:
            self.refresh()
            self._save(app, change(self.items(app)))

    def _save(self, app: str, items: Items) -> None:
        """What has expired is removed by the same insert, so a new rule can't revive the skips of an old one."""
        old = self._apps.get(app, ())
        changes = {model.key(item): b"" for item in without(old, items)}
        changes |= {model.key(item): msgspec.json.encode(item) for item in without(items, old)}
        if changes:
            version = max(cursors.now(), self._summary[-1] + 1)  # Another process's clock may be ahead.
            self._summary = ()  # An insert that fails may have been stored all the same.
            count = len(changes)
            columns = {"app": [app] * count, "key": [*changes], "item": [*changes.values()]}
            self._engine.insert(CAPTURE_ITEMS, pa.table(columns | {"version": [version] * count}))
            self._load()
