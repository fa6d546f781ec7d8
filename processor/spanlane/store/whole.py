"""Read all of a run's content, a bounded piece at a time."""

from collections.abc import Iterator

from spanlane.normalize.record import Record
from spanlane.runs.model import Assembled
from spanlane.store import records
from spanlane.store.engine import Engine, Params
from spanlane.store.schema import RECORDS

_PIECE_BYTES = 16 << 20
_WHERE = "trace_id = {run:String} AND tenant IN {tenants:Array(String)}"


def _params(run: Assembled) -> Params:
    return {"run": run.run.id, "tenants": run.tenants}


def state(engine: Engine, run: Assembled) -> tuple[int, int]:
    """Its bytes, and a number that changes with its records."""
    sql = f"SELECT sum(size), sum(fingerprint) FROM {RECORDS} WHERE {_WHERE}"
    size, version = next(records.rows(engine.query(sql, _params(run))))
    return size, version


def by_span(engine: Engine, run: Assembled, size: int) -> Iterator[tuple[str, list[Record]]]:
    """Each span id with its span and log records, once each."""
    pieces = size // _PIECE_BYTES + 1
    for n in range(pieces):
        found: dict[str, dict[int, Record]] = {}
        for _, record in records.read(engine, f"{_WHERE} AND cityHash64(span_id) % {pieces} = {n}", _params(run)):
            found.setdefault(record.span_id, {})[record.fingerprint] = record
        yield from ((span_id, list(each.values())) for span_id, each in found.items())
