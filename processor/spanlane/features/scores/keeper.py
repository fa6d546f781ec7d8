"""Every way that a score gets stored: as its record arrives, as feedback, or in a rebuild."""

from collections.abc import Sequence

from spanlane.common.jobs import Job
from spanlane.features.scores import table
from spanlane.features.scores.joiner import Joiner
from spanlane.features.scores.model import evaluations
from spanlane.features.scores.table import Row
from spanlane.normalize.record import NO_TRACE
from spanlane.store import results
from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import Engine
from spanlane.store.tombstones import Tombstones

_RUNS_AT_ONCE = 1000
_JOIN_SECONDS = 1


class Scores:
    def __init__(self, engine: Engine, tombstones: Tombstones) -> None:
        self._engine, self._tombstones = engine, tombstones
        self.joiner = Joiner(engine, self.keep)

    def jobs(self) -> list[Job]:
        return [Job("join scores to their runs", self.joiner.catch_up, every=_JOIN_SECONDS)]

    def take_from(self, arrivals: Sequence[Arrival], batch: int) -> bool:
        """Store the evaluation results in these records, and say whether any names no run and has yet to be joined.

        The caller holds the tombstones' gate.
        """
        found = [
            Row((arrival.tenant, record.trace_id), score, batch)
            for arrival in arrivals
            for record in arrival.records
            if record.is_log or record.events
            for score in evaluations(record, batch)
        ]
        placed = [row for row in found if row.key[1] != NO_TRACE]
        table.insert(self._engine, placed)
        return len(placed) < len(found)

    def keep(self, scores: Sequence[Row]) -> int:
        """Store those whose runs have not been erased, and say how many."""
        with self._tombstones.gate:
            kept = [row for row in scores if row.key not in self._tombstones]
            table.insert(self._engine, kept)
        return len(kept)

    def rebuild(self) -> None:
        """Derive every evaluation result again. Feedback has no record, and stays as it is."""
        for batches in results.traces_with_results(self._engine, _RUNS_AT_ONCE):
            self.keep(
                [
                    Row(key, score, batches[key])
                    for tenant, record in results.in_traces(self._engine, [run for _, run in batches])
                    if (key := (tenant, record.trace_id)) in batches
                    for score in evaluations(record, batches[key])
                ]
            )
        self.joiner.rebuild()
