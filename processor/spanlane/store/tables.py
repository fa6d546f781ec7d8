"""How a table is declared, so that erasure, retention and backup know what to do with it. The core's own are here."""

from collections.abc import Callable
from dataclasses import dataclass

from spanlane.store.engines.engine import Engine
from spanlane.store.pieces import PIECES
from spanlane.store.records import Key
from spanlane.store.refreshed_facts import REFRESHED_FACTS
from spanlane.store.schema import RECORDS, RUNS, WRITERS
from spanlane.store.staleness import REFRESHERS
from spanlane.store.tombstones import ERASED


@dataclass(frozen=True)
class Table:
    """A table that is backed up, and that erasure and retention leave alone. It must hold nothing of a run."""

    name: str


@dataclass(frozen=True)
class RunTable(Table):
    """A table with a `tenant` column, each of whose rows belongs to one run, and is erased and expires with it."""

    run_id: str = "run_id"
    """The column that holds the run's id."""
    arrival: str = "batch"
    """SQL for when a row arrived, as a batch number: microseconds since 1970."""
    precedes_records: bool = False
    """Whether its rows are taken from arriving records and stored first, so that a failed write may leave them."""
    erase_linked: Callable[[Engine, set[Key], list[str]], None] | None = None
    """Deletes what is stored under no run and can be found only through this table's rows, before those are erased.

    It is given all the erased runs, and the ids of those to deal with in this call. A backup copies such a table both
    before and after the records, so that restoring can finish an erasure that happened meanwhile.
    """


RECORDS_TABLE = RunTable(RECORDS, run_id="trace_id")
PIECES_TABLE = RunTable(PIECES, run_id="trace_id")
RUNS_TABLE = RunTable(RUNS, run_id="id", arrival="toUnixTimestamp64Micro(received_at)")
REFRESHED_FACTS_TABLE = RunTable(REFRESHED_FACTS, run_id="trace_id")

TABLES = (
    RECORDS_TABLE,
    PIECES_TABLE,  # After the records, so that no record is ever left without its pieces.
    RUNS_TABLE,
    REFRESHED_FACTS_TABLE,
    Table(REFRESHERS),
    Table(WRITERS),
    Table(ERASED),
    Table("spanlane_store.format"),
    Table("spanlane_store.scrub_key"),
)
