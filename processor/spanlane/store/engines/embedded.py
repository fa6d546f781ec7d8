"""ClickHouse inside this process, through chDB."""

import errno
import fcntl
import logging
import os
import shutil
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

import chdb
import pyarrow as pa

from spanlane.common.jobs import Job, JobRunner
from spanlane.store.engines import confinement, disk_repair, wire
from spanlane.store.engines.answer import answer
from spanlane.store.engines.cancellation import Cancellation
from spanlane.store.engines.engine import QUERY_SETTINGS, TOO_MANY_QUERIES, Params, SqlResult, StoreError
from spanlane.store.engines.freed_memory import FreedMemory
from spanlane.store.engines.peers import Peers
from spanlane.store.engines.retry import retrying

log = logging.getLogger(__name__)

_CONFIG = Path(__file__).with_name("embedded.xml")
_FULL_BELOW_BYTES = 1 << 20
"""The engine reserves this much for the smallest insert."""
_FULL, _NOT_ENOUGH_SPACE = "the disk is full", 243
_OUT_OF_MEMORY = 241


class EmbeddedEngine:
    """An `Engine` whose files are in `data/clickhouse`. A process can have one open at a time."""

    peers = Peers(possible=False)

    def __init__(self, data: Path) -> None:
        self._folder = folder = data.resolve() / "clickhouse"
        if "?" in str(folder):
            raise StoreError(f"The embedded store cannot be in a path that contains '?': {data}")
        self._address = f"{folder}?config-file={_CONFIG}"
        # The engine takes its users only from an absolute path, which the file cannot know of itself.
        os.environ["SPANLANE_ENGINE_CONFIG"] = str(_CONFIG)
        self._idle: list[Any] = []
        self._busy = 0
        self._closed = False
        self._changed = threading.Condition()
        self._readers: set[Any] = set()
        self._reader_slots = threading.Semaphore(confinement.MAX_RUNNING)
        self._repaired = 0
        """How many failed writes have been undone."""
        self._repairing = threading.Lock()
        """Statements wait for this while failed writes are being undone."""
        self._jobs = JobRunner()
        self._folder_lock = _claim(folder)
        try:
            disk_repair.prepare_to_load(folder)
            disk_repair.drop_undone_merges(self._query)
            self._repair()
            self.execute("CREATE DATABASE IF NOT EXISTS spanlane")
            # Large queries spill to a folder of the engine's choosing, which it would let anyone read.
            spill = self.query("SELECT value FROM system.server_settings WHERE name = 'path'")["value"][0].as_py()
            Path(spill).mkdir(mode=0o700, exist_ok=True)
            names = self.query("SELECT name FROM system.settings WHERE alias_for = ''")["name"].to_pylist()
            tables = self.query("SHOW TABLES FROM system")["name"].to_pylist()
            for statement in confinement.statements(names, tables):
                self.execute(statement)
        except (StoreError, OSError) as error:
            self.close()
            # On a full disk the engine complains of a file that it cannot read.
            cause = _FULL if self._is_full() else error
            raise StoreError(f"Cannot open the store in {data}: {cause}") from error
        self._jobs.start([Job("repair failed merges", self._watch_merges, every=disk_repair.WATCH_SECONDS)])
        self._jobs.start(FreedMemory(self._purge_memory).jobs())

    def check(self) -> None:
        self._need_room()
        self.query("SELECT 1")

    def _need_room(self) -> None:
        if self._is_full():
            raise StoreError(_FULL, _NOT_ENOUGH_SPACE)

    def _is_full(self) -> bool:
        return shutil.disk_usage(self._folder).free < _FULL_BELOW_BYTES

    def execute(self, sql: str, params: Params | None = None) -> None:
        with self._writing() as connection:
            connection.query(sql, "Null", params=wire.param_texts(params))

    def query(self, sql: str, params: Params | None = None) -> pa.Table:
        repaired = self._wait_for_repair()
        try:
            return self._query(sql, params)
        except StoreError:
            if self._repair() == repaired:
                raise
        return self._query(sql, params)

    @retrying({_OUT_OF_MEMORY}, seconds=2)
    def insert(self, table: str, rows: pa.Table) -> None:
        """A merge or a query may hold most of the memory for a moment."""
        with (
            self._writing() as connection,
            connection.send_insert(wire.insert_statement(table, rows), "ArrowStream") as stream,
        ):
            wire.send_arrow_stream(rows, stream.append)
            stream.finish()

    def user_sql(
        self,
        sql: str,
        default_format: str,
        params: Mapping[str, str] | None = None,
        settings: Mapping[str, str] | None = None,
        cancellation: Cancellation | None = None,
    ) -> SqlResult:
        self._wait_for_repair()
        cancellation = cancellation or Cancellation()
        with self._reader(cancellation) as reader, cancellation.stopped_by(reader.interrupt):
            return answer(reader, sql, default_format, params or {}, settings or {})

    def close(self) -> None:
        """Stop users' queries, wait for spanlane's own statements, and release the folder."""
        self._jobs.stop()
        replaced = self._replaced_parts()
        with self._changed:
            if self._closed:
                return
            self._closed = True
            while self._busy:
                for reader in self._readers:
                    reader.interrupt()
                self._changed.wait(0.1)
        while self._idle:
            self._idle.pop().close()
        for part in replaced:
            disk_repair.remove(part)
        os.close(self._folder_lock)

    def _query(self, sql: str, params: Params | None = None) -> pa.Table:
        with self._pooled() as connection:
            return wire.from_arrow_stream(connection.query(sql, "ArrowStream", params=wire.param_texts(params)).bytes())

    def _failed_writes(self) -> int:
        return int(self._query(disk_repair.FAILED_WRITES)[0][0].as_py())

    def _wait_for_repair(self) -> int:
        with self._repairing:
            return self._repaired

    def _repair(self) -> int:
        """Undo any write that has failed since the last time, and say how many have failed in all."""
        if self._failed_writes() != self._repaired:
            with self._repairing:
                if (failed := self._failed_writes()) != self._repaired:
                    with self._changed:
                        for reader in self._readers:  # They would keep their tables, and so ingest, waiting.
                            reader.interrupt()
                    disk_repair.reload_tables(self._query, self._folder)
                    self._repaired = failed
                    log.warning("A write to the disk failed, and has been undone")
        return self._repaired

    def _replaced_parts(self) -> list[Path]:
        """List the parts whose successors are whole. They may hold erased runs, and would stay until the next start."""
        with suppress(StoreError, OSError):
            repaired = self._wait_for_repair()
            found = self._query(disk_repair.REPLACED_PARTS).to_pylist()
            if self._failed_writes() == repaired:
                return [Path(row["path"]) for row in found]
        return []

    def _purge_memory(self) -> None:
        with suppress(StoreError):  # The store may be closing.
            self._query("SYSTEM JEMALLOC PURGE")

    def _watch_merges(self) -> None:
        with suppress(StoreError, OSError):  # The next write tries the repair too, and reports a failure.
            self._repair()

    @contextmanager
    def _writing(self) -> Iterator[Any]:
        """The engine doesn't say whose write failed, so any failure meanwhile is taken for this statement's."""
        self._need_room()
        repaired = self._wait_for_repair()
        try:
            with self._pooled() as connection:
                yield connection
        finally:
            if self._repair() != repaired:
                self._need_room()
                raise StoreError("a write to the disk failed")

    @contextmanager
    def _in_use(self) -> Iterator[None]:
        with self._changed:
            if self._closed:
                raise StoreError("The store is closed")
            self._busy += 1
        try:
            yield
        except (RuntimeError, UnicodeError) as error:
            raise wire.store_error(str(error)) from error
        finally:
            with self._changed:
                self._busy -= 1
                self._changed.notify_all()

    @contextmanager
    def _pooled(self) -> Iterator[Any]:
        """The pool never shrinks, which also keeps the engine running: it stops with its last connection."""
        with self._in_use():
            with self._changed:
                connection = self._idle.pop() if self._idle else None
            if connection is None:
                connection = chdb.connect(self._address)
                connection.query("SET " + ", ".join(f"{k} = {wire.quote(v)}" for k, v in QUERY_SETTINGS.items()))
            try:
                yield connection
            except RuntimeError as error:
                if wire.store_error(str(error)).code == _NOT_ENOUGH_SPACE or os.strerror(errno.ENOSPC) in str(error):
                    raise StoreError(_FULL, _NOT_ENOUGH_SPACE) from error
                raise
            finally:
                self._idle.append(connection)

    @contextmanager
    def _reader(self, cancellation: Cancellation) -> Iterator[Any]:
        """A new confined connection each time, so that nothing one request sets can reach the next."""
        deadline = time.monotonic() + confinement.MAX_WAIT_SECONDS
        while not self._reader_slots.acquire(timeout=0.1):
            cancellation.check()
            if time.monotonic() > deadline:
                message = f"Too many simultaneous queries: {confinement.MAX_RUNNING} run at a time"
                raise StoreError(message, TOO_MANY_QUERIES)
        try:
            address = f"{self._address}&restrict_local_filesystem_access=1&database=spanlane"
            with self._in_use(), closing(chdb.connect(address)) as reader:
                with self._changed:
                    self._readers.add(reader)
                try:
                    yield reader
                finally:
                    with self._changed:
                        self._readers.remove(reader)
        finally:
            self._reader_slots.release()


def _claim(folder: Path) -> int:
    """Make the folder private, and lock it for as long as the returned descriptor is open."""
    try:
        folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        folder.mkdir(mode=0o700, exist_ok=True)
        folder.chmod(0o700)
        lock = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise StoreError(f"Cannot open the store in {folder.parent}: {error.strerror}") from error
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(lock)
        raise StoreError(
            f"Another spanlane server is using {folder.parent}. Stop it, or choose another folder with --data."
        ) from None
    return lock
