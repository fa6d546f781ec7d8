"""Decide which records are stored as pieces, and store each piece of a run once."""

import threading
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

import pyarrow as pa
from cachetools import FIFOCache

from spanlane.normalize.record import NO_TRACE, Record
from spanlane.store import piece_sql
from spanlane.store.arrival import Arrival
from spanlane.store.engines.engine import Engine
from spanlane.store.pieces import PIECES, id_array
from spanlane.store.records import Key

_LEAST_USES, _USES_A_PIECE = 24, 4
"""A run is stored as pieces once it has used this many, and each this often on average.

A chat with a trace for each turn repeats itself between runs. Compression finds that in whole values, and pieces don't.
"""
_REMEMBERED_IDS = 150_000
_IDS_A_RUN = 6
"""Remembering a run takes as much memory as this many ids."""


@dataclass(slots=True)
class _Run:
    is_cut: bool = False
    uses: int = 0
    ids: set[bytes] = field(default_factory=set)
    """The pieces that it has used, and once it is cut, those that are stored."""

    def pays(self, records: list[Record]) -> bool:
        """Count these records to the run, and say whether it is now stored as pieces."""
        if not self.is_cut:
            used = [cut.ids for record in records for cut in record.cuts]
            self.uses += sum(map(len, used))
            self.ids.update(*used)
            if self.uses >= max(_LEAST_USES, _USES_A_PIECE * len(self.ids)):
                self.is_cut, self.ids = True, set()
        return self.is_cut

    def new_pieces(self, records: list[Record]) -> dict[bytes, bytes]:
        stored, new = self.ids, dict[bytes, bytes]()
        for record in records:
            for cut in record.cuts:
                if not stored.issuperset(cut.ids):
                    for index, piece_id in enumerate(cut.ids):
                        if piece_id not in stored and piece_id not in new:
                            new[piece_id] = cut.pieces[index]
        return new


class PieceWriter:
    """What it remembers only saves work. A piece that it has forgotten is stored again, and a merge drops the copy."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._runs = FIFOCache[Key, _Run](_REMEMBERED_IDS, lambda run: _IDS_A_RUN + len(run.ids))
        """Reading it changes nothing, and so needs no lock."""
        self._lock = threading.Lock()
        """Held from finding that a piece is stored to storing the record that uses it, so that it can't be removed."""
        self._withheld: Collection[Key] = ()
        self._withholding = threading.Lock()

    @contextmanager
    def storing(self, arrivals: Sequence[Arrival], batch: int) -> Iterator[set[Key]]:
        """Store the new pieces durably. Gives the runs whose records are to be stored as pieces, within the block."""
        runs: dict[Key, list[Record]] = {}
        for arrival in arrivals if piece_sql.are_kept(self._engine) else ():
            for record in arrival.records:
                if record.cuts and record.trace_id != NO_TRACE:
                    runs.setdefault((arrival.tenant, record.trace_id), []).append(record)
        if not runs:
            yield set()
            return
        with self._lock:
            known = {key: self._runs.get(key) or _Run() for key in runs if key not in self._withheld}
            try:
                new = {key: run.new_pieces(runs[key]) for key, run in known.items() if run.pays(runs[key])}
                self._insert(new, batch)
                for key, pieces in new.items():
                    known[key].ids.update(pieces)
            finally:
                for key, run in known.items():
                    self._runs.pop(key, None)
                    with suppress(ValueError):  # It alone is over the limit.
                        self._runs[key] = run
            yield set(new)

    @contextmanager
    def withholding(self, keys: Collection[Key]) -> Iterator[None]:
        """Within the block, nobody else stores or removes pieces of these runs. Their new records are stored whole."""
        with self._withholding:
            with self._lock:
                self._withheld = keys
                for key in [key for key in self._runs if key in keys]:
                    del self._runs[key]
            try:
                yield
            finally:
                self._withheld = ()

    def bytes_to_store(self, arrival: Arrival) -> int:
        """An estimate, by which a batch is filled. Few of the bytes that come for a run in pieces are new."""
        repeated = sum(
            record.size for record in arrival.records if record.cuts and self._is_cut((arrival.tenant, record.trace_id))
        )
        return arrival.size - min(repeated, arrival.size) * 7 // 8

    def _is_cut(self, key: Key) -> bool:
        try:  # The cache's `get` takes two steps, and the writer's thread may drop the run between them.
            return self._runs[key].is_cut
        except KeyError:
            return False

    def _insert(self, new: dict[Key, dict[bytes, bytes]], batch: int) -> None:
        if keys := [key for key, pieces in new.items() for _ in pieces]:
            tenants, trace_ids = zip(*keys, strict=True)
            columns = {
                "trace_id": pa.array(trace_ids, pa.string()),
                "tenant": pa.array(tenants, pa.string()),
                "id": id_array([piece_id for pieces in new.values() for piece_id in pieces]),
                "batch": pa.repeat(pa.scalar(batch, pa.int64()), len(keys)),
                "text": pa.array([piece for pieces in new.values() for piece in pieces.values()], pa.binary()),
            }
            self._engine.insert(PIECES, pa.table(columns))
