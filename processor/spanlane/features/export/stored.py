"""A run's records as they arrived, as far as the caller may see them."""

from collections.abc import Iterator, Mapping

from spanlane.normalize.record import Record
from spanlane.runs.model import Assembled
from spanlane.store import run_records
from spanlane.store.engines.engine import Engine

SNAPSHOTS = ("spanlane.handler.before", "spanlane.handler.after")


class Stored:
    def __init__(self, engine: Engine, run: Assembled, snapshots: Mapping[str, tuple[str | None, str | None]]) -> None:
        self._engine, self._run, self._snapshots = engine, run, snapshots
        self._has_logs = False

    def records(self) -> Iterator[Record]:
        """Handlers have their snapshots again."""
        for record in run_records.in_order(self._engine, self._run):
            if record.is_log:
                self._has_logs = True
            elif pair := self._snapshots.get(record.span_id):
                record.attributes |= {k: text for k, text in zip(SNAPSHOTS, pair, strict=True) if text is not None}
            yield record

    def spans(self) -> Iterator[Record]:
        return (record for record in self.records() if not record.is_log)

    def logs(self) -> Iterator[Record]:
        """Read after `spans`, which finds out whether a second pass is needed."""
        if self._has_logs:
            yield from (record for record in self.records() if record.is_log)
