"""A data folder with millions of realistic spans: some are ingested, and SQL copies them back through time."""

import hashlib
import math
import shutil
import sys
import time
from contextlib import closing
from pathlib import Path

import chdb
from spanlane import normalize
from spanlane.store import derivation
from spanlane.store.schema import RECORDS, RUNS, VERSION, statements

from bench.harness import CACHE, in_parallel, scratch, serving
from bench.workload import recorded_runs

_INGESTED = 200_000
_SHIFT = 10**13
"""Nanoseconds between copies, nearly three hours. All times in one copy then share their first six digits."""
_LONGEST_RUN = 600 * 10**9


def filled(spans: int = 10_000_000) -> Path:
    """A store of about this many spans, kept under .cache/ until a migration changes.

    Treat it as read-only. It ages, so take time ranges from `max(started_at)`, not from the clock.
    """
    schema = "".join(each for number in range(1, VERSION + 1) for each in statements(f"migration_{number}"))
    version = hashlib.sha256(schema.encode()).hexdigest()[:8]
    data = CACHE / f"store-{spans}-{version}"
    if not data.exists():
        for outdated in CACHE.glob(f"store-{spans}-*"):
            shutil.rmtree(outdated)
        print(f"Filling {data}, once", file=sys.stderr)
        with scratch() as folder:
            _fill(Path(folder, "data"), spans)
            Path(folder, "data").rename(data)
    stamp = data / f"current-{derivation.version()}"
    if not stamp.exists():
        # An older normalizer's summaries take as long to read as today's would.
        with closing(chdb.connect(str(data / "clickhouse"))) as engine:
            engine.query(
                f"ALTER TABLE {RECORDS} UPDATE normalizer = {normalize.VERSION} WHERE 1 SETTINGS mutations_sync = 1"
            )
            # Otherwise the server would refresh every run while it is being measured.
            engine.query(
                f"ALTER TABLE {RUNS} UPDATE derivation = {derivation.version()} WHERE 1 SETTINGS mutations_sync = 1"
            )
        stamp.touch()
    return data


def filled_copy(spans: int, folder: str) -> Path:
    """A copy of that store in this folder, which a benchmark may change."""
    return Path(shutil.copytree(filled(spans), Path(folder, "data"), symlinks=True))


def _fill(data: Path, spans: int) -> None:
    copies = math.ceil(spans / _INGESTED)
    era = time.time_ns() // _SHIFT - 1
    traffic = recorded_runs(spans // copies, window=range(era * _SHIFT, (era + 1) * _SHIFT - _LONGEST_RUN))
    with serving(data) as server:
        server.ingest(traffic.spans, lambda: in_parallel(server.export, traffic.bodies, 8))
    # Without the server's cap on memory, which is too tight for copying in bulk.
    with closing(chdb.connect(str(data / "clickhouse"))) as engine:
        for table in (RUNS, RECORDS):
            engine.query(f"CREATE TABLE {table}_seed AS {table}")
            engine.query(f"ALTER TABLE {table}_seed ATTACH PARTITION ALL FROM {table}")
            for copy in range(1, copies):
                changes = _changes(table, copy, era)
                engine.query(f"INSERT INTO {table} SELECT * REPLACE ({changes}) FROM {table}_seed")
            engine.query(f"DROP TABLE {table}_seed SYNC")
        # A store that filled over days has no merges left to do.
        while engine.query("SELECT 1 FROM system.merges").bytes():
            time.sleep(1)


def _changes(table: str, copy: int, era: int) -> str:
    micros = copy * _SHIFT // 1000
    new_id = f"lower(hex(sipHash128({{0}}, {copy})))"
    if table == RECORDS:
        changes = {
            "trace_id": new_id,
            "start": f"{{0}} - {copy * _SHIFT}",
            "batch": f"{{0}} - {micros}",
            "events": f"""replaceAll({{0}}, '"time":{era}', '"time":{era - copy}')""",
        }
    else:
        changes = {"id": new_id}
        for name in ("started_at", "received_at"):
            changes[name] = f"subtractMicroseconds({{0}}, {micros})"
        for name in ("`steps.started_at`", "`agent_runs.started_at`", "`events.time`"):
            changes[name] = f"arrayMap(t -> subtractMicroseconds(t, {micros}), {{0}})"
    return ", ".join(f"{change.format(name)} AS {name}" for name, change in changes.items())
