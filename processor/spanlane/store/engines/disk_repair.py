"""Undo what a failed write leaves in the embedded store.

chDB ignores the error when a write to a file fails, as on a full disk, and only counts it. So an insert or a merge
can commit a part whose files are cut short. Loading a table again sets such a part aside, and brings back the parts
that it was merged from, which `embedded.xml` keeps for a while to that end.
"""

import re
import shutil
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

FAILED_WRITES = "SELECT sum(value) FROM system.events WHERE event = 'WriteBufferFromFileDescriptorWriteFailed'"
REPLACED_PARTS = "SELECT path FROM system.parts WHERE NOT active"
WATCH_SECONDS = 0.5
"""Far below `old_parts_lifetime`."""

_TABLES = """
    SELECT concat(database, '.', name) AS qualified FROM system.tables WHERE engine LIKE '%MergeTree'
    UNION ALL SELECT concat(database, '.', table) FROM system.detached_tables
"""
_SET_ASIDE = """
    SELECT path FROM system.detached_parts WHERE reason = 'broken-on-start'
    AND (database, table, partition_id, min_block_number) IN (
        SELECT database, table, partition_id, min_block_number FROM system.parts WHERE active
    ) AND (database, table, partition_id, max_block_number) IN (
        SELECT database, table, partition_id, max_block_number FROM system.parts WHERE active
    )
"""
_WAIT = "database_atomic_wait_for_drop_and_detach_synchronously"
_is_whole_mutation = re.compile(rb"^commands: .*\n", re.M).search


def reload_tables(query: Callable[[str], pa.Table], folder: Path) -> None:
    """Safe to run again if it fails half way."""
    tables = [row["qualified"] for row in query(_TABLES).to_pylist()]
    earlier = set(folder.glob("store/*/*/detached/*"))
    # A table deletes no more parts once it is detached, so none waits for a query that still reads another.
    for table in tables:
        query(f"DETACH TABLE IF EXISTS {table} SETTINGS {_WAIT} = 0")
    prepare_to_load(folder)
    for table in tables:
        query(f"ATTACH TABLE IF NOT EXISTS {table} SETTINGS {_WAIT} = 1")
    # They hold nothing that was acknowledged and is not elsewhere, and erasure would never reach them.
    for part in set(folder.glob("store/*/*/detached/*")) - earlier:
        shutil.rmtree(part)


def drop_undone_merges(query: Callable[[str], pa.Table]) -> None:
    """At a start, drop the merged parts whose sources are back. Any other may be its rows' only copy, and stays."""
    for row in query(_SET_ASIDE).to_pylist():
        shutil.rmtree(row["path"])


def prepare_to_load(folder: Path) -> None:
    """Deal with the two kinds of cut file that the engine does not deal with by itself."""
    for mutation in folder.glob("store/*/*/mutation_*.txt"):
        if not _is_whole_mutation(mutation.read_bytes()):
            mutation.unlink()
    for checksums in folder.glob("store/*/*/*/checksums.txt"):
        if not checksums.stat().st_size:
            # It would take the part on trust. Without its columns it sets it aside.
            checksums.with_name("columns.txt").write_bytes(b"")


def remove(part: Path) -> None:
    """Call this with the engine stopped. If it is cut short, the engine finishes the job at its next start."""
    with suppress(FileNotFoundError):
        shutil.rmtree(part.rename(part.with_name(f"delete_tmp_{part.name}")))
