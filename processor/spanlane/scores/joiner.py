"""Find the model call for each result that names only its response id, whichever of the two arrived first.

An index of response ids would cost every span something, so the stored facts are searched instead, and only while a
result waits. What waits is its own log record, so a new process picks up where a dead one stopped.
"""

import threading
import time
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from spanlane.normalize.model import LLM, Facts
from spanlane.scores.model import evaluations
from spanlane.scores.table import IS_LOOSE, ITS_RESPONSE, SCORES, Row
from spanlane.store import cursors, records
from spanlane.store.cursors import SECOND
from spanlane.store.engine import Engine
from spanlane.store.schema import RECORDS

_PATIENCE = 86_400 * SECOND
"""How long a result waits for its call to arrive."""
_RECENT = 3600 * SECOND
"""Most results follow their call closely, so this much is searched before all the rest."""
_LEASING = 10 * SECOND
"""Time for a writer that has numbered a batch to save its lease."""
_REST = 9
"""After a round, wait this many times as long as it took."""
_MAX_REST_SECONDS = 60
_AT_ONCE = 5000
_KIND, _CALL_ID = (f"JSONExtractString(facts, {Facts.__struct_fields__.index(f) + 1})" for f in ("kind", "call_id"))

Response = tuple[str, str]
"""A tenant and a response id."""


class Joiner:
    def __init__(self, engine: Engine, keep: Callable[[Sequence[Row]], object]) -> None:
        self._engine, self._keep = engine, keep
        self._lock = threading.Lock()
        self._waiting: dict[Response, tuple[int, int]] = {}
        """The first and last batch that brought a result for each."""
        self._through: int | None = None
        self._rested_at = 0.0
        self.new_results, self.new_records = True, False

    def catch_up(self) -> None:
        """Costs nothing while this process is the only writer and nothing waits."""
        stirred = self.new_results or (self._waiting and self.new_records) or not self._engine.exclusive
        began = time.monotonic()
        if not stirred or began < self._rested_at:
            return
        self.new_results = self.new_records = False
        try:
            with self._lock:
                self._round(self._first_batch() if self._through is None else self._through)
        except Exception:
            self.new_results = True
            raise
        finally:
            self._rested_at = time.monotonic() + min(_REST * (time.monotonic() - began), _MAX_REST_SECONDS)

    def rebuild(self) -> None:
        with self._lock:
            self._waiting.clear()
            self._round(0, again=True)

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
        self._join(waiting, fresh & set(waiting), f"batch <= {recent:d}")
        self._waiting = {response: batches for response, batches in waiting.items() if batches[1] > began - _PATIENCE}
        self._through = through

    def _join(self, waiting: dict[Response, tuple[int, int]], wanted: set[Response], among: str) -> None:
        """Store the scores of those whose call is among these records, and take them off the waiting list."""
        ordered = sorted(wanted)
        for first in range(0, len(ordered), _AT_ONCE):
            some = ordered[first : first + _AT_ONCE]
            found = self._engine.query(
                f"SELECT tenant, {_CALL_ID} AS response, trace_id, span_id, batch FROM {RECORDS} "
                f"WHERE {among} AND tenant IN {{tenants:Array(String)}} AND NOT is_log "
                f"AND position(facts, '\"{LLM}\"') > 0 AND response IN {{ids:Array(String)}} AND {_KIND} = '{LLM}' "
                "ORDER BY start, trace_id, span_id LIMIT 1 BY tenant, response",
                {"tenants": sorted({tenant for tenant, _ in some}), "ids": [response for _, response in some]},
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
