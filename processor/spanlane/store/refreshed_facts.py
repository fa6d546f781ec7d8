"""The facts of records that another normalizer stored, made again and kept, so that it is done only once."""

from collections.abc import Sequence
from typing import NamedTuple

import pyarrow as pa

from spanlane import normalize
from spanlane.store.engines.engine import Engine

REFRESHED_FACTS = "spanlane_store.refreshed_facts"

_ROWS_AN_INSERT = 50_000


class RecordId(NamedTuple):
    """What the records table tells one record from another by."""

    tenant: str
    trace_id: str
    service: str
    start: int
    span_id: str
    fingerprint: int


class Remade(NamedTuple):
    record: RecordId
    is_log: bool
    batch: int
    facts: bytes


def find(engine: Engine, trace_ids: list[str], only: str) -> dict[RecordId, str]:
    """The facts, as JSON, that today's normalizer has made of these traces' records. `only` is SQL on a `RecordId`."""
    table = engine.query(
        f"SELECT {', '.join(RecordId._fields)}, facts FROM {REFRESHED_FACTS} "
        f"WHERE trace_id IN {{ids:Array(String)}} AND {only} AND normalizer = {normalize.VERSION}",
        {"ids": trace_ids},
    )
    if not table.num_rows:
        return {}
    *ids, facts = (column.to_pylist() for column in table.columns)
    return dict(zip(map(RecordId, *ids), facts, strict=True))


def insert(engine: Engine, remade: Sequence[Remade]) -> None:
    for first in range(0, len(remade), _ROWS_AN_INSERT):
        ids, are_logs, batches, facts = zip(*remade[first : first + _ROWS_AN_INSERT], strict=True)
        columns = dict(zip(RecordId._fields, zip(*ids, strict=True), strict=True))
        columns |= {"is_log": are_logs, "batch": batches, "normalizer": (normalize.VERSION,) * len(ids), "facts": facts}
        engine.insert(REFRESHED_FACTS, pa.table(columns))
