"""Copy every table of a store that is in use into one file, and make a new store from such a file.

The file is a header, then pages of rows (a table's name and an Arrow stream), then the SHA-256 of all that.
"""

import hashlib
import os
import struct
import threading
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, pairwise
from typing import BinaryIO

import pyarrow as pa

from spanlane.features.tables import ALL_TABLES
from spanlane.store import cursors, piece_upkeep, schema
from spanlane.store.engines import wire
from spanlane.store.engines.engine import Engine, StoreError
from spanlane.store.engines.retry import retrying
from spanlane.store.records import rows
from spanlane.store.removal import Remover
from spanlane.store.tables import RunTable
from spanlane.store.tombstones import ERASED

PAGE_BYTES = 24 << 20
_SAMPLES_A_PAGE = 16
_INSERT_BYTES = 8 << 20
_OUT_OF_MEMORY, _TOO_MANY_BYTES = 241, 396

_MAGIC = b"spanlane backup\n"
_HEADER, _PAGE = struct.Struct(f">{len(_MAGIC)}sI"), struct.Struct(">HQ")
_DIGEST_BYTES = hashlib.sha256().digest_size

_reading = threading.Lock()
"""Backups that run together take turns, so that one page at a time is in memory uncompressed."""

_Bound = Sequence[str] | None


class BadBackup(Exception):
    """The message follows the file's name."""


def dump(engine: Engine) -> Iterator[bytes]:
    """The file, in pieces. It has every row that was stored before this call and was not deleted since."""
    listed = (
        "SELECT name, sorting_key FROM system.tables WHERE database = 'spanlane_store' AND engine LIKE '%MergeTree'"
    )
    keys = {name: key.split(", ") for name, key in rows(engine.query(listed))}
    pages = (page for name in _copy_order(keys) for page in _pages(engine, name, keys[name], None, None))
    return _sealed(chain([_HEADER.pack(_MAGIC, schema.stored_version(engine))], pages))


def _copy_order(names: Iterable[str]) -> list[str]:
    """Tables are read one after another while they change, in an order that leaves what a crash might have left.

    Cursors come before the runs that they vouch for, and runs before their records. What is stored just before a record
    comes after the records, and tombstones come last. A table with `erase_linked` is read on both sides of the records,
    since it alone leads from a run that is erased meanwhile to what is stored under no run.
    """
    linking = [table.name for table in ALL_TABLES if isinstance(table, RunTable) and table.erase_linked]
    rest = sorted(set(names) - {"writers", "runs", "records", "erased"})
    return ["writers", "runs", *(name.partition(".")[2] for name in linking), "records", *rest, "erased"]


def verify(file: BinaryIO) -> int:
    """The format version of a file that is whole."""
    left = file.seek(0, os.SEEK_END) - _HEADER.size - _DIGEST_BYTES
    file.seek(0)
    header = file.read(_HEADER.size)
    if not header.startswith(_MAGIC):
        raise BadBackup("is not a spanlane backup")
    digest = hashlib.sha256(header)
    while left > 0 and (chunk := file.read(min(left, 1 << 20))):
        digest.update(chunk)
        left -= len(chunk)
    if file.read() != digest.digest():
        raise BadBackup("is cut short or altered: its checksum does not match")
    return int(_HEADER.unpack(header)[1])


def check_restorable(file: BinaryIO) -> None:
    if (version := verify(file)) > schema.VERSION:
        raise BadBackup(
            f"has format version {version}, and this spanlane reads up to {schema.VERSION}. Upgrade spanlane."
        )


def load(engine: Engine, file: BinaryIO) -> None:
    """Fill an empty store from a file that passed `check_restorable`."""
    end = file.seek(-_DIGEST_BYTES, os.SEEK_END)
    file.seek(0)
    # The rows fit the tables of their own version. Later migrations then run as they would on its data folder.
    for version in range(1, _HEADER.unpack(file.read(_HEADER.size))[1] + 1):
        for statement in schema.statements(f"migration_{version}"):
            engine.execute(statement)
    while file.tell() < end:
        name_size, size = _PAGE.unpack(file.read(_PAGE.size))
        table, page = _table(file.read(name_size).decode()), wire.from_arrow_stream(file.read(size))
        step = max(1, page.num_rows * _INSERT_BYTES // page.nbytes)
        for first in range(0, page.num_rows, step):
            _insert(engine, table, page.slice(first, step))
    schema.migrate(engine)
    # Records may be newer than the leases, which were read first. The next start assembles all that a lease covers.
    cursors.lease_all_records(engine)
    remover = Remover(engine, ALL_TABLES, threading.Lock())
    remover.remove(set(rows(engine.query(f"SELECT tenant, trace_id FROM {ERASED}"))))
    remover.remove(piece_upkeep.incomplete_runs(engine))  # They expired between the copying of records and of pieces.
    remover.purge()


@retrying({_OUT_OF_MEMORY})
def _insert(engine: Engine, table: str, page: pa.Table) -> None:
    """Merges of the pages before it may hold most of the engine's memory for a while."""
    engine.insert(table, page)


def _table(name: str) -> str:
    return f"spanlane_store.{wire.quote_name(name)}"


def _sealed(pieces: Iterator[bytes]) -> Iterator[bytes]:
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
        yield piece
    yield digest.digest()


def _pages(engine: Engine, name: str, key: list[str], low: _Bound, high: _Bound) -> Iterator[bytes]:
    """The rows whose key is above `low` and up to `high`. No merge moves a row from one such range to another."""
    above, within = _above(key, low) if low else "1", f"NOT {_above(key, high)}" if high else "1"
    source = f"FROM {_table(name)} WHERE {above} AND {within}"
    try:
        yield _page(engine, name, source, 2 * PAGE_BYTES)
    except StoreError as error:
        if error.code != _TOO_MANY_BYTES:
            raise
        if cuts := [cut for cut in _cuts(engine, key, source) if cut != high]:
            for bounds in pairwise([low, *cuts, high]):
                yield from _pages(engine, name, key, *bounds)
        else:
            yield _page(engine, name, source, 0)  # One key has it all.


@retrying({_OUT_OF_MEMORY})
def _page(engine: Engine, name: str, source: str, most_bytes: int) -> bytes:
    with _reading:
        table = engine.query(f"SELECT * {source} SETTINGS max_result_bytes = {most_bytes}, max_threads = 1")
        if not table.num_rows:
            return b""
        sink = pa.BufferOutputStream()
        with pa.ipc.new_stream(sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")) as writer:
            writer.write_table(table)
    return b"".join([_PAGE.pack(len(name.encode()), sink.tell()), name.encode(), sink.getvalue()])


@retrying({_OUT_OF_MEMORY})
def _cuts(engine: Engine, key: list[str], source: str) -> list[tuple[str, ...]]:
    """Keys about a page apart, from a sample in which a row's chance is in proportion to its size."""
    step = PAGE_BYTES // _SAMPLES_A_PAGE
    with _reading:
        sample = engine.query(
            f"SELECT greatest(byteSize(*), {step}), {', '.join(f'toString({column})' for column in key)} {source} "
            f"AND rand() % {step} < byteSize(*) ORDER BY {', '.join(key)} "
            "SETTINGS optimize_read_in_order = 0, max_threads = 1"
        )
    cuts, total = [], 0
    for size, *values in rows(sample):
        total += size
        if total >= PAGE_BYTES:
            cuts.append(tuple(values))
            total = 0
    return list(dict.fromkeys(cuts))


def _above(key: Sequence[str], bound: Sequence[str]) -> str:
    """A comparison of tuples, spelt out so that the primary index serves it."""
    column, value = key[0], wire.quote(bound[0])
    tied = f" OR {column} = {value} AND {_above(key[1:], bound[1:])}" if key[1:] else ""
    return f"({column} > {value}{tied})"
