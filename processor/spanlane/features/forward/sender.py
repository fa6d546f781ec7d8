"""Send one page of records to a target, in requests of a size that it accepts."""

import logging
import time
from collections import Counter
from collections.abc import Callable

from spanlane.common import metrics
from spanlane.features.forward import ledger
from spanlane.features.forward.exporter import Exporter, Refused
from spanlane.features.forward.targets import Target, digest
from spanlane.normalize.record import Record
from spanlane.otlp.encode import to_protobuf
from spanlane.store.engines.engine import Engine

log = logging.getLogger(__name__)

Item = tuple[str, Record]
"""A record with its tenant."""
Identity = tuple[str, str, str, int]

_REQUEST_BYTES = 2 << 20
_REQUEST_RECORDS = 1000
_FRESH_SECONDS = 5
"""A page is read again after this long, so that what has expired meanwhile is not sent."""
_WARN_SECONDS = 60


def identity(item: Item) -> Identity:
    tenant, record = item
    return tenant, record.trace_id, record.span_id, record.fingerprint


class Sender:
    def __init__(self, engine: Engine, target: Target) -> None:
        self._engine, self._target = engine, target
        self.exporter = Exporter(target)
        self._sent = metrics.FORWARDED.labels(target.label, target.signal)
        self._dropped = metrics.FORWARD_DROPPED.labels(target.label, target.signal)
        self._limit = _REQUEST_BYTES
        self._receipts: set[int] = set()
        self._quiet_until = 0.0

    def deliver(self, page: list[Item], done: set[Identity], not_erased: Callable[[list[Item]], list[Item]]) -> bool:
        """Whether the page is finished. `done` grows as it goes, so that another try repeats nothing.

        `not_erased` is asked about each request's records at the last moment before they leave.
        """
        stale_at = time.monotonic() + _FRESH_SECONDS
        # The list is reversed, so that requests come off its end.
        # A trace stays together, and its resource is written once.
        left = sorted((item for item in page if identity(item) not in done), key=lambda item: item[1].trace_id)[::-1]
        try:
            while left:
                items, body = self._request(left)
                if len(kept := not_erased(items)) < len(items):
                    left[-len(items) :] = kept[::-1]
                elif self._send(items, body):
                    done.update(map(identity, items))
                    del left[-len(items) :]
                if time.monotonic() > stale_at:
                    break
        finally:
            if self._receipts:
                ledger.keep_receipts(self._engine, self._receipts)
                self._receipts.clear()
        return not left

    def _request(self, left: list[Item]) -> tuple[list[Item], bytes]:
        items, size = list[Item](), 0
        for item in reversed(left[-_REQUEST_RECORDS:]):
            size += item[1].size
            if items and size > self._limit * 0.75:  # The rest is room for ids, times and resources.
                break
            items.append(item)
        while True:
            body = to_protobuf((record for _, record in items), self._target.signal)
            if len(body) <= self._limit or len(items) == 1:
                return items, body
            del items[len(items) // 2 :]

    def _send(self, items: list[Item], body: bytes) -> bool:
        """Return False when these must go again, in smaller requests."""
        try:
            rejected, reason = min(self.exporter.export(body), len(items)), "a partial success"
        except Refused as refusal:
            if refusal.too_large and len(items) > 1:
                self._limit = len(body) // 2
                return False
            rejected, reason = len(items), str(refusal)
        self._sent.inc(len(items) - rejected)
        self._dropped.inc(rejected)
        if rejected and time.monotonic() > self._quiet_until:
            self._quiet_until = time.monotonic() + _WARN_SECONDS
            log.warning("%s refused %d records (%s), which are skipped", self._target.label, rejected, reason)
        if self._target.is_langfuse:
            # An answer doesn't say which spans it rejected, so only a run with more than that surely arrived.
            runs = Counter((tenant, record.trace_id) for tenant, record in items)
            receiver = self._target.url, self._target.project
            self._receipts.update(digest(*receiver, *run) for run, count in runs.items() if count > rejected)
        return True
