"""Find the runs that were stored since some time. Each insert into the runs table has a stamp, which is its time."""

from collections.abc import Sequence

from spanlane.store.engines.engine import Engine, Params
from spanlane.store.records import rows
from spanlane.store.run_filters import FILTERS, Apps, visible_to
from spanlane.store.schema import RUNS

_STAMP = "toUnixTimestamp64Micro(assembled_at)"

Change = tuple[int, str]
"""The stamp of an insert, and the id of a run that it stored."""


def checksum(engine: Engine) -> int:
    """A number that changes with each insert."""
    return int(engine.query(f"SELECT sum({_STAMP}) FROM {RUNS}")[0][0].as_py())


def newest_stamps(engine: Engine, apps: Apps, limit: int) -> list[int]:
    """The stamps of the latest inserts that these apps see, oldest first."""
    visible, params = visible_to(apps)
    sql = f"SELECT DISTINCT {_STAMP} AS stamp FROM {RUNS} WHERE {visible} ORDER BY stamp DESC LIMIT {limit:d}"
    return sorted(stamp for (stamp,) in rows(engine.query(sql, params)))


def after(
    engine: Engine, filters: Params, apps: Apps, floor: int, done: Sequence[int], last: Change, limit: int
) -> list[Change]:
    """The changes above `floor`, apart from those of the inserts in `done`. The rest of `last`'s insert comes first.

    A run's status depends on the clock, so a filter on it is left to the caller, as is the filter language.
    """
    visible, params = visible_to(apps)
    passes = " AND ".join([visible, *(FILTERS[name] for name in filters if name not in ("status", "filter"))])
    stamp, run_id = last
    table = engine.query(
        f"SELECT DISTINCT {_STAMP} AS stamp, id FROM {RUNS} WHERE stamp > {floor:d} "
        f"AND stamp NOT IN {{done:Array(Int64)}} AND (stamp != {stamp:d} OR id > {{after:String}}) "
        f"AND {passes} ORDER BY stamp != {stamp:d}, stamp, id LIMIT {limit:d}",
        {**params, **filters, "done": [0, *done], "after": run_id},
    )
    return list(rows(table))


def latest(engine: Engine, run_ids: list[str], apps: Apps) -> set[Change]:
    """The changes that stored these runs' latest generations."""
    visible, params = visible_to(apps)
    table = engine.query(
        f"SELECT argMax({_STAMP}, (generation, assembled_at)), id FROM {RUNS} "
        f"WHERE id IN {{ids:Array(String)}} AND {visible} GROUP BY id, tenant",
        params | {"ids": run_ids},
    )
    return set(rows(table))
