"""The totals of some runs, with their groups and their series."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta
from typing import Any

from spanlane.runs.model import Instant
from spanlane.store.engines.engine import Engine
from spanlane.store.filter_fields import Field, FilterError
from spanlane.store.filter_language import read_field
from spanlane.store.filter_sql import SCORES
from spanlane.store.records import rows
from spanlane.store.stats import buckets
from spanlane.store.stats.model import Bucket, Figures, Group, Stats
from spanlane.store.stats.selection import NO_GROUP, Grouping, Selection, grouping, term_for

MAX_SCORE_NAMES = 50

_BYTES_BEFORE_SPILLING = 160_000_000
"""The exact quantiles and user counts of a million runs pass the embedded engine's usual limit. Disk is slower."""
_TOTAL, _GROUP, _BUCKET = 0, 1, 2
_QUANTILES = "quantilesExact(0.5, 0.95)(duration_ms)"
EACH_RUN = (
    "status = 'error' AS has_failed, notEmpty(ifNull(user_id, '')) AS has_user, "
    "cityHash64(assumeNotNull(user_id)) AS user_hash"
)
"""These are worked out before a run is repeated for each of its keys, since numbers are cheaper to repeat than text."""
FIGURES = {
    "runs": "count()",
    "failed": "countIf(has_failed)",
    "users": "uniqExactIf(user_hash, has_user)",
    "cost_usd": "sum(cost_usd)",
    "unpriced_calls": "sum(unpriced_calls)",
    "tokens": "coalesce(sum(input_tokens) + sum(output_tokens), sum(input_tokens), sum(output_tokens))",
    "p50_ms": f"{_QUANTILES}[1]",
    "p95_ms": f"{_QUANTILES}[2]",
    "first_seen": "toUnixTimestamp64Micro(min(started_at))",
    "last_seen": "toUnixTimestamp64Micro(max(started_at))",
}
_PROMPT_AGENTS = (
    "arraySort(groupUniqArrayArray(100)(arrayFilter((_, v) -> v = group_key, mapKeys(prompts), mapValues(prompts))))"
)
_SORTS = FIGURES | {
    "failure_rate": f"{FIGURES['failed']} / count()",
    "cost": FIGURES["cost_usd"],
    "duration": FIGURES["p50_ms"],
    "p50": FIGURES["p50_ms"],
    "p95": FIGURES["p95_ms"],
    "started": FIGURES["first_seen"],
    "key": "nullIf(cell_key, '')",
}
_FEW_VALUES = ("app", "environment", "status", "release", "agent", "tool", "model", "skill", "finding", "prompt")
"""Other fields may have a value for every run. Choosing their first groups beforehand saves time and memory."""

Cell = tuple[int, str, int]
"""What a row of figures is of: its level, its group's key and its bucket's number."""


class _Scan:
    """One pass over the runs gives the totals, the groups and the buckets.

    A run has a row for each of its keys. Only its first row counts towards the totals and the buckets.
    """

    def __init__(self, selection: Selection, by: Field | None, width: int | None) -> None:
        self.params = {**selection.params, **(by.params if by else {})}
        self._selection = selection
        self._by = grouping(by) if by else Grouping("", "materialize('')")
        self._bucket = f"intDiv({buckets.SECONDS}, {width:d})" if width else "materialize(toInt64(0))"
        self._sets = ["is_first"]
        level, key, bucket = str(_TOTAL), "''", "0"
        if by:
            self._sets.append("group_key")
            level, key = f"if(grouping(group_key) = 0, {_GROUP}, {level})", "group_key"
        if width:
            self._sets.append("is_first, bucket")
            level, bucket = f"if(grouping(bucket) = 0, {_BUCKET}, {level})", "bucket"
        self.cell = f"{level} AS level, {key} AS cell_key, {bucket} AS cell_bucket"

    def runs(self) -> str:
        return self._keyed("chosen.*", f"(SELECT *, {EACH_RUN} FROM {self._selection.runs()})")

    def _keyed(self, columns: str, runs: str) -> str:
        return (
            f"(SELECT {columns}, {self._by.key} AS group_key, {self._by.is_first} AS is_first, "
            f"{self._bucket} AS bucket FROM {runs} AS chosen {self._by.join})"
        )

    def keep(self, keys: list[str]) -> None:
        """Put the runs of all other keys in no group."""
        key = self._by.key
        self._by = self._by._replace(key=f"if({key} IN {{kept:Array(String)}}, {key}, {NO_GROUP})")
        self.params["kept"] = keys or [""]

    def grouped(self, *more: str) -> str:
        sets = ", ".join(f"({', '.join([each, *more])})" for each in self._sets)
        return f"GROUP BY GROUPING SETS ({sets}) HAVING if(level = {_GROUP}, cell_key != {NO_GROUP}, is_first)"

    def scores(self, condition: str = "1") -> str:
        """The rows of `runs` once for each of their scores. A caller sees the scores of the parts that it sees."""
        parts = "arrayJoin(arrayMap(part -> sipHash128(id, toString(part)), tenants)) AS scored_part"
        return (
            f"{self._keyed(parts, self._selection.scored_runs())} AS scored INNER JOIN ("
            "SELECT sipHash128(run_id, toString(tenant)) AS scored_part, name, value "
            f"FROM {SCORES} FINAL WHERE value IS NOT NULL AND {condition}) AS score USING scored_part"
        )


def by_name(values: Sequence[Any], names: Iterable[str] = FIGURES) -> dict[str, Any]:
    """A row's values of the `FIGURES`, as the fields of `Figures`."""
    figures = dict(zip(names, values, strict=True))
    return figures | {name: Instant(figures[name] * 1000) for name in ("first_seen", "last_seen")}


def _direction(sort: str) -> str:
    return "DESC NULLS LAST" if sort.startswith("-") else "ASC NULLS LAST"


def _first_keys(engine: Engine, scan: _Scan, sort: str, limit: int) -> list[str]:
    """The keys that come first, found without the other figures. Groups that lack the score come last."""
    name, keys = sort.removeprefix("-"), list[str]()
    rankings = [(scan.runs(), f"{_SORTS[name]} {_direction(sort)}" if name in _SORTS else "count() DESC")]
    score = "" if name in _SORTS else read_field(name).key
    if name not in _SORTS:
        rankings.insert(0, (scan.scores("name = {sort_score:String}"), f"avg(value) {_direction(sort)}"))
    for source, order in rankings:
        if len(keys) < limit:
            table = engine.query(
                f"SELECT group_key AS cell_key FROM {source} GROUP BY group_key HAVING group_key != {NO_GROUP} "
                f"ORDER BY {order}, count() DESC, group_key LIMIT {limit:d}",
                scan.params | {"sort_score": score},
            )
            keys += [key for (key,) in rows(table) if key not in keys]
    return keys[:limit]


def _mean_scores(engine: Engine, scan: _Scan, keys: list[str]) -> dict[Cell, dict[str, float]]:
    means: dict[Cell, dict[str, float]] = defaultdict(dict)
    if not engine.query(f"SELECT 1 FROM {SCORES} WHERE value IS NOT NULL LIMIT 1").num_rows:
        return means
    table = engine.query(
        f"SELECT {scan.cell}, toString(name), avg(value) FROM {scan.scores()} "
        f"{scan.grouped('name')} AND (level != {_GROUP} OR cell_key IN {{shown:Array(String)}}) "
        f"ORDER BY count() DESC, name LIMIT {MAX_SCORE_NAMES} BY level, cell_key, cell_bucket",
        scan.params | {"shown": keys or [""]},
    )
    for level, key, bucket, name, mean in rows(table):
        means[level, key, bucket][name] = mean
    return means


def mean_scores(engine: Engine, selection: Selection, by: Field, keys: list[str]) -> dict[str, dict[str, float]]:
    """For each of these groups, the mean of each score."""
    means = _mean_scores(engine, _Scan(selection, by, None), keys)
    return {key: means.get((_GROUP, key, 0), {}) for key in keys}


def select(engine: Engine, selection: Selection, by: Field | None, sort: str, every: str, limit: int) -> Stats:
    figure = sort.removeprefix("-")
    if figure not in _SORTS and not figure.startswith("score."):
        raise FilterError(f"sort: there is no figure {figure[:60]}. Use score.NAME or one of {', '.join(_SORTS)}")
    width = buckets.width(engine, selection, every) if every else None
    scan = _Scan(selection, by, width)
    order = f"{_SORTS.get(figure, 'count()')} {_direction(sort)}"
    if by and (by.name not in _FEW_VALUES or figure not in _SORTS):
        scan.keep(_first_keys(engine, scan, sort, limit + 1))
        order = "indexOf({kept:Array(String)}, cell_key)"
    columns = FIGURES | ({"agents": _PROMPT_AGENTS} if by and by.name == "prompt" else {})
    table = engine.query(
        f"SELECT {scan.cell}, {', '.join(columns.values())} FROM {scan.runs()} {scan.grouped()} "
        f"ORDER BY level = {_GROUP}, {order}, count() DESC, cell_key LIMIT {limit + buckets.MAX_BUCKETS + 2:d} "
        f"SETTINGS max_bytes_before_external_group_by = {_BYTES_BEFORE_SPILLING}",
        scan.params,
    )
    cells: dict[Cell, dict[str, Any]] = {}
    for level, key, bucket, *values in rows(table):
        figures = cells[level, key, bucket] = by_name(values, columns)
        if level != _GROUP:
            figures.pop("agents", None)
    keys = [key for level, key, _ in cells if level == _GROUP]
    for cell, means in _mean_scores(engine, scan, keys[:limit]).items():
        if cell in cells:
            cells[cell]["scores"] = means
    groups = [Group(key=key or None, term=term_for(by, key), **cells[_GROUP, key, 0]) for key in keys[:limit] if by]
    totals = Figures(**cells.get((_TOTAL, "", 0), {}))
    return Stats(totals, groups, len(keys) > limit, width, _series(cells, width) if width else [])


def _iso(seconds: int) -> str:
    return f"{datetime(1970, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"


def _series(cells: dict[Cell, dict[str, Any]], width: int) -> list[Bucket]:
    """Every bucket from the first run's to the last run's, with the empty ones between."""
    numbers = [number for level, _, number in cells if level == _BUCKET]
    series = []
    for number in range(min(numbers, default=0), max(numbers, default=-1) + 1):
        since, until = number * width, (number + 1) * width
        series.append(
            Bucket(
                since=Instant(since * 10**9),
                until=Instant(until * 10**9),
                term=f"since:{_iso(since)} until:{_iso(until)}",
                **cells.get((_BUCKET, "", number), {}),
            )
        )
    return series
