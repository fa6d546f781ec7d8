"""Erase runs for good. Their tombstones are stored first, so that any process can finish what a crash cut short."""

import threading
import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field

from spanlane.common import memo
from spanlane.common.jobs import Job
from spanlane.features.erasure import subjects, suspects
from spanlane.features.erasure.subjects import Subject
from spanlane.features.erasure.suspects import Suspect
from spanlane.features.erasure.watchlist import Watch, Watchlist
from spanlane.normalize.record import NO_TRACE
from spanlane.store import cursors, mentions, run_lists
from spanlane.store.arrival import Arrival
from spanlane.store.derive import Deriver
from spanlane.store.engines.engine import Engine
from spanlane.store.mentions import SESSION, USER
from spanlane.store.records import Key
from spanlane.store.removal import Remover
from spanlane.store.run_filters import Apps
from spanlane.store.tombstones import Tombstones

POLL_SECONDS = 0.5
"""How often a process looks for the tombstones of others."""
_SWEEP_SECONDS = 2
_WATCH_SECONDS = 30
"""On a shared store, how long to keep looking for what a process that had yet to hear may have written."""
_LONGEST_WRITE = 600 * cursors.SECOND
"""Another process's batch that is this old has been stored or has failed."""

_USERS_SESSION = "user's session"
"""The kind of subject for a session of an erased user, whose runs go only if they name no other user."""


@dataclass
class Erasure:
    """What one request erased."""

    keys: set[Key] = field(default_factory=set)
    sessions: set[str] = field(default_factory=set)
    """The ids of the user's sessions."""
    by_session: set[str] = field(default_factory=set)
    """The runs that went only because they are in one of those."""
    left: set[str] = field(default_factory=set)
    """The runs of which the caller's apps have records that can't be erased apart from another app's."""
    sparing: set[str] = field(default_factory=set)
    """The runs that may yet get records of other apps, under the same tenant."""
    logs: int = 0
    """How many log records with no trace id went."""

    @property
    def run_ids(self) -> set[str]:
        return {run_id for _, run_id in self.keys}

    def take(self, suspect: Suspect, apps: Apps) -> None:
        keys = suspect.keys(apps)
        self.keys |= keys
        if any((piece.tenant, suspect.id) not in keys for piece in suspect.trace.seen_by(apps)):
            self.left.add(suspect.id)
        if suspect.must_spare_others(apps):
            self.sparing.add(suspect.id)

    def take_again(self, found: list[Suspect], apps: Apps) -> None:
        ids = {suspect.id for suspect in found}
        self.keys, self.sparing = {key for key in self.keys if key[1] not in ids}, self.sparing - ids
        for suspect in found:
            self.take(suspect, apps)
        self.by_session &= self.run_ids


class Eraser:
    """Each method that takes `apps` erases only what those apps have. None stands for all apps."""

    def __init__(
        self, engine: Engine, deriver: Deriver, tombstones: Tombstones, watchlist: Watchlist, remover: Remover
    ) -> None:
        self._engine, self._deriver, self._tombstones, self._remover = engine, deriver, tombstones, remover
        self._watchlist = watchlist
        self._sweeping = threading.Lock()

    def jobs(self) -> list[Job]:
        polls = self._engine.peers.polling(
            Job("read which runs were erased", self._tombstones.load, every=POLL_SECONDS),
            Job("read who was erased", self._hear_who_was_erased, every=POLL_SECONDS),
        )
        return [Job("finish erasing", self.sweep, every=_SWEEP_SECONDS), *polls]

    def erase_run(self, run_id: str, apps: Apps) -> Erasure:
        erasure = Erasure()
        for suspect in self._examine([run_id]):
            erasure.take(suspect, apps)
        return self._finish(erasure, apps)

    def erase(self, kind: str, ids: Collection[str], apps: Apps) -> Erasure:
        """Erase the runs that name a user or a session, and with a user's, the other runs of their sessions.

        `ids` are the forms in which the one id may have been stored.
        """
        erasure, began, sessions = Erasure(), cursors.now(), set[tuple[str, str]]()
        wanted = {Subject(kind, each) for each in ids}
        self._watch([(subject, Watch(app, began)) for subject in wanted for app in ([""] if apps is None else apps)])
        trace_ids, logs = mentions.search(self._engine, kind, ids)
        for suspect in self._examine(trace_ids):
            if wanted & suspect.names(apps):
                erasure.take(suspect, apps)
                sessions |= suspect.sessions(apps)
        if kind == USER and sessions:
            self._watch(_session_watches(sessions, began))
            erasure.sessions, named = {session for _, session in sessions}, erasure.run_ids
            for suspect in self._runs_without_user(sessions):
                erasure.take(suspect, apps)
            erasure.by_session = erasure.run_ids - named
        logs = [log for log in logs if apps is None or (log.tenant or log.service) in apps]
        self._remover.remove_logs([(log.start, log.fingerprint) for log in logs])
        erasure.logs = len(logs)
        if logs:
            memo.forget_all()
        self._finish(erasure, apps)
        # Only a record says whose its text is. What a failed write left without one may be this user's or session's.
        self._remover.remove_leftovers(began - self._engine.peers.lag(_LONGEST_WRITE))
        return erasure

    def count(self, kind: str, stored_id: str, apps: Apps) -> int:
        """How many runs name this user or session."""
        trace_ids, _ = mentions.search(self._engine, kind, [stored_id])
        return sum(Subject(kind, stored_id) in suspect.names(apps) for suspect in self._examine(trace_ids))

    def catch_late(self, arrivals: Sequence[Arrival]) -> None:
        """Give tombstones to the runs that were under way at an erasure, and only now show that it was meant for them.

        The caller holds the tombstones' gate, and has yet to store these arrivals.
        """
        if not self._watchlist or not (starts := self._under_way(arrivals)):
            return
        for suspect in list(self._examine(sorted(starts), arrivals)):
            for subject in suspect.names(None):
                for kind, watch in self._watches(subject):
                    is_meant = subject in suspect.names(watch.apps) and starts[suspect.id] < watch.erased_at
                    if is_meant and not (kind == _USERS_SESSION and suspect.has_user()):
                        if kind == USER:
                            self._follow_sessions(suspect, watch)
                        self._bury([suspect], watch.apps)

    def sweep(self) -> None:
        """Remove whatever is left of the runs whose tombstones are new to this process."""
        with self._sweeping:
            fresh = self._tombstones.fresh[:]
            settled = time.monotonic() - self._engine.peers.lag(_WATCH_SECONDS)
            if fresh:
                self._remover.remove({key for _, keys in fresh for key in keys})
                memo.forget_all()
                del self._tombstones.fresh[: sum(learnt <= settled for learnt, _ in fresh)]

    def _hear_who_was_erased(self) -> None:
        """Their log records with no trace id leave no tombstone, so no sweep would empty the caches here."""
        if self._watchlist.load():
            memo.forget_all()

    def _examine(self, trace_ids: list[str], arrivals: Sequence[Arrival] = ()) -> Iterator[Suspect]:
        return suspects.examine(self._engine, self._deriver, trace_ids, arrivals)

    def _runs_without_user(self, sessions: set[tuple[str, str]]) -> Iterator[Suspect]:
        trace_ids, _ = mentions.search(self._engine, SESSION, {session for _, session in sessions})
        for suspect in self._examine(trace_ids):
            if not suspect.has_user() and not sessions.isdisjoint(suspect.sessions(None)):
                yield suspect

    def _watch(self, watches: Iterable[tuple[Subject, Watch]]) -> None:
        """Afterwards, each record is either stored already or will be checked against these."""
        with self._tombstones.gate:
            self._watchlist.add(watches)
        self._let_others_hear()

    def _watches(self, subject: Subject) -> list[tuple[str, Watch]]:
        kinds = (SESSION, _USERS_SESSION) if subject.kind == SESSION else (USER,)
        return [(kind, watch) for kind in kinds for watch in self._watchlist.of(Subject(kind, subject.id))]

    def _under_way(self, arrivals: Sequence[Arrival]) -> dict[str, int]:
        """The arriving traces that may have begun before an erasure that concerns them, and when they began."""
        latest, starts = self._watchlist.latest, suspects.arriving_starts(arrivals)
        # A span from before an erasure may show that a stored run, which seemed to be new, was under way.
        early = {trace_id for trace_id, start in starts.items() if start < latest}
        erased_at = {
            trace_id: max(times)
            for trace_id, pieces in subjects.arriving(arrivals).items()
            if (times := [w.erased_at for named in pieces.values() for each in named for _, w in self._watches(each)])
        }
        if not (ids := (early | erased_at.keys()) - {NO_TRACE}):
            return {}
        stored = suspects.stored_starts(self._engine, sorted(ids))
        began = {each: min(starts.get(each, latest), stored.get(each, latest)) for each in ids}
        return {
            each: start
            for each, start in began.items()
            if start < erased_at.get(each, 0) or (each in early and each in stored)
        }

    def _follow_sessions(self, late: Suspect, watch: Watch) -> None:
        """A late run may be the first to show that a session is the user's."""
        sessions = {
            (app, session)
            for app, session in late.sessions(watch.apps)
            if Watch(app, watch.erased_at) not in self._watchlist.of(Subject(_USERS_SESSION, session))
        }
        if sessions and (others := list(self._runs_without_user(sessions))):
            starts = suspects.stored_starts(self._engine, [other.id for other in others])
            earlier = [other for other in others if starts.get(other.id, 0) < watch.erased_at]
            self._bury(earlier, watch.apps)
        self._watchlist.add(_session_watches(sessions, watch.erased_at))

    def _bury(self, found: list[Suspect], apps: Apps) -> None:
        erasure = Erasure()
        for suspect in found:
            erasure.take(suspect, apps)
        if fresh := {key for key in erasure.keys if key not in self._tombstones or self._tombstones.spares_others(key)}:
            self._tombstones.add(fresh, erasure.sparing)

    def _take_reruns(self, erasure: Erasure, apps: Apps) -> None:
        """A rerun repeats its original's text, often without naming the user. It may have reruns of its own."""
        originals = run_lists.originals(self._engine, apps)
        erased = erasure.run_ids
        while due := sorted(rerun for rerun, original in originals.items() if original in erased):
            for suspect in self._examine(due):
                erasure.take(suspect, apps)
            for rerun in due:
                del originals[rerun]
            erased = set(due)

    def _finish(self, erasure: Erasure, apps: Apps) -> Erasure:
        if erasure.keys:
            self._take_reruns(erasure, apps)
            with self._tombstones.gate:
                # A caller's records may have come since these were examined, and must not go with them.
                erasure.take_again(list(self._examine(sorted(erasure.sparing))), apps)
                if erasure.keys:
                    self._tombstones.add(erasure.keys, erasure.sparing)
            self._let_others_hear()
        self.sweep()
        return erasure

    def _let_others_hear(self) -> None:
        time.sleep(self._engine.peers.lag(2 * POLL_SECONDS))


def _session_watches(sessions: set[tuple[str, str]], erased_at: int) -> list[tuple[Subject, Watch]]:
    return [(Subject(_USERS_SESSION, session), Watch(app, erased_at)) for app, session in sessions]
