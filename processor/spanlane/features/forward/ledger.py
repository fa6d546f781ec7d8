"""What the store remembers of forwarding: how far each writer's batches have gone, and what Langfuse took."""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from spanlane.features.forward.tables import FORWARDING, RECEIPTS
from spanlane.store.cursors import now
from spanlane.store.engines.engine import Engine
from spanlane.store.records import rows
from spanlane.store.schema import WRITERS


@dataclass
class Backlog:
    """The batches that a writer may have stored, and that a target has not had."""

    writer: int
    sent: int
    seen: int
    lease: int
    closed: bool
    """The writer will store nothing more under this lease."""


def save(engine: Engine, target: int, writer: int, sent: int) -> None:
    """This also tells other processes that someone is working on the cursor."""
    ids = {"target": pa.array([target], pa.uint64()), "writer": pa.array([writer], pa.uint64())}
    engine.insert(FORWARDING, pa.table({**ids, "sent": [sent], "seen": [now()]}))


def backlogs(engine: Engine, target: int) -> list[Backlog]:
    table = engine.query(
        "SELECT writer, s, t, l, toBool(a >= l) FROM "
        f"(SELECT writer, max(sent) AS s, max(seen) AS t FROM {FORWARDING} WHERE target = {target:d} GROUP BY writer) "
        f"AS f JOIN (SELECT writer, max(lease) AS l, max(assembled) AS a FROM {WRITERS} GROUP BY writer) AS w "
        "USING writer WHERE s < l ORDER BY s"
    )
    return [Backlog(*row) for row in rows(table)]


def keep_receipts(engine: Engine, receipts: Iterable[int]) -> None:
    engine.insert(RECEIPTS, pa.table({"receipt": pa.array(list(receipts), pa.uint64())}))


def has_receipt(engine: Engine, receipts: list[int]) -> bool:
    select = f"SELECT 1 FROM {RECEIPTS} WHERE receipt IN {{receipts:Array(UInt64)}} LIMIT 1"
    return bool(engine.query(select, {"receipts": receipts}).num_rows)
