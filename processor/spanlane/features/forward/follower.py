"""Follows the records table for one target: this process's batches, and those that another has left."""

import logging
import random
import time
from collections import defaultdict
from functools import partial

from spanlane.common import metrics
from spanlane.common.jobs import Job
from spanlane.features.forward import ledger
from spanlane.features.forward.exporter import Later
from spanlane.features.forward.recent import Recent
from spanlane.features.forward.sender import Identity, Item, Sender, identity
from spanlane.features.forward.targets import Target
from spanlane.normalize.record import NO_TRACE
from spanlane.store import batches
from spanlane.store.batches import Range
from spanlane.store.cursors import SECOND, OwnCursor, now
from spanlane.store.engines.engine import Engine
from spanlane.store.tombstones import Tombstones

log = logging.getLogger(__name__)

_PACE_SECONDS = 1
_TRUSTED_SECONDS = 2
"""For this long, the sizes of batches in the store show that their copies in memory hold nothing that has expired."""
_ADOPT_SECONDS = 5
_MAX_BACKOFF_SECONDS = 8
_SILENT = 10 * SECOND
"""After this long without a sign of work on a cursor, any process takes it up. The cost of a mistake is a repeat."""
_PAGE_BYTES = 32 << 20
_BATCHES_AT_ONCE = 10_000


class Follower:
    def __init__(self, engine: Engine, target: Target, own: OwnCursor, tombstones: Tombstones) -> None:
        self._engine, self._target, self._own, self._tombstones = engine, target, own, tombstones
        self._sender = Sender(engine, target)
        self._logs = target.signal == "logs"
        self.recent = Recent(self._logs)
        self._sent = own.last_batch
        self._done: defaultdict[int, set[Identity]] = defaultdict(set)
        self._oldest: dict[int, int] = {}
        """For each writer, its first batch that is known to be waiting."""
        self._adopt_at = 0.0
        self._backoff = 0.0
        ledger.save(engine, target.id, own.writer, self._sent)
        self._failures = metrics.FORWARD_FAILURES.labels(target.label, target.signal)
        metrics.FORWARD_LAG.labels(target.label, target.signal).set_function(self._lag_seconds)

    def job(self) -> Job:
        name = f"forward {self._target.signal}"
        return Job(name, self._work, every=0, interrupt=self.recent.interrupt, finish=self._finish)

    def _lag_seconds(self) -> float:
        waiting = list(self._oldest.values())
        if (last := self._own.last_batch) > self._sent:
            waiting.append(last)
        return max(0, now() - min(waiting)) / SECOND if waiting else 0.0

    def _work(self) -> float:
        try:
            self._round()
        except Exception as error:
            return self._failed(error)
        self._backoff = 0
        self.recent.forget(self._sent)
        self.recent.gather(_PACE_SECONDS)
        return 0

    def _finish(self) -> None:
        """Send what is left, unless the target is failing."""
        if not self._backoff:
            self._work()
        self._sender.exporter.close()

    def _failed(self, error: Exception) -> float:
        self._failures.inc()
        self.recent.stop_keeping()
        if not self._backoff:
            reason = str(error) if isinstance(error, Later) else repr(error)
            signal, label = self._target.signal, self._target.label
            log.warning("Cannot forward %s to %s (%s). They wait in the store.", signal, label, reason)
        self._backoff = min(max(1, 2 * self._backoff), _MAX_BACKOFF_SECONDS)
        return max(self._backoff * random.uniform(0.5, 1), error.seconds if isinstance(error, Later) else 0)

    def _round(self) -> None:
        if time.monotonic() >= self._adopt_at:
            self._adopt_backlogs()
            self._adopt_at = time.monotonic() + _ADOPT_SECONDS if self._engine.peers.possible else float("inf")
        # A writer stores one batch at a time, so only its last can still be on the way.
        stored = max(self._own.last_batch - 1, min(self._own.assembled, self._own.last_batch))
        if stored > self._sent:
            self._follow(self._own.writer, self._sent, stored)
            self._sent = max(self._sent, stored)

    def _adopt_backlogs(self) -> None:
        backlogs = ledger.backlogs(self._engine, self._target.id)
        self._oldest = {
            backlog.writer: self._oldest[backlog.writer] for backlog in backlogs if backlog.writer in self._oldest
        }
        for backlog in backlogs:
            silent = now() - _SILENT
            if backlog.writer == self._own.writer:
                self._sent = max(self._sent, backlog.sent)
                if self._oldest.get(backlog.writer, 0) <= backlog.sent:
                    self._oldest.pop(backlog.writer, None)
            elif not self._engine.peers.possible or (backlog.closed and backlog.seen < silent):
                self._follow(backlog.writer, backlog.sent, backlog.lease)
                ledger.save(self._engine, self._target.id, backlog.writer, backlog.lease)
            elif backlog.seen < silent:
                # It may only have been idle, so its newest batches are left to it.
                self._follow(backlog.writer, backlog.sent, silent)

    def _follow(self, writer: int, after: int, through: int) -> None:
        """Send a writer's batches in this range. The stored cursor moves only to batches that were seen."""
        more = True
        while more:
            waiting = batches.sizes(self._engine, Range(writer, self._logs, after, through), _BATCHES_AT_ONCE)[::-1]
            more = len(waiting) == _BATCHES_AT_ONCE
            trusted_until = time.monotonic() + _TRUSTED_SECONDS
            while waiting:
                trusted = writer == self._own.writer and time.monotonic() < trusted_until
                held = {batch for batch, size in waiting if trusted and self.recent.has(batch, size)}
                last, size = waiting.pop()
                numbers = [last]
                self._oldest[writer] = last
                # While the target fails, each try reads one batch and not a whole page.
                while waiting and not self._backoff and size + waiting[-1][1] <= _PAGE_BYTES:
                    if (waiting[-1][0] in held) != (last in held):
                        break
                    last, extra = waiting.pop()
                    size += extra
                    numbers.append(last)
                self._send(writer, after, last, self.recent.records(numbers) if last in held else [])
                after, self._backoff = last, 0
        self._oldest.pop(writer, None)
        self._done.pop(writer, None)

    def _send(self, writer: int, after: int, last: int, held: list[Item]) -> None:
        """`held` has the records if they are in memory. Only the first try uses them."""
        done, finished, these = self._done[writer], False, Range(writer, self._logs, after, last)
        if writer == self._own.writer:
            self.recent.forget(last)
        while not finished:
            try:
                stored, held = held or batches.read(self._engine, these), []
                page = [(tenant, record) for tenant, record in stored if not record.origin.rerun]
                finished = self._sender.deliver(page, done, partial(self._not_erased, these))
            finally:
                ledger.save(self._engine, self._target.id, writer, last if finished else after)
        done.difference_update(map(identity, page))
        if writer == self._own.writer:
            self._sent = last

    def _not_erased(self, these: Range, items: list[Item]) -> list[Item]:
        """A log record with no trace id leaves no tombstone, so the store is asked whether it still has those."""
        loose = [record.fingerprint for _, record in items if record.trace_id == NO_TRACE]
        stored = batches.loose_logs(self._engine, these, loose) if loose else set()
        return [
            (tenant, record)
            for tenant, record in items
            if (tenant, record.trace_id) not in self._tombstones
            and (record.trace_id != NO_TRACE or (record.start, record.fingerprint) in stored)
        ]
