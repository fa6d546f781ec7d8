"""Keeps the runs table in step with the records that this process stores."""

import threading
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

from spanlane.common.jobs import Job
from spanlane.normalize.model import FINISHED, Span
from spanlane.normalize.record import NO_TRACE
from spanlane.store import run_rows
from spanlane.store.arrival import Arrival
from spanlane.store.cursors import SECOND, OwnCursor, now
from spanlane.store.derive import Deriver
from spanlane.store.engines.engine import Engine, StoreError
from spanlane.store.records import Key, Stored
from spanlane.store.run_rows import JOINED

_PACE_SECONDS = 0.5
_SAVE_SECONDS = 2.0
_RECOVER_SECONDS = 5
_BIG_RUN = 1000
_MAX_WAITING = 30_000
"""Ingest is held back once this many records wait for the next round."""
_MAX_REMEMBERED = 150_000
_CHUNK = 5000


@dataclass
class _Pending:
    """What has arrived of one trace since its last generation."""

    first_batch: int
    last_batch: int = 0
    spans: list[Span] = field(default_factory=list)
    certain: bool = True
    """False when an insert failed, and may or may not have been stored."""
    has_root: bool = False


def _is_root(span: Span) -> bool:
    return not span.parent_id and span.facts.form == FINISHED


class Assembler:
    def __init__(self, engine: Engine, deriver: Deriver) -> None:
        self._engine, self._deriver = engine, deriver
        self.cursor = OwnCursor()
        self._changed = threading.Condition()
        self._inbox: list[tuple[int, bool, list[tuple[Key, Span]]]] = []
        self.waiting = 0
        self._pending: dict[Key, _Pending] = {}
        self._offered = self.cursor.assembled
        self._saved_at = 0.0
        self._recovering_since: int | None = now()
        # For each run that looks unfinished, keep its size. When no other process writes, keep its records too.
        self._sizes: dict[Key, int] = {}
        self._remembered: dict[Key, list[Span]] = {}
        self._weight = 0
        self._round_began = 0.0
        self._closing = False

    def jobs(self) -> list[Job]:
        assemble = Job("assemble runs", self._work, every=0, interrupt=self._interrupt, finish=self._finish)
        recover = Job("recover runs", lambda: self._deriver.recover(self.cursor.writer), every=_RECOVER_SECONDS)
        return [assemble, *self._engine.peers.polling(recover)]

    def lag_seconds(self) -> float:
        """The age of the oldest batch whose runs are not all stored yet."""
        with self._changed:
            firsts = [batch for batch, _, _ in self._inbox[:1]] + [p.first_batch for p in list(self._pending.values())]
        if since := self._recovering_since:
            firsts.append(since)
        return max(0, now() - min(firsts)) / SECOND if firsts else 0.0

    def wait_for_room(self) -> None:
        with self._changed:
            if not self._changed.wait_for(lambda: self.waiting < _MAX_WAITING, 5):
                raise StoreError("Assembly has fallen behind")

    def offer(self, arrivals: Sequence[Arrival], batch: int, certain: bool) -> None:
        spans = [
            ((arrival.tenant, trace_id), span)
            for arrival in arrivals
            for trace_id, span in zip(arrival.trace_ids, arrival.spans, strict=True)
        ]
        with self._changed:
            self._inbox.append((batch, certain, spans if certain else list(dict(spans).items())))
            self.waiting += len(spans) if certain else 0
            self._changed.notify_all()

    def _work(self) -> None:
        if not self._recovering_since:
            self._wait_for_work()
        if not self._closing:
            self._round(closing=False)

    def _wait_for_work(self) -> None:
        """Let records gather between rounds, unless so many wait that ingest would soon be held back."""
        with self._changed:
            pause = _PACE_SECONDS - (time.monotonic() - self._round_began)
            self._changed.wait_for(lambda: self._closing or self.waiting >= _MAX_WAITING // 2, pause)
            busy = self._pending or self.cursor.assembled < self._offered
            self._changed.wait_for(lambda: self._inbox or self._closing, 0.1 if busy else None)

    def _interrupt(self) -> None:
        with self._changed:
            self._closing = True
            self._changed.notify_all()

    def _finish(self) -> None:
        self._round(closing=True)

    def _round(self, closing: bool) -> None:
        self._round_began = time.monotonic()
        # Recovery comes first, because until then a trace with no row in the runs table may have earlier records.
        if self._recovering_since:
            self._deriver.recover(self.cursor.writer)
            self._deriver.mend_format_1()
            self._recovering_since = None
        self._collect()
        due = [key for key, pending in self._pending.items() if closing or self._is_due(key, pending)]
        for first in range(0, len(due), _CHUNK):
            with self._deriver.lock:
                self._assemble(due[first : first + _CHUNK])
        through = min((pending.first_batch - 1 for pending in self._pending.values()), default=self._offered)
        if closing and not self._inbox:
            through = max(through, self.cursor.lease)
        if through > self.cursor.assembled and (closing or time.monotonic() - self._saved_at > _SAVE_SECONDS):
            self.cursor.assembled, self._saved_at = through, time.monotonic()
            self.cursor.save(self._engine)

    def _collect(self) -> None:
        # While rounds fail, what waits stays in the inbox, where it counts against the limit.
        if sum(len(pending.spans) for key, pending in self._pending.items() if key not in self._sizes) > _MAX_WAITING:
            return
        with self._changed:
            inbox, self._inbox, self.waiting = self._inbox, [], 0
            self._changed.notify_all()
        for batch, certain, spans in inbox:
            for key, span in spans:
                pending = self._pending.get(key)
                if pending is None:
                    if key[1] == NO_TRACE:
                        continue
                    pending = self._pending[key] = _Pending(batch)
                pending.last_batch = batch
                if not certain:
                    pending.certain = False
                    continue
                pending.spans.append(span)
                if not span.parent_id and _is_root(span):
                    pending.has_root = True
            self._offered = batch

    def _is_due(self, key: Key, pending: _Pending) -> bool:
        """A big run waits until it has grown by a quarter, ended or gone quiet, so its cost stays in proportion."""
        size = self._sizes.get(key, 0)
        if size < _BIG_RUN or pending.has_root or len(pending.spans) * 4 >= size:
            return True
        patience, moment = max(SECOND, size * 50), now()
        return moment - pending.last_batch > patience or moment - pending.first_batch > 30 * patience

    def _assemble(self, keys: list[Key]) -> None:
        whole: dict[Key, Stored] = {}
        if not self._engine.peers.possible:
            strangers = [key[1] for key in keys if key not in self._remembered]
            known = run_rows.existing(self._engine, strangers) if strangers else set()
            # A trace that tenants share is read back, since its rows are made from all their parts.
            parts = Counter(trace_id for tenant, trace_id in known.union(keys) if not tenant.startswith(JOINED))
            for key in keys:
                pending = self._pending[key]
                if parts[key[1]] > 1:
                    continue
                if pending.certain and (key in self._remembered or key not in known):
                    whole[key] = Stored(self._remembered.get(key, []) + pending.spans, pending.last_batch)
        self._store(whole)
        for chunk in self._deriver.chunks(list({key[1] for key in keys if key not in whole})):
            self._store(self._deriver.read(chunk))
        for key in keys:
            self._pending.pop(key, None)

    def _store(self, traces: dict[Key, Stored]) -> None:
        self._deriver.store(traces)
        self.forget(traces)
        parts = Counter(trace_id for _, trace_id in traces)
        for key, stored in traces.items():
            size = len(stored.spans)
            if (size >= _BIG_RUN or not any(map(_is_root, stored.spans))) and key not in self._deriver.tombstones:
                self._sizes[key] = size
                self._weight += size
                if not self._engine.peers.possible and parts[key[1]] == 1:
                    self._remembered[key] = stored.spans
        while self._weight > _MAX_REMEMBERED and len(self._sizes) > 1:
            self.forget([next(iter(self._sizes))])

    def forget(self, keys: Iterable[Key]) -> None:
        """The caller holds the deriver's lock."""
        for key in keys:
            self._weight -= self._sizes.pop(key, 0)
            self._remembered.pop(key, None)
