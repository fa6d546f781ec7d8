"""Who sees what of a trace that several apps share. Reading one run and storing the rows of lists both ask here.

What an app's key sent is that app's. What came with no app of its own is its service's, unless the trace's root is
known to have led to that service: then it is the root's. More records can only add to what a root has led to, so an
incomplete trace shows no app anything of another's that the complete one would hide.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations
from typing import NamedTuple

from spanlane.normalize.model import FINISHED, STARTED, Span
from spanlane.runs.model import Assembled
from spanlane.runs.problems.occurrences import move_to_app
from spanlane.store.records import Stored

MAX_APPS = 5
MAX_JOINED_RECORDS = 200_000
"""Within both, a row is stored for every choice among a trace's apps. The second bounds records times choices."""


class Piece(NamedTuple):
    """The records of one tenant, or of one service among those that came with no tenant."""

    tenant: str
    service: str


class Audience(NamedTuple):
    """The keys that cover all of some apps and none of some others."""

    having: tuple[str, ...] = ()
    lacking: tuple[str, ...] = ()


def is_shared(parts: dict[str, Stored]) -> bool:
    return len(parts) > 1 or ("" in parts and len({span.facts.service for span in parts[""].spans}) > 1)


def _parent_id(span: Span) -> str | None:
    """Empty for a root, and None for a log record that only adds to a span."""
    if span.facts.form == FINISHED:
        return span.parent_id
    return span.facts.started_as[0] if span.facts.form == STARTED and span.facts.started_as else None


def _owners(spans: list[Span]) -> dict[str, set[str]]:
    """The apps that see each service. A span with a remote parent is no root here, since its caller may yet arrive."""
    services = {span.facts.service for span in spans}
    if len(services) == 1:
        return {service: {service} for service in services}
    roots: defaultdict[str, list[Span]] = defaultdict(list)
    beneath: defaultdict[str, list[Span]] = defaultdict(list)
    for span in spans:
        parent_id = _parent_id(span)
        if parent_id == "":
            roots[span.facts.service].append(span)
        else:
            beneath[parent_id or span.span_id].append(span)
    owners: defaultdict[str, set[str]] = defaultdict(set)
    for app, stack in roots.items():
        visited = set[str]()
        while stack:
            span = stack.pop()
            owners[span.facts.service].add(app)
            if span.span_id not in visited:
                visited.add(span.span_id)
                stack += beneath.get(span.span_id, ())
    return {service: owners.get(service, {service}) for service in services}


class Trace:
    def __init__(self, parts: dict[str, Stored]) -> None:
        self._parts = parts
        self._seen_by = {Piece(tenant, ""): {tenant} for tenant in parts if tenant}
        if "" in parts:
            self._seen_by |= {Piece("", service): apps for service, apps in _owners(parts[""].spans).items()}

    def seen_by(self, apps: frozenset[str] | None) -> frozenset[Piece]:
        return frozenset(piece for piece, its in self._seen_by.items() if apps is None or not apps.isdisjoint(its))

    def of_tenant(self, tenant: str) -> frozenset[Piece]:
        return frozenset(piece for piece in self._seen_by if piece.tenant == tenant)

    def has_root(self, tenant: str) -> bool:
        return any(_parent_id(span) == "" for span in self._parts[tenant].spans)

    def apps(self, pieces: frozenset[Piece]) -> list[str]:
        return sorted({app for piece in pieces for app in self._seen_by[piece]})

    def audiences(self, record_count: int) -> Iterator[Audience]:
        """A key that covers some of the trace's apps, and not all, is in exactly one of these."""
        apps = tuple(self.apps(self.seen_by(None)))
        if len(apps) > MAX_APPS or record_count << len(apps) > MAX_JOINED_RECORDS:
            if len(apps) > 1:
                yield from (Audience((app,), apps[:n]) for n, app in enumerate(apps))
            return
        for size in range(1, len(apps)):
            for having in combinations(apps, size):
                yield Audience(having, tuple(app for app in apps if app not in having))

    def join(self, pieces: frozenset[Piece], assemble: Callable[[Stored], Assembled]) -> tuple[Assembled, int]:
        """The run that these pieces make, and the last batch of their tenants."""
        tenants = sorted({piece.tenant for piece in pieces})
        services = {piece.service for piece in pieces if not piece.tenant}
        has_all_services = pieces >= self.of_tenant("")
        parts = {tenant: self._parts[tenant] for tenant in tenants}
        if services and not has_all_services:
            parts[""] = Stored([s for s in parts[""].spans if s.facts.service in services], parts[""].last_batch)
        together = Stored()
        for part in parts.values():
            together.extend(part)
        joined = assemble(together)
        joined.tenants = [tenant for tenant in tenants if tenant or has_all_services]
        joined.services = sorted(services)
        if len(apps := self.apps(pieces)) == 1:
            move_to_app(joined.run, apps[0])
        elif joined.sources and any(tenants):
            ids = {span.span_id for span in joined.sources}
            # Of the spans with no parent here, assembly has chosen one to name the run. It may not be the earliest.
            tops = [span for span in joined.sources if span.parent_id not in ids] or joined.sources
            named = joined.run.name, joined.run.app
            top = min(tops, key=lambda s: ((s.facts.title or s.name, s.facts.service) != named, bool(s.parent_id)))
            owner = next(t for t, s in parts.items() if any(span.fingerprint == top.fingerprint for span in s.spans))
            move_to_app(joined.run, owner or top.facts.service)
        return joined, together.last_batch
