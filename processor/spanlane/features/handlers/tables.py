"""The tables of handlers: their snapshots, what each step used of its run's limits, and the capture rules."""

from spanlane.store.tables import RunTable, Table

SNAPSHOTS = "spanlane_store.snapshots"
CAPTURED = "spanlane_store.captured"
CAPTURE_ITEMS = "spanlane_store.capture_items"

SNAPSHOTS_TABLE = RunTable(SNAPSHOTS, precedes_records=True)
TABLES = (SNAPSHOTS_TABLE, RunTable(CAPTURED), Table(CAPTURE_ITEMS))
