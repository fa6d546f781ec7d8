"""Find the model call for each result that names only its response id, whichever of the two arrived first.

An index of response ids would cost every span something, so the stored facts are searched instead, and only while a
result waits. What waits is its own log record, so a new process picks up where a dead one stopped.

The last hour is searched at once. All before it is searched once for each id, at a pace of its own, so that ids which
match nothing share a scan and don't make the other results wait out the rest that follows it.
"""

import threading
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from spanlane.features.scores.model import evaluations
from spanlane.features.scores.table import Row
from spanlane.store import cursors, results
from spanlane.store.cursors import SECOND
from spanlane.store.engines.engine import Engine
from spanlane.store.results import Response

_PATIENCE = 86_400 * SECOND
"""How long a result waits for its call to arrive."""
_RECENT = 3600 * SECOND
"""Most results follow their call closely, so this much is searched before all the rest."""
_LEASING = 10 * SECOND
"""Time for a writer that has numbered a batch to save its lease."""
_REST = 9
"""After a search, wait this many times as long as it took."""
_MAX_REST_SECONDS = 60
_AT_ONCE = 5000


def _rested_at(began: float) -> float:
    now = time.monotonic()
    return now + min(_REST * (now - began), _MAX_REST_SECONDS)


class Joiner:
    def __init__(self, engine: Engine, keep: Callable[[Sequence[Row]], object]) -> None:
        self._engine, self._keep = engine, keep
        self._lock = threading.Lock()
        self._waiting: dict[Response, tuple[int, int]] = {}
        """The first and last batch that brought a result for each."""
        self._only_recent: set[Response] = set()
        """Those that wait, and have yet to be looked for among the batches up to `_recent`."""
        self._recent = 0
        self._through: int | None = None
        self._round_at = self._history_at = 0.0
        self._new_results, self._new_records = True, False

    def note_batch(self, has_loose_results: bool) -> None:
        """Records may have been stored, and among them results that name no run."""
        self._new_records = True
        if has_loose_results:
            self._new_results = True

    def catch_up(self) -> None:
        """This costs nothing while this process is the only writer and nothing waits."""
        may_have_work = self._new_results or (self._waiting and self._new_records) or self._engine.peers.possible
        began = time.monotonic()
        if may_have_work and began >= self._round_at:
            self._follow(began)
        if self._only_recent and (began := time.monotonic()) >= self._history_at:
            try:
                with self._lock:
                    self._search_history()
            finally:
                self._history_at = _rested_at(began)

    def _follow(self, began: float) -> None:
        self._new_results = self._new_records = False
        try:
            with self._lock:
                self._round(self._first_batch() if self._through is None else self._through)
        except Exception:
            self._new_results = True
            raise
        finally:
            self._round_at = _rested_at(began)

    def rebuild(self) -> None:
        with self._lock:
            self._waiting.clear()
            self._round(0, again=True)
            self._search_history()

    def _first_batch(self) -> int:
        """Counted from the last write, so that nothing is given up on while the server is down."""
        return (results.last_loose_batch(self._engine) or cursors.now()) - _PATIENCE

    def _round(self, after: int, again: bool = False) -> None:
        began = cursors.now()
        # Every batch up to this one can be read by now, so the next round starts from it.
        through = min([began - _LEASING, *(cursor.assembled for cursor in cursors.unfinished(self._engine))])
        found = results.loose_responses(self._engine, after, include_joined=again)
        waiting, fresh = dict(self._waiting), set[Response]()
        for (tenant, response), (first, last) in found.items():
            if (tenant, response) not in waiting:
                fresh.add((tenant, response))
            waiting[tenant, response] = waiting.get((tenant, response), (first, last))[0], last
        recent = began - _RECENT
        self._join(waiting, set(waiting) - fresh, after=after)
        self._join(waiting, fresh, after=recent)
        self._only_recent = (self._only_recent | fresh) & waiting.keys()
        self._recent, self._through = max(self._recent, recent), through
        self._wait_for(waiting)

    def _search_history(self) -> None:
        waiting = dict(self._waiting)
        self._join(waiting, self._only_recent & waiting.keys(), through=self._recent)
        self._only_recent = set()
        self._wait_for(waiting)

    def _wait_for(self, waiting: dict[Response, tuple[int, int]]) -> None:
        """None is given up on before it has been looked for everywhere."""
        oldest = cursors.now() - _PATIENCE
        self._waiting = {
            response: batches
            for response, batches in waiting.items()
            if batches[1] > oldest or response in self._only_recent
        }

    def _join(
        self,
        waiting: dict[Response, tuple[int, int]],
        wanted: set[Response],
        after: int | None = None,
        through: int | None = None,
    ) -> None:
        """Store the scores of those whose call is in this range of batches, and take them off the waiting list."""
        ordered = sorted(wanted)
        for first in range(0, len(ordered), _AT_ONCE):
            calls = results.calls(self._engine, ordered[first : first + _AT_ONCE], after, through)
            if not calls:
                continue
            since = min(waiting[response][0] for response in calls)
            scores = []
            for tenant, record in results.loose_records(self._engine, [response for _, response in calls], since):
                for loose in evaluations(record, since):
                    if call := calls.get((tenant, loose.response_id or "")):
                        run_id, span_id, batch = call
                        [score] = evaluations(replace(record, span_id=span_id), since)
                        scores.append(Row((tenant, run_id), score, batch, record.fingerprint))
            self._keep(scores)
            wanted = wanted - set(calls)
            for response in calls:
                del waiting[response]
