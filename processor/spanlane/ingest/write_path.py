"""Every step between a prepared request and its acknowledgement, in order."""

from collections.abc import Sequence
from dataclasses import dataclass

from spanlane.common.listeners import Listeners
from spanlane.features.erasure.eraser import Eraser
from spanlane.features.handlers.snapshots import Snapshots
from spanlane.features.scores.keeper import Scores
from spanlane.ingest.assembler import Assembler
from spanlane.store import records
from spanlane.store.arrival import Arrival
from spanlane.store.copies import without_copies
from spanlane.store.engines.engine import Engine
from spanlane.store.piece_writer import PieceWriter
from spanlane.store.tombstones import Tombstones


@dataclass(frozen=True)
class WritePath:
    engine: Engine
    tombstones: Tombstones
    eraser: Eraser
    snapshots: Snapshots
    scores: Scores
    pieces: PieceWriter
    assembler: Assembler
    records_stored: Listeners[[list[Arrival]]]

    def bytes_to_store(self, arrival: Arrival) -> int:
        return self.pieces.bytes_to_store(arrival)

    def write(self, sent: Sequence[Arrival]) -> list[int]:
        """Store these requests durably, as one batch. Returns how many records were kept of each, in the same order."""
        self.assembler.wait_for_room()
        with self.tombstones.gate:
            # A run that was under way at an erasure may show only now whose it is. If so, it gets its tombstone.
            self.eraser.catch_late([part for arrival in sent for part in self.tombstones.filter(arrival)])

            # Drop the records of erased runs, and redacted copies of runs that are stored already.
            left = [[without_copies(self.engine, part) for part in self.tombstones.filter(each)] for each in sent]
            kept = [sum(len(part.spans) for part in parts) for parts in left]
            arrivals = [part for parts in left for part in parts if part.spans]
            if not arrivals:
                return kept

            batch = self.assembler.cursor.next_batch(self.engine)
            stored = has_loose_results = False
            try:
                # What a feature takes from a record is stored first, so that no crash leaves a record without it.
                # A step that reads `arrival.records` must say so in `needs_records`, or it may find them empty.
                self.snapshots.take_from(arrivals, batch)
                has_loose_results = self.scores.take_from(arrivals, batch)
                with self.pieces.storing(arrivals, batch) as cut:
                    records.insert(self.engine, arrivals, self.assembler.cursor.writer, batch, cut)
                stored = True
            finally:
                # An insert that failed may have been stored all the same, so these two are told either way.
                self.scores.joiner.note_batch(has_loose_results)
                self.assembler.offer(arrivals, batch, certain=stored)

            self.records_stored.notify(arrivals)
        return kept
