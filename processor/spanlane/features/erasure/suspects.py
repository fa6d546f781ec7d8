"""A trace as erasure sees it: whom it names, when it began, and which of its parts a caller may erase."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from spanlane.features.erasure import subjects
from spanlane.features.erasure.subjects import Named, Subject
from spanlane.features.erasure.watchlist import LIFETIME
from spanlane.store import cursors, run_records
from spanlane.store.arrival import Arrival
from spanlane.store.derive import Deriver
from spanlane.store.engines.engine import Engine
from spanlane.store.mentions import SESSION, USER
from spanlane.store.records import Key, Stored
from spanlane.store.run_filters import Apps
from spanlane.store.sharing import Piece, Trace


@dataclass
class Suspect:
    id: str
    trace: Trace
    named: dict[Piece, set[Subject]]

    def names(self, apps: Apps) -> set[Subject]:
        return {subject for piece in self.trace.seen_by(apps) for subject in self.named.get(piece, ())}

    def has_user(self) -> bool:
        return any(subject.kind == USER for subject in self.names(None))

    def sessions(self, apps: Apps) -> set[tuple[str, str]]:
        """Each as its app and its id."""
        return {
            (app, subject.id)
            for piece in self.trace.seen_by(apps)
            for subject in self.named.get(piece, ())
            for app in self.trace.apps(frozenset([piece]))
            if subject.kind == SESSION and (apps is None or app in apps)
        }

    def keys(self, apps: Apps) -> set[Key]:
        """A tombstone covers all that a tenant sent, so these apps must see all of that."""
        seen = self.trace.seen_by(apps)
        tenants = {tenant for tenant in {piece.tenant for piece in seen} if self.trace.of_tenant(tenant) <= seen}
        if self.must_spare_others(apps):
            tenants |= {piece.service for piece in self.trace.of_tenant("")}
        return {(tenant, self.id) for tenant in tenants}

    def must_spare_others(self, apps: Apps) -> bool:
        """Whether these apps have all that came with no tenant only so far: with no root, a caller may yet arrive."""
        pieces = self.trace.of_tenant("")
        return apps is not None and bool(pieces) and pieces <= self.trace.seen_by(apps) and not self.trace.has_root("")


def examine(engine: Engine, deriver: Deriver, ids: list[str], arrivals: Sequence[Arrival] = ()) -> Iterator[Suspect]:
    """These traces, from their stored records and those that are arriving."""
    parts: dict[str, defaultdict[str, Stored]] = {trace_id: defaultdict(Stored) for trace_id in ids}
    arriving = subjects.arriving(arrivals)
    for arrival in arrivals:
        for trace_id, span in zip(arrival.trace_ids, arrival.spans, strict=True):
            if trace_id in parts:
                parts[trace_id][arrival.tenant].spans.append(span)

    def suspect(trace_id: str, stored: Named) -> Suspect:
        named = stored[trace_id]
        for piece, its in arriving[trace_id].items():
            named[piece] |= its
        return Suspect(trace_id, Trace(dict(parts.pop(trace_id))), named)

    for chunk in deriver.chunks(ids):
        for (tenant, trace_id), part in deriver.read(chunk).items():
            parts[trace_id][tenant].extend(part)
        named = subjects.stored(engine, chunk.trace_ids)
        yield from [suspect(trace_id, named) for trace_id in chunk.trace_ids]
    yield from [suspect(trace_id, subjects.nobody()) for trace_id in list(parts)]


def arriving_starts(arrivals: Sequence[Arrival]) -> dict[str, int]:
    """The earliest start in each trace, in microseconds. One that is long past is an import's or a wrong clock's."""
    oldest, starts = cursors.now() - LIFETIME, dict[str, int]()
    for arrival in arrivals:
        for trace_id, span in zip(arrival.trace_ids, arrival.spans, strict=True):
            if oldest < (start := span.start // 1000) < starts.get(trace_id, start + 1):
                starts[trace_id] = start
    return starts


def stored_starts(engine: Engine, ids: list[str]) -> dict[str, int]:
    """The same of stored traces, which also began no later than their first records arrived."""
    return run_records.starts(engine, ids, cursors.now() - LIFETIME)
