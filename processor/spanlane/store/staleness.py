"""Find the runs that another version derived, and the process that should derive them again."""

from collections.abc import Iterator, Mapping

import pyarrow as pa

from spanlane.store import derivation
from spanlane.store.engines.engine import Engine
from spanlane.store.records import Key, Stored, rows
from spanlane.store.schema import RECORDS, RUNS

REFRESHERS = "spanlane_store.refreshers"

_FIRST_PAGE, _LARGEST_PAGE = 200, 50_000
_PLACE = "(toUnixTimestamp64Micro(received_at), id)"


def _stale() -> str:
    return f"whole AND derivation != {derivation.version()}"


def any_written_since(engine: Engine, second: int) -> bool:
    """Whether another version has written a row since then. It is cheap, because it counts replaced rows too."""
    written = f"bitAnd(generation, 0xffffffff) >= {second:d}"
    return bool(engine.query(f"SELECT 1 FROM {RUNS} WHERE {_stale()} AND {written} LIMIT 1").num_rows)


def count(engine: Engine) -> int:
    return int(engine.query(f"SELECT count() FROM {RUNS} FINAL WHERE {_stale()}")[0][0].as_py())


def pages(engine: Engine) -> Iterator[list[str]]:
    """The ids of the stale runs, newest page first. Each comes once, so one that can't be derived holds nothing up.

    Pages grow, and each is sorted by id, because records with neighbouring ids are read from the disk together.
    """
    size, older, params = _FIRST_PAGE, "1", {"id": ""}
    while True:
        table = engine.query(
            f"SELECT untuple({_PLACE}) FROM {RUNS} FINAL WHERE {_stale()} AND {older} "
            f"ORDER BY received_at DESC, id DESC LIMIT {size}",
            params,
        )
        if not table.num_rows:
            return
        yield sorted(set(table[1].to_pylist()))
        older, params = f"{_PLACE} < ({table[0][-1].as_py():d}, {{id:String}})", {"id": table[1][-1].as_py()}
        size = min(4 * size, _LARGEST_PAGE)


def assembly_times(engine: Engine, trace_ids: list[str]) -> dict[tuple[str, int], int]:
    """When each run was assembled, in microseconds, by its id and the count of records that it had."""
    table = engine.query(
        f"SELECT id, bitShiftRight(generation, 32), toUnixTimestamp64Micro(assembled_at) FROM {RUNS} FINAL "
        "WHERE id IN {ids:Array(String)} AND whole",
        {"ids": trace_ids},
    )
    return {(run_id, record_count): time for run_id, record_count, time in rows(table)}


def removed(engine: Engine, traces: Mapping[Key, Stored]) -> set[Key]:
    """Those of these traces whose records have been deleted since they were read."""
    table = engine.query(
        f"SELECT tenant, trace_id, min(batch) FROM {RECORDS} WHERE trace_id IN {{ids:Array(String)}} GROUP BY ALL",
        {"ids": [trace_id for _, trace_id in traces]},
    )
    oldest = {(tenant, trace_id): batch for tenant, trace_id, batch in rows(table)}
    return {key for key, stored in traces.items() if key not in oldest or oldest[key] > stored.last_batch}


def announce(engine: Engine, process: int, started: int) -> None:
    """Say that this process is alive."""
    engine.insert(REFRESHERS, pa.table({"process": [process], "started": [started]}))


def youngest(engine: Engine, within_seconds: int) -> int:
    """Of the processes that have announced themselves lately, the one that started last."""
    sql = f"SELECT argMax(process, (started, process)) FROM {REFRESHERS} WHERE seen > now() - {within_seconds:d}"
    return int(engine.query(sql)[0][0].as_py())
