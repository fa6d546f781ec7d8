"""Find the model call for each result that names only its response id, whichever of the two arrived first.

An index of response ids would cost every span something, so the stored facts are searched instead, and only while a
result waits. What waits is its own log record, so a new process picks up where a dead one stopped.

The last hour is searched at once. All before it is searched once for each id, at a pace of its own, so that ids which
match nothing share a scan and don't make the other results wait out the rest that follows it.
"""

import re
import threading
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from spanlane.features.scores.model import evaluations
from spanlane.features.scores.table import IS_LOOSE, ITS_RESPONSE, SCORES, Row
from spanlane.normalize.model import LLM
from spanlane.store import cursors, records
from spanlane.store.cursors import SECOND
from spanlane.store.engines.engine import Engine
from spanlane.store.schema import RECORDS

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
_FEW = 4
"""Looking for this many ids as text is quicker than parsing each model call's facts."""
_UNESCAPED = re.compile(r"[\w.:-]+", re.ASCII)
_KIND, _CALL_ID = "JSONExtractString(facts, 'kind')", "JSONExtractString(facts, 'call_id')"

Response = tuple[str, str]
"""A tenant and a response id."""


def _rested_at(began: float) -> float:
    now = time.monotonic()
    return now + min(_REST * (now - began), _MAX_REST_SECONDS)


def _likely(ids: list[str]) -> str:
    """A cheap condition that the facts of these responses' calls all meet."""
    if len(ids) <= _FEW and all(map(_UNESCAPED.fullmatch, ids)):
        return " OR ".join(f"position(facts, '\"{each}\"') > 0" for each in ids)
    return f"position(facts, '\"{LLM}\"') > 0"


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
        """Costs nothing while this process is the only writer and nothing waits."""
        stirred = self._new_results or (self._waiting and self._new_records) or not self._engine.exclusive
        began = time.monotonic()
        if stirred and began >= self._round_at:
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
        last = self._engine.query(f"SELECT max(batch) FROM {RECORDS} WHERE {IS_LOOSE}")[0][0].as_py()
        return int(last or cursors.now()) - _PATIENCE

    def _round(self, after: int, again: bool = False) -> None:
        began = cursors.now()
        # Every batch up to this one can be read by now, so the next round starts from it.
        through = min([began - _LEASING, *(cursor.assembled for cursor in cursors.unfinished(self._engine))])
        joined = f"SELECT tenant, response_id, loose FROM {SCORES} WHERE stored > {after:d} AND loose IS NOT NULL"
        found = self._engine.query(
            f"SELECT tenant, {ITS_RESPONSE} AS response, min(batch), max(batch) FROM {RECORDS} "
            f"WHERE batch > {after:d} AND {IS_LOOSE} AND response != '' AND attributes['gen_ai.evaluation.name'] != '' "
            + ("" if again else f"AND (tenant, response, fingerprint) NOT IN ({joined}) ")
            + "GROUP BY tenant, response"
        )
        waiting, fresh = dict(self._waiting), set[Response]()
        for tenant, response, first, last in records.rows(found):
            if (tenant, response) not in waiting:
                fresh.add((tenant, response))
            waiting[tenant, response] = waiting.get((tenant, response), (first, last))[0], last
        recent = began - _RECENT
        self._join(waiting, set(waiting) - fresh, f"batch > {after:d}")
        self._join(waiting, fresh, f"batch > {recent:d}")
        self._only_recent = (self._only_recent | fresh) & waiting.keys()
        self._recent, self._through = max(self._recent, recent), through
        self._wait_for(waiting)

    def _search_history(self) -> None:
        waiting = dict(self._waiting)
        self._join(waiting, self._only_recent & waiting.keys(), f"batch <= {self._recent:d}")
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

    def _join(self, waiting: dict[Response, tuple[int, int]], wanted: set[Response], among: str) -> None:
        """Store the scores of those whose call is among these records, and take them off the waiting list."""
        ordered = sorted(wanted)
        for first in range(0, len(ordered), _AT_ONCE):
            some = ordered[first : first + _AT_ONCE]
            ids = [response for _, response in some]
            found = self._engine.query(
                f"SELECT tenant, {_CALL_ID} AS response, trace_id, span_id, batch FROM {RECORDS} "
                f"WHERE {among} AND tenant IN {{tenants:Array(String)}} AND NOT is_log "
                f"AND ({_likely(ids)}) AND response IN {{ids:Array(String)}} AND {_KIND} = '{LLM}' "
                "ORDER BY start, trace_id, span_id LIMIT 1 BY tenant, response",
                {"tenants": sorted({tenant for tenant, _ in some}), "ids": ids},
            )
            calls = {(row[0], row[1]): row[2:] for row in records.rows(found) if row[:2] in wanted}
            if not calls:
                continue
            since = min(waiting[response][0] for response in calls)
            where = f"batch >= {since:d} AND {IS_LOOSE} AND {ITS_RESPONSE} IN {{ids:Array(String)}}"
            scores = []
            for tenant, record in records.read(self._engine, where, {"ids": [response for _, response in calls]}):
                for loose in evaluations(record, since):
                    if call := calls.get((tenant, loose.response_id or "")):
                        run_id, span_id, batch = call
                        [score] = evaluations(replace(record, span_id=span_id), since)
                        scores.append(Row((tenant, run_id), score, batch, record.fingerprint))
            self._keep(scores)
            wanted = wanted - set(calls)
            for response in calls:
                del waiting[response]
