"""Lists of runs in the order of a number, and the mean scores that a list shows and sorts by."""

from typing import NamedTuple

from spanlane.store.engines.engine import Engine, Params
from spanlane.store.filter_fields import FIELDS, Field, FilterError
from spanlane.store.filter_language import read_field
from spanlane.store.filter_sql import SCORES
from spanlane.store.records import rows
from spanlane.store.run_filters import LATEST, Apps, passing

NEWEST_FIRST = "-started"
_STARTED = Field("started", "number", "toUnixTimestamp64Micro(started_at)", "When the run started")

Rank = tuple[int, int, str]
"""A position in a sorted list: the bits of the number sorted by, a start in microseconds, and an id."""


class Order(NamedTuple):
    field: Field
    descending: bool


def order_of(sort: str) -> Order:
    """Read a sort such as `-cost`. Raises `FilterError`."""
    name = sort.removeprefix("-")
    try:
        field = _STARTED if name == _STARTED.name else read_field(name)
    except FilterError:
        field = None
    if field is None or not field.is_numeric:
        numbers = ", ".join(each.name for each in FIELDS.values() if each.type == "number")
        raise FilterError(f"Runs sort by started, {numbers} or score.NAME. A leading - puts the greatest first.")
    return Order(field, sort.startswith("-"))


def ranks(engine: Engine, filters: Params, apps: Apps, order: Order, after: Rank | None, limit: int) -> list[Rank]:
    """The next runs in this order. Those that lack the number come last, and the newest of equals comes first."""
    passes, params = passing(filters, apps)
    params.update(order.field.params)
    if order.field.type == "score":
        means = _means(passes, f"name = {order.field.key_sql}")
        value, joined = "mean", f"LEFT JOIN (SELECT run_id AS id, mean FROM ({means})) AS means USING (id)"
        source = f"(SELECT id, started_at FROM {LATEST} WHERE {passes}) AS passed {joined} WHERE 1"
    else:
        value, source = order.field.sql, f"{LATEST} WHERE {passes}"
    if after:
        source += " AND (weight, start, id) < (reinterpretAsFloat64({bits:Int64}), {start:Int64}, {after:String})"
        params |= dict(zip(("bits", "start", "after"), after, strict=True))
    table = engine.query(
        f"WITH ifNull(toFloat64({value}) * {1 if order.descending else -1}, -inf) AS weight "
        f"SELECT reinterpretAsInt64(weight), {_STARTED.sql} AS start, id FROM {source} "
        f"ORDER BY weight DESC, start DESC, id DESC LIMIT {limit:d}",
        params,
    )
    return list(rows(table))


def mean_scores(engine: Engine, run_ids: list[str], apps: Apps) -> dict[str, dict[str, float]]:
    """By run and name, the mean of the scores that have a value and that the caller sees."""
    sql = f"SELECT DISTINCT run_id FROM {SCORES} WHERE run_id IN {{ids:Array(String)}}"
    scored = [run_id for (run_id,) in rows(engine.query(sql, {"ids": run_ids}))] if run_ids else []
    found: dict[str, dict[str, float]] = {}
    if scored:
        passes, params = passing({"among": scored, "traces": "all"}, apps)
        for run_id, name, mean in rows(engine.query(_means(passes, "run_id IN {among:Array(String)}"), params)):
            found.setdefault(run_id, {})[name] = mean
    return found


def _means(runs: str, scores: str) -> str:
    # The values are added in a fixed order, so that a mean is the same to the last bit from one page to the next.
    return (
        "SELECT run_id, toString(name) AS score, toNullable(arrayAvg(arraySort(groupArray(value)))) AS mean "
        f"FROM {SCORES} FINAL WHERE value IS NOT NULL AND {scores} "
        f"AND (run_id, toString(tenant)) IN (SELECT id, toString(arrayJoin(tenants)) FROM {LATEST} WHERE {runs}) "
        "GROUP BY run_id, score"
    )
